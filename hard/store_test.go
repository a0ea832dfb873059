package hard_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/store"
	"github.com/gohard/go-hard/store/memory"
)

// A disk is a store that is slow, and may be full or have lost a table.
type disk struct {
	*memory.Store
	sync    time.Duration
	full    atomic.Bool
	commits atomic.Int64
	lost    store.Table
}

func (d *disk) Apply(batch []store.Record) error {
	time.Sleep(d.sync)
	if d.full.Load() {
		return store.ErrFull
	}
	d.commits.Add(1)
	return d.Store.Apply(batch)
}

func (d *disk) Scan(visit func(store.Record) error) error {
	err := d.Store.Scan(func(r store.Record) error {
		if r.Table == d.lost {
			return nil
		}
		return visit(r)
	})
	if err == nil && d.lost != "" {
		return &store.DamageError{Tables: []store.Table{d.lost}, Cause: errors.New("a bad page")}
	}
	return err
}

func (c *cluster) onDisk(d *disk, h codec.Host) *hard.Node {
	cfg := c.config(h.Name, h)
	cfg.Store = d
	n := c.open(cfg, h.Name)
	c.must(n.WaitJoined(c.Context()))
	time.Sleep(5 * time.Second)
	return n
}

func TestGrantsWaitForTheDiskAndShareItsSyncs(t *testing.T) {
	inCluster(t, hosts(1, 1, 0), func(c *cluster) {
		d := &disk{Store: memory.New(), sync: 10 * time.Millisecond}
		c.onDisk(d, host("owner", 1, 50))
		before, began := d.commits.Load(), time.Now()
		var attempts []*attempt
		for range 50 {
			attempts = append(attempts, c.attempt(c.nodes[0], "1 gpu"))
		}
		if ended(attempts[0].done) {
			c.Error("granted before it was written")
		}
		for _, a := range attempts {
			<-a.done
			c.must(a.err)
		}
		if commits := d.commits.Load() - before; commits > 2 || time.Since(began) > 2*d.sync {
			c.Errorf("50 grants took %d commits and %v", commits, time.Since(began))
		}
	})
}

func TestAReleaseIsWrittenBehindOrWithTheNextGrant(t *testing.T) {
	inCluster(t, nil, func(c *cluster) {
		d := &disk{Store: memory.New()}
		n := c.onDisk(d, host("owner", 1, 1))
		before := d.commits.Load()
		const pairs = 30
		for range pairs {
			c.must(c.reserve(n, "1 gpu").Release(c.Context()))
			time.Sleep(30 * time.Millisecond)
		}
		if commits := d.commits.Load() - before; commits != pairs {
			c.Errorf("%d grants and releases took %d commits", pairs, commits)
		}
		time.Sleep(71 * time.Millisecond)
		if commits := d.commits.Load() - before; commits != pairs+1 {
			c.Errorf("a tenth of a second after the last release, there have been %d commits", commits)
		}
	})
}

func TestAFullDiskStopsGrantsButNotRenewals(t *testing.T) {
	inCluster(t, hosts(1, 1, 0), func(c *cluster) {
		d := &disk{Store: memory.New()}
		c.onDisk(d, host("owner", 1, 2))
		lease := c.reserve(c.nodes[0], "1 gpu", hard.TTL(time.Second))
		d.full.Store(true)
		if _, err := c.nodes[0].Reserve(c.Context(), query.MustParse("1 gpu")); err == nil {
			c.Fatal("granted without being written")
		}
		if b := c.refused(c.nodes[0], "1 gpu", hard.ErrBusy).BlockedBy[0]; b.Obstacle != overlay.ByStore {
			c.Errorf("blocked by %v", b)
		}
		time.Sleep(time.Minute)
		d.full.Store(false)
		if c.reserve(c.nodes[0], "1 gpu", hard.Wait(5*time.Second)); !lease.Valid() {
			c.Error(lease.Err())
		}
	})
}

func TestDamageToWhatWasLearntCostsOnlyRelearning(t *testing.T) {
	inCluster(t, hosts(5, 1, 0), func(c *cluster) {
		d := &disk{Store: memory.New()}
		owner := c.onDisk(d, host("owner", 1, 2))
		lease := c.reserve(c.nodes[0], "1 gpu")
		for _, table := range []store.Table{"atlas", "stamps", "strategy", "queries"} {
			c.must(owner.Close())
			d = &disk{Store: d.Reopen(), lost: table}
			owner = c.onDisk(d, host("owner", 1, 2))
			c.must(c.reserve(owner, "1 gpu + 6 core any host").Release(c.Context()))
			if c.refused(owner, "2 gpu", hard.ErrBusy); !lease.Valid() {
				c.Fatalf("without its %s: %v", table, lease.Err())
			}
		}
	})
}

