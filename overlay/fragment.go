package overlay

import (
	"bytes"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	minFrame = 256
	// fragmentOverhead is more than a fragment's frame adds to its data.
	fragmentOverhead = 48
	// These bound the bytes of all the frames that are being put together, from members and from clients.
	maxAssembled, maxClientAssembled = 64 << 20, 16 << 20
	slotSize                         = 24 // of an assembly's room for one fragment

	maxFragments  = 1 << 16
	maxAssemblies = 64
	assemblyTerm  = 10 * time.Second
)

// An assembly is a large frame of which some fragments have come.
type assembly struct {
	from    route
	client  bool
	id      uint64
	pieces  [][]byte
	missing int
	size    int
	began   time.Duration
}

// transmit puts a frame in the batch, cut up if the transport needs that.
func (m *Machine) transmit(to Addr, cause Call, f *wire.Frame) {
	data := wire.Encode(f)
	if m.cfg.MaxFrame == 0 || len(data) <= m.cfg.MaxFrame {
		out := Frame{To: to, Data: data, Cause: cause}
		if f.Trace != nil {
			out.TraceBytes = 1 + protowire.SizeBytes(f.Trace.SizeVT())
		}
		m.batch.Frames = append(m.batch.Frames, out)
		return
	}
	size := m.cfg.MaxFrame - fragmentOverhead
	piece := &wire.Fragment{Id: m.random.Uint64(), Count: uint32((len(data) + size - 1) / size)}
	for piece.Data = range slices.Chunk(data, size) {
		cut := wire.Encode(&wire.Frame{Cluster: m.cluster, Body: &wire.Frame_Fragment{Fragment: piece}})
		m.batch.Frames = append(m.batch.Frames, Frame{To: to, Data: cut, Cause: cause})
		piece.Index++
	}
}

func (m *Machine) onFragment(l letter, f *wire.Fragment) {
	if f.GetIndex() >= f.GetCount() || f.Count < 2 || f.Count > maxFragments || len(f.Data) == 0 {
		return
	}
	m.assemblies = slices.DeleteFunc(m.assemblies, func(a *assembly) bool { return m.now.Mono-a.began > assemblyTerm })
	at := slices.IndexFunc(m.assemblies, func(a *assembly) bool { return a.id == f.Id && a.from == l.from })
	if at < 0 {
		at = len(m.assemblies)
		m.assemblies = append(m.assemblies, &assembly{
			from: l.from, client: l.access < MemberAccess, id: f.Id, began: m.now.Mono,
			pieces: make([][]byte, f.Count), missing: int(f.Count), size: slotSize * int(f.Count),
		})
	}
	a := m.assemblies[at]
	if int(f.Count) == len(a.pieces) && a.pieces[f.Index] == nil {
		a.pieces[f.Index] = f.Data
		a.missing--
		a.size += len(f.Data)
	}
	if a.missing == 0 {
		m.assemblies = slices.Delete(m.assemblies, at, at+1)
		m.open(l.from, l.access, bytes.Join(a.pieces, nil))
		return
	}
	m.limitAssemblies(a.client)
}

// limitAssemblies drops the oldest of the clients' assemblies, or of the others', until the rest fit.
func (m *Machine) limitAssemblies(clients bool) {
	room, count := maxAssembled, 0
	if clients {
		room = maxClientAssembled
	}
	for i, a := range slices.Backward(m.assemblies) {
		if a.client != clients {
			continue
		}
		if room, count = room-a.size, count+1; room < 0 || count > maxAssemblies {
			m.assemblies = slices.Delete(m.assemblies, i, i+1)
		}
	}
}
