package cache

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/dgraph-io/ristretto/v2"
)

const (
	// An entry is charged for its content and for a guess at the size of its
	// value, which Go offers no cheap way to measure.
	costPerByte  = 4
	costPerEntry = 256

	recentShare = 4  // the recent entries get one part in this many of the budget
	offerEvery  = 32 // hits on a recent entry between offers of it to ristretto

	minCounters, maxCounters = 1 << 10, 1 << 22
)

// A Cache holds immutable values. All its methods are safe for concurrent use,
// and a nil *Cache is a cache that holds nothing.
type Cache struct {
	hits, misses atomic.Uint64

	life sync.RWMutex                     // ristretto panics if it is used while it closes
	main *ristretto.Cache[uint64, *entry] // nil once closed

	// Ristretto admits an entry later, or not at all, so the newest ones are
	// also kept here, where the very next caller finds them.
	mu     sync.Mutex
	recent map[uint64]*entry
	order  []*entry // recent entries, oldest first
	used   int64
	budget int64
}

type entry struct {
	key, namespace uint64
	content        []byte
	uses           int // guarded by Cache.mu

	decoded sync.Once
	value   any // a *T, or nil if decoding failed
}

func (e *entry) holds(namespace uint64, content []byte) bool {
	return e.namespace == namespace && bytes.Equal(e.content, content)
}

func cost(content []byte) int64 { return costPerEntry + costPerByte*int64(len(content)) }

// New returns a cache of about maxBytes. It runs two goroutines until Close.
func New(maxBytes int64) (*Cache, error) {
	if maxBytes <= 0 {
		return nil, fmt.Errorf("a cache of %d bytes: the size must be positive", maxBytes)
	}
	budget := maxBytes / recentShare
	main, err := ristretto.NewCache(&ristretto.Config[uint64, *entry]{
		NumCounters:            min(max(maxBytes/costPerEntry, minCounters), maxCounters),
		MaxCost:                maxBytes - budget,
		BufferItems:            64,
		IgnoreInternalCost:     true,
		TtlTickerDurationInSec: 24 * 3600, // nothing expires, so an idle cache need not wake
	})
	if err != nil {
		return nil, fmt.Errorf("a cache of %d bytes: %w", maxBytes, err)
	}
	return &Cache{main: main, recent: make(map[uint64]*entry), budget: budget}, nil
}

// Load returns decode(content), from the cache if it is there. Callers that ask
// for the same content at once wait for one call of decode and share its
// value, which nobody may change. Errors are not kept.
//
// The namespace stands for everything but the content that the value depends
// on, such as its type and a schema. The content stays the caller's: a value
// that the cache keeps is decoded from a private copy. With a nil or closed
// cache, or content too large for it, Load just calls decode.
func Load[T any](c *Cache, namespace uint64, content []byte, decode func([]byte) (T, error)) (T, error) {
	if c == nil {
		return decode(content)
	}
	return load(c, xxhash.Sum64(content)^namespace*0x9e3779b97f4a7c15, namespace, content, decode)
}

func load[T any](c *Cache, key, namespace uint64, content []byte, decode func([]byte) (T, error)) (T, error) {
	if e := c.find(key, namespace, content); e != nil {
		var first bool
		var err error
		e.decoded.Do(func() {
			first = true
			var value T
			if value, err = decode(e.content); err == nil {
				e.value = &value
			}
		})
		value, ok := e.value.(*T)
		switch {
		case ok && first:
			c.misses.Add(1)
			c.offer(e)
			return *value, nil
		case ok:
			c.hits.Add(1)
			return *value, nil
		case first:
			c.misses.Add(1)
			c.forget(e)
			return *new(T), err
		}
	}
	c.misses.Add(1)
	return decode(content)
}

// find returns the entry for some content, adding one if need be. It returns
// nil if the content cannot be kept.
func (c *Cache) find(key, namespace uint64, content []byte) *entry {
	c.life.RLock()
	defer c.life.RUnlock()
	if c.main == nil || cost(content) > c.budget {
		return nil
	}
	if e, ok := c.main.Get(key); ok && e.holds(namespace, content) {
		return e
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.recent[key]; e != nil && e.holds(namespace, content) {
		if e.uses++; e.uses%offerEvery == 0 {
			c.main.Set(key, e, cost(content))
		}
		return e
	}
	e := &entry{key: key, namespace: namespace, content: bytes.Clone(content)}
	c.recent[key] = e
	c.order = append(c.order, e)
	for c.used += cost(content); c.used > c.budget; {
		oldest := c.order[0]
		c.order[0], c.order = nil, c.order[1:]
		c.used -= cost(oldest.content)
		if c.recent[oldest.key] == oldest {
			delete(c.recent, oldest.key)
		}
	}
	return e
}

func (c *Cache) offer(e *entry) {
	c.life.RLock()
	defer c.life.RUnlock()
	if c.main != nil {
		c.main.Set(e.key, e, cost(e.content))
	}
}

func (c *Cache) forget(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recent[e.key] == e {
		delete(c.recent, e.key)
	}
}

// Hits returns how many calls of Load did not have to decode.
func (c *Cache) Hits() uint64 {
	if c == nil {
		return 0
	}
	return c.hits.Load()
}

// Misses returns how many calls of Load had to decode.
func (c *Cache) Misses() uint64 {
	if c == nil {
		return 0
	}
	return c.misses.Load()
}

// Close empties the cache and stops its goroutines. Load goes on working.
// Closing twice is harmless.
func (c *Cache) Close() {
	if c == nil {
		return
	}
	c.life.Lock()
	defer c.life.Unlock()
	if c.main != nil {
		c.main.Close()
		c.main = nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent, c.order = nil, nil
}
