package account

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/lastcall/lastcall/api/v1alpha1"
)

// A pod that a drain takes from a workload leaves a vacancy, unless the workload still has all that it
// wants. The next pod to become Ready fills the newest vacancy, and a scale-down closes the oldest.
// Lost replica-seconds are the vacancies' lengths, and an outage belongs to the newest one that is open.
//
// So each second is counted for one pod of one drain, and a pod that is lost in any other way costs
// nothing. And as no vacancy depends on an older one, two agents agree although each knows only
// what has happened since its own drain began.

// followFor is the longest that a vacancy is counted. After that it is no longer the drain's doing.
const followFor = time.Hour

// result is what replay found out about a span.
type result struct {
	// missing is its vacancy, and outages are those that belong to that.
	missing  v1alpha1.Period
	outages  []v1alpha1.Period
	replaced time.Time
}

// The kinds of event, in the order in which those of one instant are taken.
const (
	resized = iota
	// A rough departure may have been what brought the pod that arrives in the same second.
	departedRoughly
	arrived
	measured // the size that the workload had before the drain touched it is taken
	departed
	givenUp
	takenOver // nothing changes, but all is known from now on
)

type event struct {
	moment
	kind     int
	span     *span
	replicas int // for resized
}

// playback is a workload at one moment of a replay.
type playback struct {
	*workload
	at            moment
	ready, wanted int
	// lastDeparture is when a pod last stopped serving.
	lastDeparture time.Time
	// vacancies are the open ones, oldest first.
	vacancies []*span
	// ceilings bound what is wanted on a span's behalf, so that a workload that was short before is no worse off for staying so.
	ceilings map[*span]int
	// awaiting have been detached or taken away, and no pod has taken their place.
	awaiting []*span
	// down is the vacancy whose outage is under way.
	down *span
}

// replay brings the spans' results up to date.
func (w *workload) replay(at time.Time) {
	if !w.listed || (!w.replayed.IsZero() && at.Sub(w.replayed) < time.Minute) {
		return
	}
	w.compact(at)
	w.dateSizes()
	w.replayed = at
	for _, s := range w.spans {
		s.result = result{}
	}
	p := &playback{workload: w, wanted: math.MaxInt, ceilings: map[*span]int{}}
	for _, e := range w.events() {
		p.expire(e.Time)
		p.at = e.moment
		p.apply(e)
		p.closeUnwanted()
		p.noteOutage()
	}
	p.expire(at)
}

func (w *workload) events() (events []event) {
	for _, s := range w.sizes {
		events = append(events, event{moment: moment{Time: s.from}, kind: resized, replicas: s.replicas})
	}
	for _, at := range w.givenUp {
		events = append(events, event{moment: moment{Time: at}, kind: givenUp})
	}
	for _, s := range w.spans {
		from := s.from
		until, _ := s.end()
		if s.afterReboot { // whole seconds may not show that it came back only after it had died
			from.Time = later(from.Time, s.diedAt().Add(time.Millisecond))
		}
		if s.afterReboot && !until.IsZero() {
			until.Time = later(until.Time, from.Time)
		}
		events = append(events, event{moment: from, kind: arrived, span: s})
		if until.rough && until.After(from.Time) && s.detached.IsZero() && hasSpec(w.key) {
			events = append(events, event{moment: until, kind: departedRoughly, span: s})
		} else if !until.IsZero() {
			events = append(events, event{moment: until, kind: departed, span: s})
		}
		if !s.unwatchedTo.IsZero() {
			events = append(events, event{moment: moment{Time: s.unwatchedTo}, kind: takenOver})
		}
		at := s.detached
		if began := s.move().began; !hasSpec(w.key) && !began.IsZero() {
			at = later(began.Add(-time.Second), s.from.Time)
		}
		if !at.IsZero() && (until.IsZero() || !at.After(until.Time)) {
			events = append(events, event{moment: moment{Time: at}, kind: measured, span: s})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Or(a.Compare(b.Time), cmp.Compare(a.kind, b.kind)) })
	orderDeletions(events)
	return events
}

