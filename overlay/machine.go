package overlay

import (
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A Machine is one node's whole part in the protocol. A method that returns a [Call] ends
// with one [Result] for it, in some later Batch. None blocks.
type Machine struct {
	cfg     Config
	now     Time
	boot    uint64 // differs for each run
	cluster uint32

	secrets *rand.Rand // for whatever others must not guess
	random  *rand.Rand

	batch   Batch
	flushed bool // the batch has been handed out
	queue   []func()
	timers  timers
	errands map[uint64]*errand

	network
	records
	membership
	tracing

	ledger *ledger.Ledger
	own    *description // nil if the node offers nothing
	offers uint64       // counts those made
	agent  Agent
	env    *Env

	requests   map[Call]*request // the query registry
	shedding   bool
	history    history
	served     served
	liens      map[LeaseID]*lien
	asked      map[Call]*clientCall
	adoptions  int // and renewals by handle, that are under way
	shortcuts  []shortcut
	confirming map[Call]func(error) // ends each request whose slow grants are being renewed
	commands   []uint64             // the calls of those under way
}

// New reads a node's store and returns its machine.
func New(cfg Config, now Time) (*Machine, error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	secrets := rand.New(rand.NewChaCha8(cfg.Seed))
	m := &Machine{
		cfg: cfg, now: now, secrets: secrets, random: stream(secrets), cluster: uint32(hashText(cfg.Cluster)),
		errands: map[uint64]*errand{}, requests: map[Call]*request{},
		liens: map[LeaseID]*lien{}, asked: map[Call]*clientCall{},
	}
	m.boot, m.spanIDs, m.nextBatch = m.newID(), stream(secrets), 1
	m.ledger = ledger.New(ledger.Config{MaxTerm: cfg.MaxTerm, Boot: m.boot, Save: m.save}, now.Mono, now.Wall)
	if cfg.Client {
		return m, nil
	}
	stored, err := m.load()
	if err != nil {
		return nil, err
	}
	if err := m.enter(stored); err != nil {
		return nil, err
	}
	m.env = &Env{m: m, random: stream(secrets), stored: stored.strategy}
	m.agent = cfg.Strategy.Start(m.env)
	m.env.stored = nil
	return m, nil
}

// stream returns a source of randomness that draws nothing more from its parent.
func stream(from *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(from.Uint64(), from.Uint64())) }

// newID returns a number that is not zero and that nobody else can guess.
func (m *Machine) newID() uint64 { return m.secrets.Uint64() | 1 }

func (m *Machine) self() Peer { return Peer{m.cfg.Name, m.cfg.Addr} }

// Tick does whatever is due.
func (m *Machine) Tick(now Time) { m.advance(now) }

// advance begins every call: it sets the time, and does what was due before it.
func (m *Machine) advance(now Time) {
	m.reopen()
	if now.Mono < m.now.Mono {
		now.Mono = m.now.Mono
	}
	m.now = now
	m.ledger.Advance(now.Mono, now.Wall)
	m.timers.run(now.Mono)
}

// reopen empties the batch once the driver is done with it.
func (m *Machine) reopen() {
	if b := &m.batch; m.flushed {
		*b = Batch{
			Records: emptied(b.Records), Frames: emptied(b.Frames), Leases: emptied(b.Leases),
			Results: emptied(b.Results), Ended: emptied(b.Ended),
		}
		m.flushed = false
	}
}

// keptCapacity is the largest buffer that is kept for the next batch.
const keptCapacity = 32

func emptied[T any](s []T) []T {
	if cap(s) > keptCapacity {
		return nil
	}
	clear(s)
	return s[:0]
}

// soon runs f before the next flush, but not inside whatever is running now.
func (m *Machine) soon(f func()) { m.queue = append(m.queue, f) }

// Flush finishes what the calls since the last flush began, and returns what the
// driver must do.
func (m *Machine) Flush() Batch {
	m.reopen()
	for busy := true; busy; {
		for i := 0; i < len(m.queue); i++ {
			m.queue[i]()
		}
		m.queue = emptied(m.queue)
		m.afterLedgerChange()
		m.upkeep()
		busy = len(m.queue) > 0
	}
	m.closeBatch()
	m.batch.Wake = min(m.timers.next(), m.ledger.Wake(), m.upkeepWake())
	m.flushed = true
	return m.batch
}

func (m *Machine) finish(r Result) { m.batch.Results = append(m.batch.Results, r) }

func (m *Machine) notice(e Event, level slog.Level, text string, err error) {
	m.batch.Notices = append(m.batch.Notices, Notice{Event: e, Level: level, Text: text, Err: err})
}

func peerOf(p *wire.Peer) Peer { return Peer{p.GetName(), Addr(p.GetAddr())} }

func (p Peer) wire() *wire.Peer { return &wire.Peer{Name: p.Name, Addr: string(p.Addr)} }

// jitter returns a duration between d and half as much again.
func (m *Machine) jitter(d time.Duration) time.Duration {
	return d + time.Duration(m.random.Int64N(int64(d)/2+1))
}
