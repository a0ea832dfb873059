package probe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
)

// Apply returns the inventory with the latencies declared.
//
// A matrix of threads becomes every host's CoreLatency, where two cores are as
// far apart as their farthest threads; label is not used. A matrix of places
// becomes Links, ahead of any that a host has. A host's place is the value of the
// given label, or its name for "host". If label is empty, it is the one label
// that names the matrix's places for the most hosts.
func (l *Latencies) Apply(inv codec.Inventory, label codec.Key) (codec.Inventory, error) {
	if l.places == nil {
		return changeHardware(inv, l.applyToCores)
	}
	numbers := make(map[string]int, len(l.places))
	for n, place := range l.places {
		numbers[strings.ToLower(place)] = n
	}
	label, err := l.chooseLabel(inv, codec.Key(strings.ToLower(string(label))), numbers)
	if err != nil {
		return codec.Inventory{}, err
	}
	links, hosts := make(map[int][]codec.Link), slices.Clone(inv.Hosts)
	for i := range hosts {
		h := &hosts[i]
		from, ok := numbers[strings.ToLower(placeOf(h, label))]
		if !ok {
			continue
		}
		if links[from] == nil {
			links[from] = l.linksFrom(from, label)
		}
		h.Links = append(links[from], h.Links...) // which copies, unless there are none
	}
	return codec.Inventory{Schema: inv.Schema, Hosts: hosts}, nil
}

func placeOf(h *codec.Host, label codec.Key) string {
	if label == "host" {
		return h.Name
	}
	return h.Labels[label]
}

func (l *Latencies) linksFrom(from int, label codec.Key) []codec.Link {
	var links []codec.Link
	for to, place := range l.places {
		if d := l.between(from, to); d > 0 {
			links = append(links, codec.Link{Key: label, Value: place, Latency: d})
		}
	}
	return slices.Clip(links)
}

func (l *Latencies) chooseLabel(inv codec.Inventory, label codec.Key, numbers map[string]int) (codec.Key, error) {
	placed := make(map[codec.Key]int)
	count := func(key codec.Key, value string) {
		if _, ok := numbers[strings.ToLower(value)]; ok && (label == "" || key == label) {
			placed[key]++
		}
	}
	for i := range inv.Hosts {
		count("host", inv.Hosts[i].Name)
		for key, value := range inv.Hosts[i].Labels {
			count(key, value)
		}
	}
	keys := slices.SortedFunc(maps.Keys(placed), func(a, b codec.Key) int { return cmp.Or(placed[b]-placed[a], cmp.Compare(a, b)) })
	switch {
	case len(keys) == 0:
		return "", fmt.Errorf("no host's %s is a place in the matrix, such as %q", cmp.Or(label, "name or label"), l.places[0])
	case len(keys) > 1 && placed[keys[0]] == placed[keys[1]]:
		return "", fmt.Errorf("both %s and %s name places in the matrix; say which label to use", keys[0], keys[1])
	}
	return keys[0], nil
}

func (l *Latencies) applyToCores(h *codec.Host) error {
	cores := slices.SortedFunc(units(h, codec.Core), func(a, b codec.Unit) int { return cmp.Compare(a.Index, b.Index) })
	if len(cores) == 0 {
		return nil
	}
	if len(cores[0].CPUs) == 0 && (h.Part || !l.numberThreads(cores)) {
		return fmt.Errorf("cannot tell which of the matrix's %d threads belong to each of the %d cores of %s; "+
			"describe it with its CPU numbers, from sysfs or hwloc", len(l.oneWay), len(cores), h.Name)
	}
	for _, core := range cores {
		if len(core.CPUs) == 0 || slices.Max(core.CPUs) >= len(l.oneWay) || core.Index >= maxMatrix {
			return fmt.Errorf("core %d of %s, with CPUs %v, is not among the matrix's %d threads", core.Index, h.Name, core.CPUs, len(l.oneWay))
		}
	}
	h.CoreLatency = make([][]time.Duration, cores[len(cores)-1].Index+1)
	for i, a := range cores {
		h.CoreLatency[a.Index] = make([]time.Duration, a.Index)
		for _, b := range cores[:i] {
			h.CoreLatency[a.Index][b.Index] = l.farthest(a.CPUs, b.CPUs)
		}
	}
	return nil
}

// farthest is unknown if any of the pairs is.
func (l *Latencies) farthest(these, those []int) time.Duration {
	var worst time.Duration
	for _, a := range these {
		for _, b := range those {
			if l.between(a, b) == 0 {
				return 0
			}
			worst = max(worst, l.between(a, b))
		}
	}
	return worst
}

// numberThreads gives CPU numbers to cores that have none. Systems number a
// core's threads either a whole round of cores apart or side by side, and the
// matrix shows which, since a thread's nearest is one of its own core.
func (l *Latencies) numberThreads(cores []codec.Unit) bool {
	threads := len(l.oneWay)
	if threads == 0 || threads%len(cores) != 0 {
		return false
	}
	for _, coreOf := range []func(int) int{
		func(t int) int { return t % len(cores) },
		func(t int) int { return t / (threads / len(cores)) },
	} {
		fits := true
		for t := 0; t < threads && threads > len(cores); t++ {
			nearest := l.nearest(t)
			fits = fits && nearest >= 0 && coreOf(nearest) == coreOf(t)
		}
		if !fits {
			continue
		}
		for t := range threads {
			cores[coreOf(t)].CPUs = append(slices.Clip(cores[coreOf(t)].CPUs), t)
		}
		return true
	}
	return false
}

func (l *Latencies) nearest(thread int) int {
	best := -1
	for other := range l.oneWay {
		if d := l.between(thread, other); d > 0 && (best < 0 || d < l.between(thread, best)) {
			best = other
		}
	}
	return best
}
