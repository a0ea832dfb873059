package ledger

import "time"

// Window is how long an ended piece is remembered, and so the oldest that a grant
// may be (rule 2).
const Window = time.Minute

const maxEnded = 1 << 14

// An endedSet stops a late or repeated grant from reviving a piece. When it
// forgets one, it refuses from then on every grant that is as old.
type endedSet struct {
	keys        map[pieceKey]struct{}
	order       []endedPiece
	horizon     time.Duration
	wallHorizon int64
}

type endedPiece struct {
	key  pieceKey
	at   time.Duration
	wall int64
}

func (s *endedSet) has(k pieceKey) bool {
	_, ok := s.keys[k]
	return ok
}

func (s *endedSet) add(k pieceKey, now time.Duration, wall int64) {
	if s.has(k) {
		return
	}
	for len(s.order) >= maxEnded || len(s.order) > 0 && now-s.order[0].at > Window {
		oldest := s.order[0]
		delete(s.keys, oldest.key)
		s.order = s.order[1:]
		s.horizon, s.wallHorizon = max(s.horizon, oldest.at+1), oldest.wall+1
	}
	if s.keys == nil {
		s.keys = map[pieceKey]struct{}{}
	}
	s.keys[k] = struct{}{}
	s.order = append(s.order, endedPiece{k, now, wall})
}
