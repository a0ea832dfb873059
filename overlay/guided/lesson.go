package guided

// This file is what an origin learns: for each resource type, which owners served
// it, which head knew where to look, and how each of its regions has done.

import (
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided/internal/wire"
)

// Bounds on what is learnt.
const (
	maxLessons = 64
	maxSources = 6
	maxFactors = 16

	minFactor = 1.0 / 16
	maxFactor = 4
)

// Why a search starts where it does.
const (
	bySource = "a source of resource"
	byGuide  = "the head that found it last time"
)

type lesson struct {
	key     string
	sources []source // the last to serve last
	guide   overlay.Peer
	factors []factor

	scouted    bool // a head has named other sources
	unmeasured bool // and they are yet to be measured
}

type source struct {
	overlay.Peer
	spare int64
}

type factor struct {
	region overlay.Prefix
	value  float32
}

func (a *agent) lessonFor(sq overlay.SubQuery) *lesson {
	key := strconv.FormatUint(xxhash.Sum64String(sq.String()), 36)
	l := &lesson{key: key}
	if at := slices.IndexFunc(a.lessons, func(l *lesson) bool { return l.key == key }); at >= 0 {
		l = a.lessons[at]
		a.lessons = slices.Delete(a.lessons, at, at+1)
	}
	a.remember(l)
	return l
}

func (a *agent) remember(l *lesson) {
	if len(a.lessons) == maxLessons {
		a.env.Save(a.lessons[0].key, func() []byte { return nil })
		a.lessons = slices.Delete(a.lessons, 0, 1)
	}
	a.lessons = append(a.lessons, l)
}

// recall returns where a search should start, if anything has been learnt: the
// nearest source that should have enough, or else the guide.
func (a *agent) recall(s *search) (to overlay.Peer, why string, ok bool) {
	nearest := overlay.Never
	for _, src := range s.lesson.sources {
		d, known := a.env.Distance(src.Peer)
		if !known {
			d = overlay.Never
		}
		if src.spare >= s.Wanted() && d <= nearest {
			to, nearest, ok = src.Peer, d, true
		}
	}
	if ok {
		return to, bySource, true
	}
	return s.lesson.guide, byGuide, s.lesson.guide.Name != ""
}

// succeeded learns from an owner that served one of a search's branches.
func (a *agent) succeeded(s *search, branch int, owner overlay.Peer, spare int64) {
	if branch >= 1 && branch <= len(s.steps) {
		st := &s.steps[branch-1]
		st.answered = true
		if st.source.Name == "" {
			a.scale(s.lesson, st.region, 1.5)
		} else if st.source != owner {
			s.lesson.forget(st.source) // it has run dry
		}
	}
	a.noteSource(s.lesson, owner, spare)
}

// failed learns from a step that found nothing.
func (a *agent) failed(l *lesson, st step) {
	if st.source.Name == "" {
		a.scale(l, st.region, 0.5)
		return
	}
	if l.forget(st.source); l.guide == st.source {
		l.guide = overlay.Peer{}
	}
	a.save(l)
}

func (l *lesson) forget(p overlay.Peer) {
	l.sources = slices.DeleteFunc(l.sources, func(s source) bool { return s.Name == p.Name })
}

func (a *agent) noteSource(l *lesson, owner overlay.Peer, spare int64) {
	if !a.sources || owner == a.env.Self() {
		return
	}
	if l.forget(owner); spare > 0 {
		l.sources = append(l.sources[max(0, len(l.sources)+1-maxSources):], source{owner, spare})
	}
	a.save(l)
}

func (a *agent) noteOthers(l *lesson, others []*wire.Source) {
	for _, o := range others[:min(len(others), maxSources-1)] {
		a.noteSource(l, peerOf(o.Node), o.Spare)
		l.scouted, l.unmeasured = true, true
	}
}

// measureSources finds out which of a lesson's sources is nearest. That waits until the
// lesson is used again, so a request that is made only once does not pay for it.
func (a *agent) measureSources(s *search) {
	if !s.lesson.unmeasured {
		return
	}
	s.lesson.unmeasured = false
	for _, src := range s.lesson.sources {
		if _, known := a.env.Distance(src.Peer); !known {
			a.env.Measure(src.Peer, s.SubQuery)
		}
	}
}

func (a *agent) noteGuide(l *lesson, guide *wire.Node) {
	if a.sources && guide != nil && peerOf(guide) != a.env.Self() {
		l.guide = peerOf(guide)
	}
}

func (l *lesson) factor(region overlay.Prefix) float32 {
	for _, f := range l.factors {
		if f.region == region {
			return f.value
		}
	}
	return 1
}

func (a *agent) scale(l *lesson, region overlay.Prefix, by float32) {
	if !a.tables {
		return
	}
	value := min(max(l.factor(region)*by, minFactor), maxFactor)
	l.factors = slices.DeleteFunc(l.factors, func(f factor) bool { return f.region == region })
	l.factors = append(l.factors[max(0, len(l.factors)+1-maxFactors):], factor{region, value})
	a.save(l)
}

func (a *agent) save(l *lesson) {
	a.env.Save(l.key, func() []byte {
		if !slices.Contains(a.lessons, l) {
			return nil
		}
		record := &wire.Lesson{Guide: nodeOf(l.guide)}
		for _, s := range l.sources {
			record.Sources = append(record.Sources, &wire.Source{Node: nodeOf(s.Peer), Spare: s.spare})
		}
		for _, f := range l.factors {
			record.Factors = append(record.Factors, &wire.Factor{Region: prefixBytes(f.region), Value: f.value})
		}
		b, _ := record.MarshalVT() // fails only for types that it was not generated for
		return b
	})
}

func (a *agent) restore(key string, value []byte) {
	var record wire.Lesson
	if record.UnmarshalVT(value) != nil {
		return
	}
	l := &lesson{key: key, guide: peerOf(record.Guide)}
	for _, s := range record.Sources {
		l.sources = append(l.sources, source{peerOf(s.Node), s.Spare})
	}
	for _, f := range record.Factors {
		var region overlay.Prefix
		if region.UnmarshalBinary(f.Region) == nil {
			l.factors = append(l.factors, factor{region, f.Value})
		}
	}
	a.remember(l)
}
