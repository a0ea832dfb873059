package strategytest

import (
	"container/heap"
	"time"

	"github.com/gohard/go-hard/overlay"
)

// An event is a frame's arrival or, with no frame, a tick.
type event struct {
	at     time.Duration
	serial uint64
	to     *node
	from   overlay.Addr
	frame  []byte
}

func (c *Cluster) schedule(e *event) {
	c.serial++
	e.serial = c.serial
	heap.Push(&c.events, e)
}

type events []*event

func (es events) Len() int      { return len(es) }
func (es events) Swap(i, j int) { es[i], es[j] = es[j], es[i] }
func (es *events) Push(x any)   { *es = append(*es, x.(*event)) }

func (es events) Less(i, j int) bool {
	return es[i].at < es[j].at || es[i].at == es[j].at && es[i].serial < es[j].serial
}

func (es *events) Pop() any {
	last := len(*es) - 1
	e := (*es)[last]
	(*es)[last], *es = nil, (*es)[:last]
	return e
}
