package guided

// This file bounds the work that one search can cause at a node. A seek may queue and set out
// again many times, and where the network repeats frames by more than the machine can
// recognise, its copies would multiply with every hop.

import (
	"slices"

	"github.com/gohard/go-hard/overlay"
)

const (
	maxVisits   = 256 // after which the search's origin gives up on it, and sweeps
	maxVisitors = 32
)

// visits counts the seeks of the latest searches to come by, the latest last.
type visits []visitor

type visitor struct {
	search overlay.SearchID
	seeks  int
}

// admit counts a seek, and reports whether to act on it.
func (all *visits) admit(search overlay.SearchID) bool {
	v := visitor{search: search}
	if at := slices.IndexFunc(*all, func(v visitor) bool { return v.search == search }); at >= 0 {
		v = (*all)[at]
		*all = slices.Delete(*all, at, at+1)
	} else if len(*all) == maxVisitors {
		*all = slices.Delete(*all, 0, 1)
	}
	v.seeks++
	*all = append(*all, v)
	return v.seeks <= maxVisits
}