// orderDeletions makes agents agree about pods that were deleted in the same second. Each hears of its own node's
// pods through another watch than of the rest, so each could take the other's pod for the later one.
func orderDeletions(events []event) {
	for len(events) > 0 {
		var spans []*span
		for _, e := range events {
			if e.kind != departed || e.span.deletedIn.IsZero() || !e.span.deletedIn.Equal(events[0].span.deletedIn) {
				break
			}
			spans = append(spans, e.span)
		}
		if slices.ContainsFunc(spans, func(s *span) bool { return s.pod == nil }) {
			slices.SortFunc(spans, func(a, b *span) int { return cmp.Compare(a.uid, b.uid) })
			for i, s := range spans {
				events[i].span = s
			}
		}
		events = events[max(len(spans), 1):]
	}
}

// end is when a span ended, and whether a drain ended it.
func (s *span) end() (until moment, byDrain bool) {
	if s.pod == nil {
		return s.until, s.disrupted && s.onDraining
	}
	a := s.pod.account
	if death := a.machine.gone; !death.IsZero() && s.from.Before(death) && !s.afterReboot && s.wasCutShortBy(death) {
		if s.until.IsZero() || death.Before(s.until.Time) {
			return moment{Time: death}, true
		}
		return s.until, true
	}
	if !s.countedTo.IsZero() {
		return s.until, true // an earlier drainer has judged that, and this one may date the drain's start differently
	}
	return s.until, s.pod.mayBeDrainedAt(s.until.Time) && (s.disrupted || s.pod.wasEvictedOrBypassed() || s.pod.wasMovedByItsOperator())
}

// diedAt is when the pod's machine rebooted, if that is known.
func (s *span) diedAt() time.Time {
	if s.pod == nil || !s.pod.account.machine.rebooted {
		return time.Time{}
	}
	return s.pod.account.machine.gone
}

// wasCutShortBy allows for a reboot that the pod's status tells of just before the Node's does.
func (s *span) wasCutShortBy(death time.Time) bool {
	if s.until.IsZero() {
		return !s.pod.account.machine.rebooted // a kubelet that runs again speaks for its pods
	}
	return s.until.After(death) || ((s.pod.Withdrawn.IsZero() || s.until.rough) && death.Sub(s.until.Time) < time.Second)
}

func (p *playback) apply(e event) {
	switch s := e.span; e.kind {
	case resized:
		p.wanted = e.replicas
	case arrived:
		p.ready++
		p.fill(s)
		p.credit(s)
	case measured:
		if !hasSpec(p.key) {
			p.ceilings[s] = p.sizeBeforeMoves()
		} else if s.serving > 0 {
			// The mark counts the pods that are still stopping, and some that this process may never have seen.
			// A process that only found the pod detached may see its replacement serve already.
			p.ceilings[s] = max(s.serving, min(p.ready, s.serving)+len(p.vacancies))
		}
		if !s.detached.IsZero() {
			p.awaiting = append(p.awaiting, s)
		}
	case departed, departedRoughly:
		p.ready, p.lastDeparture = p.ready-1, p.at.Time
		p.depart(s)
	case givenUp:
		if len(p.vacancies) > 0 {
			p.close(0)
		}
	}
}

// sizeBeforeMoves is how many pods a workload of an unknown kind wants. An operator that has refused an eviction may
// run the pod beside its successor for a time, so what was measured for that pod stands.
func (p *playback) sizeBeforeMoves() int {
	size := p.ready + len(p.vacancies)
	for s, ceiling := range p.ceilings {
		if s.move().refused && (s.until.IsZero() || s.until.After(p.at.Time)) {
			size = min(size, ceiling)
		}
	}
	return size
}

func (p *playback) depart(s *span) {
	_, byDrain := s.end()
	if !byDrain {
		return
	}
	if s.detached.IsZero() {
		p.awaiting = append(p.awaiting, s)
		p.shareCeiling(s)
	}
	// Of an unknown kind, only its next pod shows that it wants one. A workflow's step does not.
	wantsOne := hasSpec(p.key) || !p.lastMade.Before(p.at.Add(-time.Second)) || !s.countedTo.IsZero()
	if wantsOne && !s.settled {
		s.missing.Start = p.at.Time
		p.vacancies = append(p.vacancies, s)
	}
}

