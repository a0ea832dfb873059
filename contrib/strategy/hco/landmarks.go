package hco

// This file gives a node its id. The root of the members' tree keeps the chart of
// landmarks, and every node passes a newer chart on to its neighbours.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/contrib/strategy/hco/internal/hilbert"
	"github.com/gohard/go-hard/contrib/strategy/hco/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

const (
	// surveyGap is the time between a node's looks at what it has measured. After
	// maxSurveys, a landmark that has not answered counts as far away.
	surveyGap  = 200 * time.Millisecond
	maxSurveys = 8

	// tendGap is the least time between two charts from one root.
	tendGap = 500 * time.Millisecond

	// Distances below minMiddle differ by noise as much as by place, so the nodes of one
	// local network make one cluster.
	minMiddle = 2 * time.Millisecond
	maxMiddle = time.Minute

	// gridDepth is the bits of each axis, which reaches to twice its landmark's middle.
	gridDepth = 3

	// A version counts charts above authorBits, which are random, so that the charts of
	// two roots differ.
	authorBits = 16
)

type survey struct {
	chart   *wire.Chart // never changed once it is set
	surveys int         // of this chart
	mean    time.Duration
	duties  []duty // by landmark, at the root
	tended  time.Duration
	spares  []overlay.Peer // whom the root has been told of, for landmarks
}

// A duty is what the root has heard from a landmark.
type duty struct {
	missed int
	mean   time.Duration
}

// locate works out the node's id, once it has a chart and has measured.
func (a *agent) locate() {
	switch {
	case a.departed:
	case a.Landmarks == 0:
		a.move(a.idAt(0, positionOf(a.env.Self().Name)))
	case a.chart == nil:
		if to, ok := a.entry(); ok {
			a.tell(to, &wire.Message{Body: &wire.Message_Survey{Survey: &wire.Survey{}}})
		}
		// A root that is not alone first gives the others time to show it a chart.
		if a.attempts > 2 || len(a.members()) == 0 {
			a.tendChart()
		}
		a.after(surveying, surveyGap)
	default:
		if vector, ok := a.measure(); ok {
			a.move(a.idAt(a.cubicalIndex(vector), positionOf(a.env.Self().Name)))
		}
	}
}

// measure returns the landmark vector, unless it is worth waiting for more of it.
func (a *agent) measure() (vector []time.Duration, ok bool) {
	var sum, known time.Duration
	for _, l := range a.chart.Landmarks {
		p, _ := peerOf(l.Node)
		d, measured := a.env.Distance(p)
		// A distance that is known already may be a rough one, learnt in passing.
		if a.surveys == 0 || !measured && a.surveys == maxSurveys/2 {
			a.env.Measure(p, overlay.SubQuery{})
		}
		if measured {
			sum, known = sum+d, known+1
		} else {
			d = overlay.Never
		}
		vector = append(vector, d)
	}
	if a.surveys++; a.surveys == 1 || int(known) < len(vector) && a.surveys < maxSurveys {
		a.after(surveying, surveyGap)
		return nil, false
	}
	a.mean = max(sum/max(known, 1), minMiddle)
	return vector, true
}

// cubicalIndex cuts a vector's Hilbert number down to the dimension. The leading bits
// are kept, so that near clusters have near indexes. But those depend on only as many
// landmarks, by one bit each, so the other half is a hash of the whole cell.
func (a *agent) cubicalIndex(vector []time.Duration) uint64 {
	cell, name := make([]uint32, len(vector)), make([]byte, len(vector))
	for i, d := range vector {
		if reach := 2 * time.Duration(a.chart.Landmarks[i].Middle); d >= minMiddle {
			cell[i] = uint32(min(d, reach-1) << gridDepth / reach)
		}
		name[i] = byte(cell[i])
	}
	hashed := (a.Dimension + 1) / 2
	return hilbert.Number(cell, gridDepth, a.Dimension-hashed)<<hashed | uint64(positionOf(string(name)))>>(64-hashed)
}

func (a *agent) sendChart(to overlay.Peer) {
	if a.chart != nil {
		chart := &wire.Chart{Version: a.chart.Version, Landmarks: a.chart.Landmarks, Mean: int64(a.mean)}
		if len(chart.Landmarks) < a.Landmarks {
			chart.Spares = a.leafNodes()
		}
		a.tell(to, &wire.Message{Body: &wire.Message_Chart{Chart: chart}})
	}
}

