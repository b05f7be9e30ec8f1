package room

import (
	"cmp"
	"slices"
)

// A StatefulSet's successor is made only when its pod has stopped. By then the other pods' successors have
// landed, and the scheduler may have spread them otherwise than a survey does. So such a pod plainly fits
// only if a bad spreading of those would leave it room too. Otherwise a placeholder has to hold its place.

// rival is a mover whose successor is made at once.
type rival struct {
	*mover
	suits func(*host) bool
}

// contestLateSuccessors is called when all the movers have been placed. It leaves the Map as it found it.
func (s *survey) contestLateSuccessors(movers []*mover) {
	var early, late []*mover
	for _, mv := range movers {
		switch h := s.placed[mv]; {
		case h == nil || h == mv.reserved:
		case mv.turn < patient:
			early = append(early, mv)
		case mv.turn == patient && s.Problems[mv.pod.UID] == Fits:
			late = append(late, mv)
		}
	}
	if len(early) == 0 || len(late) == 0 {
		return
	}
	slices.SortStableFunc(early, func(a, b *mover) int { return cmp.Compare(a.requests.size(), b.requests.size()) })
	rivals := make([]rival, len(early))
	for i, mv := range early {
		rivals[i] = rival{mv, mv.suitability()}
		s.placed[mv].take(mv.tenant, -1)
	}
	for _, mv := range late {
		if s.couldBeCrowdedOut(mv, rivals) {
			s.Problems[mv.pod.UID] = Contested
		}
	}
	for _, mv := range early {
		s.placed[mv].take(mv.tenant, 1)
	}
}

// couldBeCrowdedOut gives each host that has room for a mover just enough rivals to spoil that, and
// reports whether there are enough of them.
func (s *survey) couldBeCrowdedOut(mv *mover, rivals []rival) bool {
	suits, used := mv.suitability(), make([]bool, len(rivals))
	for _, h := range s.targets {
		own := h == s.placed[mv]
		if !own && (!h.free.holds(&mv.requests) || !suits(h)) {
			continue
		}
		var free amounts
		free.add(h.free, 1)
		if own {
			free.add(mv.requests, 1)
		}
		mayLand := func(i int) bool {
			return !used[i] && free.holds(&rivals[i].requests) && (s.placed[rivals[i].mover] == h || rivals[i].suits(h))
		}
		// The rivals go furthest if the host gets the smallest that is enough alone, or else the largest ones.
		var spare amounts
		spare.add(free, 1)
		spare.add(mv.requests, -1)
		last := len(rivals) - 1
		for i := range rivals {
			if !spare.holds(&rivals[i].requests) && mayLand(i) {
				last = i
				break
			}
		}
		for i := last; i >= 0 && free.holds(&mv.requests); i-- {
			if r := rivals[i]; mayLand(i) {
				free.add(r.requests, -1)
				used[i] = true
			}
		}
		if free.holds(&mv.requests) {
			return false
		}
	}
	return true
}