// shareCeiling is for a pod that leaves before a detached sibling does. That one's replacement may serve already, and no other will come.
func (p *playback) shareCeiling(s *span) {
	for sibling, ceiling := range p.ceilings {
		until, _ := sibling.end()
		if !sibling.detached.IsZero() && (until.IsZero() || !until.Before(p.at.Time)) {
			p.ceilings[s] = max(p.ceilings[s], ceiling)
		}
	}
}

// fill gives a vacancy to a pod that has become Ready. In a StatefulSet, only a namesake can fill one.
func (p *playback) fill(arrival *span) {
	for i, s := range slices.Backward(p.vacancies) {
		if p.canReplace(arrival, s) && p.isNewsTo(s) {
			p.close(i)
			return
		}
	}
}

func (p *playback) canReplace(arrival, s *span) bool {
	return p.key.Kind != "StatefulSet" || arrival.name == s.name
}

// isNewsTo is false for what an earlier drainer may have seen, and taken into account.
func (p *playback) isNewsTo(s *span) bool {
	if p.at.rough && p.key.Kind != "StatefulSet" {
		return p.at.Add(-halfSecond).After(s.countedTo)
	}
	return p.at.After(s.countedTo) || p.key.Kind == "StatefulSet"
}

// credit takes a new pod for the replacement of the one that has waited longest.
func (p *playback) credit(arrival *span) {
	i := slices.IndexFunc(p.awaiting, func(s *span) bool {
		began := cmp.Or(s.detached, s.missing.Start, s.until.Time)
		return p.canReplace(arrival, s) && !arrival.created.Before(began.Add(-2*time.Second))
	})
	if i >= 0 {
		p.awaiting[i].replaced = p.at.Time
		p.awaiting = slices.Delete(p.awaiting, i, i+1)
	}
}

// closeUnwanted closes each vacancy that the workload would not need filled once the newer ones were.
func (p *playback) closeUnwanted() {
	newer := 0
	for i := len(p.vacancies) - 1; i >= 0; i-- {
		wanted := p.wanted
		if ceiling, bounded := p.ceilings[p.vacancies[i]]; bounded {
			wanted = min(wanted, ceiling)
		}
		if p.ready+newer >= wanted {
			p.close(i)
		} else {
			newer++
		}
	}
}

func (p *playback) expire(until time.Time) {
	for len(p.vacancies) > 0 && until.Sub(p.vacancies[0].missing.Start) >= followFor {
		p.at = moment{Time: p.vacancies[0].missing.Start.Add(followFor)}
		p.close(0)
		p.noteOutage()
	}
}

func (p *playback) close(i int) {
	s := p.vacancies[i]
	p.vacancies = slices.Delete(p.vacancies, i, i+1)
	if p.down == s {
		p.endOutage()
	}
	s.missing.End = later(p.at.Time, s.countedTo)
	// Two timestamps of whole seconds do not show which came first.
	until, _ := s.end()
	length := s.missing.End.Sub(s.missing.Start)
	doubtful := !s.detached.IsZero() && (p.at.rough || until.rough) && length < time.Second
	if s.countedTo.IsZero() && (length <= 0 || doubtful) {
		s.missing, s.outages = v1alpha1.Period{}, nil
	}
}

func (p *playback) noteOutage() {
	var down *span
	if p.ready == 0 && len(p.vacancies) > 0 && !p.mayHaveServedUnseen() {
		down = p.vacancies[len(p.vacancies)-1]
	}
	if down == p.down {
		return
	}
	if p.down != nil {
		p.endOutage()
	}
	if p.down = down; down != nil {
		down.outages = append(down.outages, v1alpha1.Period{Start: later(p.at.Time, down.countedTo)})
	}
}

// mayHaveServedUnseen reports a time between two drainers, for a workload that still served when the first
// last looked. The pod that did so has been deleted since, and nobody knows when.
func (p *playback) mayHaveServedUnseen() bool {
	return !slices.ContainsFunc(p.vacancies, func(s *span) bool { return !p.at.Before(s.unwatchedTo) || p.lastDeparture.After(s.countedTo) })
}

func (p *playback) endOutage() {
	s := p.down
	last := &s.outages[len(s.outages)-1]
	if last.End = p.at.Time; !last.End.After(last.Start) {
		s.outages = s.outages[:len(s.outages)-1]
	}
	p.down = nil
}
