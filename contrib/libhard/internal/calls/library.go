// Package calls is the C library without the C: its handles, its JSON and its calls, each
// of which hard.h describes.
package calls

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/report"
	"github.com/gohard/go-hard/hard"
)

// MaxText bounds every string from the caller, in bytes. It fits the longest secret.
const MaxText = 16 << 20

// ErrNoPlace is the error of a call that was given NULL for where to put a handle.
var ErrNoPlace = invalidf("the place for the new handle is NULL")

func invalidf(format string, args ...any) error {
	return &codec.InputError{Message: fmt.Sprintf(format, args...)}
}

// A Handle stands for a node or a lease. Both come from one count, so one of the wrong sort
// or that has been freed finds nothing.
type Handle uint64

// A Library holds the open handles. The zero value has none. It is safe for concurrent use.
type Library struct {
	mu     sync.Mutex
	last   Handle
	nodes  map[Handle]*node
	leases map[Handle]*lease
}

// A Reply makes a call's JSON value, which is skipped if the caller does not want it.
type Reply func() any

// Answer makes a call, and returns its code, and its JSON if that is wanted. A panic would
// end the C program, so it becomes an error.
func Answer(wanted bool, call func() (Reply, error)) (code int, json string) {
	defer func() {
		if fault := recover(); fault != nil {
			code, json = Answer(wanted, func() (Reply, error) { return nil, fmt.Errorf("a fault in the library: %v", fault) })
		}
	}()
	reply, err := call()
	if code = report.Code(err); !wanted {
		return code, ""
	}
	var value any = report.Failure{Status: report.Statuses[code]}
	if refusal, ok := errors.AsType[*hard.Refusal](err); ok {
		value = report.Refused(refusal, report.Cluster)
	} else if err != nil {
		value = report.Error(err, code, err.Error())
	} else if reply != nil {
		value = reply()
	}
	var text strings.Builder
	if err := report.Write(&text, value); err != nil {
		return Answer(wanted, func() (Reply, error) { return nil, err })
	}
	return code, strings.TrimSuffix(text.String(), "\n")
}

// find returns what a handle stands for in one of the library's tables, and may free it.
func find[T any](l *Library, table *map[Handle]*T, sort string, h Handle, free bool) (*T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := (*table)[h]
	if found == nil {
		return nil, invalidf("%d is not the handle of a %s, or has been freed", h, sort)
	}
	if free {
		delete(*table, h)
	}
	return found, nil
}

func (l *Library) node(h Handle) (*node, error)   { return find(l, &l.nodes, "node", h, false) }
func (l *Library) lease(h Handle) (*lease, error) { return find(l, &l.leases, "lease", h, false) }

func (l *Library) addNode(n *node) Handle {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.nodes == nil {
		l.nodes, l.leases = map[Handle]*node{}, map[Handle]*lease{}
	}
	l.last++
	l.nodes[l.last] = n
	return l.last
}

// addLease fails if the lease's node was closed while it was being asked for.
func (l *Library) addLease(held *lease) (Handle, Reply, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.nodes[held.node] == nil {
		return 0, nil, hard.ErrClosed
	}
	l.last++
	l.leases[l.last] = held
	return l.last, held.reply, nil
}

func (l *Library) freeLeasesOf(h Handle) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for handle, held := range l.leases {
		if held.node == h {
			delete(l.leases, handle)
			held.alarm.close()
		}
	}
}