func TestADamagedStateFileNeverLeadsToASecondGrant(t *testing.T) {
	for name, damage := range map[string]func(file []byte, lease int) []byte{
		"cut short":    func(file []byte, lease int) []byte { return file[:lease] },
		"zeroed page":  func(file []byte, lease int) []byte { clear(file[lease&^4095:][:4096]); return file },
		"changed byte": func(file []byte, lease int) []byte { file[lease] ^= 1; return file },
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, nil, func(c *cluster) {
				cfg := c.config("owner", host("owner", 1, 1))
				cfg.Store, cfg.Dir = nil, c.TempDir()
				owner := c.open(cfg, "owner")
				c.reserve(owner, "1 gpu", hard.Note("the note of the lease"), hard.TTL(time.Hour))
				c.must(owner.Close())
				files, err := filepath.Glob(filepath.Join(cfg.Dir, "*.db"))
				c.must(err)
				file, err := os.ReadFile(files[0])
				c.must(err)
				// Old copies of the page are in the file too, so damage them all.
				for at := bytes.LastIndex(file, []byte("the note")); at >= 0; at = bytes.LastIndex(file, []byte("the note")) {
					file = damage(file, at)
				}
				c.must(os.WriteFile(files[0], file, 0o600))

				owner = c.open(cfg, "owner")
				for range 2 { // and a restart does not hide it
					if b := c.refused(owner, "1 gpu", hard.ErrBusy).BlockedBy[0]; b.Obstacle != overlay.ByQuarantine {
						c.Fatalf("blocked by %v", b)
					}
					owner = c.restart(owner, "owner")
				}
				c.must(owner.Override(c.Context(), ""))
				c.reserve(owner, "1 gpu")
			})
		})
	}
}

func TestAFolderServesOneNodeOfOneName(t *testing.T) {
	cfg := hard.Config{Name: "a", Dir: t.TempDir()}
	first, err := hard.Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := hard.Open(cfg); !errors.Is(err, store.ErrLocked) {
		t.Errorf("a second node on the folder: %v", err)
	}
	first.Close()
	if _, err := hard.Open(hard.Config{Name: "b", Dir: cfg.Dir}); err == nil {
		t.Error("another name took the folder")
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// HARD_GRANTS sets how many leases are made, and puts the state on disk.
func TestMemoryAndStateStopGrowing(t *testing.T) {
	cfg := hard.Config{Inventory: codec.Inventory{Hosts: hosts(1, 64, 0)}}
	grants, err := strconv.Atoi(os.Getenv("HARD_GRANTS"))
	if err != nil {
		grants = 60_000
	} else {
		cfg.Dir = t.TempDir()
	}
	n, err := hard.Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	var heap, file [2]int64
	for half := range 2 {
		const clients = 50
		errs := make(chan error, clients)
		for range clients {
			go func() { errs <- churn(t, n, grants/2/clients) }()
		}
		for range clients {
			if err := <-errs; err != nil {
				t.Fatal(err)
			}
		}
		heap[half] = heapInUse()
		if files, _ := filepath.Glob(filepath.Join(cfg.Dir, "*.db")); len(files) > 0 {
			info, _ := os.Stat(files[0])
			file[half] = info.Size()
		}
	}
	t.Logf("after half and all of %d leases: heap %v bytes, file %v bytes", grants, heap, file)
	if heap[1]-heap[0] > 1<<20 || file[1] > file[0] {
		t.Error("still growing")
	}
}

func churn(t *testing.T, n *hard.Node, times int) error {
	request := query.MustParse("1 core")
	for range times {
		lease, err := n.Reserve(t.Context(), request)
		if err == nil {
			err = lease.Release(t.Context())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// The owner's disk lets 64 cores serve 640 requests a second, and ten times as many come.
func TestAnOverloadedNodeRefusesAndKeepsItsLeases(t *testing.T) {
	inCluster(t, nil, func(c *cluster) {
		owner := c.onDisk(&disk{Store: memory.New(), sync: 100 * time.Millisecond}, host("owner", 65, 0))
		client := c.client(owner, adapters.Client)
		kept := c.reserve(client, "1 core", hard.TTL(time.Second))
		var granted, refused, slow atomic.Int64
		var heap [2]int64
		for half := range heap {
			for range 15_000 {
				go func() {
					began := time.Now()
					lease, err := client.Reserve(c.Context(), query.MustParse("1 core"))
					if err == nil && lease.Release(c.Context()) == nil {
						granted.Add(1)
					} else if refused.Add(1); time.Since(began) > 500*time.Millisecond || !errors.As(err, new(*hard.Refusal)) {
						slow.Add(1)
					}
				}()
				time.Sleep(time.Second / 6400)
			}
			time.Sleep(time.Second)
			synctest.Wait()
			heap[half] = heapInUse()
		}
		if !kept.Valid() || slow.Load() > 0 || granted.Load() < 1000 || refused.Load() < 20_000 || heap[1]-heap[0] > 2<<20 {
			c.Errorf("%d granted, %d refused, %d slowly; heap %v; the old lease: %v", granted.Load(), refused.Load(), slow.Load(), heap, kept.Err())
		}
	})
}