func (a *agent) onChart(from overlay.Peer, c *wire.Chart) {
	unsound := func(l *wire.Landmark) bool {
		_, ok := peerOf(l.Node)
		return !ok || l.Middle < int64(minMiddle) || l.Middle > int64(maxMiddle)
	}
	if a.Landmarks == 0 || len(c.Landmarks) == 0 || len(c.Landmarks) > maxLandmarks || slices.ContainsFunc(c.Landmarks, unsound) {
		return
	}
	if c.Version > a.chart.GetVersion() {
		a.adopt(c)
	}
	for i, l := range a.chart.GetLandmarks()[:len(a.duties)] {
		if l.Node.Name != from.Name {
			continue
		}
		a.noteSpares(c.Spares)
		if a.duties[i].missed = 0; c.Version == a.chart.Version && c.Mean > 0 {
			a.duties[i].mean = min(max(time.Duration(c.Mean), minMiddle), maxMiddle)
		}
		if a.duties[i].middle(l) != l.Middle || c.Version != a.chart.Version || c.Mean == 0 {
			a.after(tending, tendGap)
		}
	}
}

// noteSpares lets the root choose landmarks beyond the few members that it knows.
func (a *agent) noteSpares(nodes []*wire.Node) {
	for _, n := range nodes {
		if p, ok := peerOf(n); ok && len(a.spares) < maxLandmarks && !slices.Contains(a.spares, p) && !isLandmark(a.chart.Landmarks, p) {
			a.spares = append(a.spares, p)
			a.after(tending, tendGap)
		}
	}
}

func isLandmark(landmarks []*wire.Landmark, p overlay.Peer) bool {
	return slices.ContainsFunc(landmarks, func(l *wire.Landmark) bool { return l.Node.Name == p.Name })
}

func (a *agent) adopt(c *wire.Chart) {
	a.chart, a.surveys, a.mean, a.duties, a.shiftedAt = c, 0, 0, nil, a.now()
	for _, n := range a.neighbours() {
		a.sendChart(n.Peer)
	}
	a.due[surveying] = overlay.Never
	a.locate()
}

// middle returns what the middle of a landmark's axis should be: its mean distance to the
// landmarks. A small change is not worth moving nodes for.
func (d duty) middle(l *wire.Landmark) int64 {
	if mean := int64(d.mean); mean > 0 && max(mean-l.Middle, l.Middle-mean) > l.Middle/8 {
		return mean
	}
	return l.Middle
}

// tendChart has the root replace landmarks that have failed, add any that are lacking,
// and ask them all how far apart they are.
func (a *agent) tendChart() {
	if _, below := a.env.Parent(); below || !a.env.Joined() || a.Landmarks == 0 {
		a.duties = nil
		return
	}
	if a.chart != nil && a.now() < a.tended+tendGap {
		a.at(tending, a.tended+tendGap)
		return
	}
	a.tended = a.now()
	same := func(x, y *wire.Landmark) bool { return x.Node == y.Node && x.Middle == y.Middle }
	if landmarks := a.revisedLandmarks(); !slices.EqualFunc(landmarks, a.chart.GetLandmarks(), same) {
		version := (a.chart.GetVersion()>>authorBits+1)<<authorBits | a.env.Rand().Uint64N(1<<authorBits)
		a.adopt(&wire.Chart{Version: version, Landmarks: landmarks})
	}
	if a.duties == nil {
		a.duties = make([]duty, len(a.chart.Landmarks))
	}
	for i, l := range a.chart.Landmarks {
		if a.duties[i].missed++; a.duties[i].missed > 1 {
			a.after(tending, checkGap)
		}
		p, _ := peerOf(l.Node)
		a.tell(p, &wire.Message{Body: &wire.Message_Survey{Survey: &wire.Survey{}}})
	}
}

func (a *agent) revisedLandmarks() (landmarks []*wire.Landmark) {
	for i, l := range a.chart.GetLandmarks() {
		switch {
		case a.duties == nil:
			landmarks = append(landmarks, l)
		case a.duties[i].missed <= maxMissed:
			landmarks = append(landmarks, &wire.Landmark{Node: l.Node, Middle: a.duties[i].middle(l)})
		}
	}
	if len(landmarks) >= a.Landmarks {
		return landmarks
	}
	peers := append(append(a.members(), a.env.Self()), a.spares...)
	a.spares = nil
	for _, c := range a.neighbours() {
		peers = append(peers, c.Peer)
	}
	a.env.Rand().Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	for _, p := range peers {
		if len(landmarks) < a.Landmarks && !isLandmark(landmarks, p) {
			landmarks = append(landmarks, &wire.Landmark{Node: nodeOf(p, 0), Middle: int64(minMiddle)})
		}
	}
	return landmarks
}
