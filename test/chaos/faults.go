package main

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/lab"
)

// lead is how long before the notice a fault may begin.
const lead = 500 * time.Millisecond

// The faults that decide whether a pod can be replaced first.
const (
	podsDenied    = "webhook denies pod changes"
	secondDrainer = "second drainer"
	repeated      = "messages duplicated, late and reordered"
)

// fault is one way to mistreat Lastcall.
type fault struct {
	name                    string
	inflict                 func(*stage, dice) (lift func())
	needsLeader, needsQueue bool
	// blinds says that it can keep a drainer from seeing the cluster, and mutes that it can keep its writes from the Node.
	blinds, mutes bool
	// deafens says that it can keep a notice from Lastcall for a time.
	deafens bool
	// lasting says that it ends a process or leaves a mark, so that the soak cannot use it.
	lasting bool
	atLeast time.Duration
}

// episode is a fault at a time, which counts from the notice.
type episode struct {
	fault
	at, lasts time.Duration
	seed      uint64
}

// leaseTerm is how long a leader must be silent for a standby to take over.
const leaseTerm = 13 * time.Second

var faults = []fault{
	{name: "SIGKILL at a step", blinds: true, inflict: killAtStep, lasting: true},
	{name: "SIGKILL, and a slow restart", blinds: true, inflict: killAll, lasting: true},
	{name: "leader killed", blinds: true, inflict: killLeader, needsLeader: true, lasting: true, atLeast: leaseTerm},
	{name: "leader told to stop", blinds: true, inflict: stopLeader, needsLeader: true, lasting: true},
	{name: "leader frozen", blinds: true, inflict: freezeLeader, needsLeader: true, lasting: true, atLeast: leaseTerm},
	{name: "leader cut off", blinds: true, inflict: cutOffLeader, needsLeader: true, lasting: true, atLeast: leaseTerm},
	{name: "no replica of the controller runs", blinds: true, inflict: killReplicas, needsLeader: true, lasting: true, atLeast: leaseTerm},
	{name: "API 5xx", blinds: true, inflict: func(s *stage, d dice) func() {
		return s.sometimes(d, lab.Fault{Status: pick(d, http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusGatewayTimeout)})
	}},
	{name: "API 429", blinds: true, inflict: func(s *stage, d dice) func() {
		return s.sometimes(d, lab.Fault{Status: http.StatusTooManyRequests, RetryAfter: d.IntN(3)})
	}},
	{name: "API conflicts", mutes: true, inflict: func(s *stage, d dice) func() {
		return s.sometimes(d, lab.Fault{Match: pick(d, lab.Match{Verb: "patch"}, lab.Evictions), Status: http.StatusConflict})
	}},
	{name: "API answers lost", blinds: true, inflict: func(s *stage, d dice) func() { return s.sometimes(d, lab.Fault{Drop: true, Applied: true}) }},
	{name: "API outage", blinds: true, inflict: func(s *stage, _ dice) func() { return s.API.Outage() }},
	{name: "watches dropped", blinds: true, inflict: func(s *stage, d dice) func() {
		watches := lab.Match{Verb: "watch"}
		defer s.API.Cut(watches)
		return s.sometimes(d, lab.Fault{Match: watches, Status: pick(d, http.StatusGone, http.StatusServiceUnavailable)})
	}},
	{name: "webhook denies evictions", inflict: deny(evictions)},
	{name: "webhook denies node changes", mutes: true, inflict: deny(nodeWrites)},
	{name: podsDenied, inflict: deny(podWrites)},
	{name: "webhook hangs on evictions", inflict: func(s *stage, _ dice) func() {
		s.webhook.setHanging(true)
		return func() { s.webhook.setHanging(false) }
	}},
	slowWrites,
	{name: "cloud throttles", deafens: true, inflict: func(s *stage, _ dice) func() { return s.breakCloud(cloud.Throttled) }},
	{name: "cloud outage", deafens: true, inflict: func(s *stage, d dice) func() {
		return s.breakCloud(pick(d, cloud.Down, cloud.Failing, cloud.Garbled, cloud.Empty))
	}},
	{name: repeated, needsQueue: true, deafens: true, inflict: func(s *stage, d dice) func() {
		s.Cloud.SetDelivery(cloud.Delivery{Copies: d.IntN(4), Delay: d.between(time.Second, 6*time.Second), Seed: d.Uint64()})
		s.doomed.Machine.Repeat()
		return func() { s.Cloud.SetDelivery(cloud.Delivery{}) }
	}},
	{name: secondDrainer, inflict: drainToo, lasting: true},
}

func (s *stage) schedule(e episode, notice time.Time) {
	s.at(notice.Add(e.at), func() {
		lift := e.inflict(s, newDice(e.seed))
		s.at(time.Now().Add(e.lasts), lift)
		if e.blinds || e.mutes {
			s.blind = append(s.blind, window{time.Now(), time.Now().Add(e.lasts)})
		}
	})
}

// sometimes applies an API fault to a share of the calls that it matches.
func (s *stage) sometimes(d dice, f lab.Fault) (lift func()) {
	var mu sync.Mutex
	percent := pick(d, 30, 60, 100)
	f.When = func(lab.Call) bool {
		mu.Lock()
		defer mu.Unlock()
		return d.IntN(100) < percent
	}
	return s.API.Inject(f)
}

func deny(writes string) func(*stage, dice) func() {
	return func(s *stage, _ dice) func() {
		s.webhook.setDenied(writes, true)
		return func() { s.webhook.setDenied(writes, false) }
	}
}

// slowWrites delays one process's changes to pods, or all its writes but those to Leases.
var slowWrites = fault{name: "slow writes", mutes: true, inflict: func(s *stage, d dice) func() {
	by, podsOnly := pick(d, s.daemons...).Name, d.oneIn(2)
	return s.API.Inject(lab.Fault{Match: lab.Match{By: by}, Delay: d.between(time.Second, 4*time.Second), When: func(c lab.Call) bool {
		return isStep(c) && (c.Resource == podWrites || !podsOnly)
	}})
}}

// isStep reports a write that takes a drain further, as the renewal of a Lease does not.
func isStep(c lab.Call) bool { return len(lab.Calls{c}.Writes()) > 0 && c.Resource != "leases" }

// breakCloud breaks the queue, the cloud's API and the metadata service.
func (s *stage) breakCloud(f cloud.Fault) (lift func()) {
	set := func(f cloud.Fault) {
		s.Cloud.SetFault(f)
		for _, node := range s.leaving {
			node.Machine.SetFault(f)
		}
	}
	set(f)
	return func() { set(cloud.Healthy) }
}

// killAtStep kills whoever makes one of the next few writes, just before or just after
// the API server has it, and goes on so.
func killAtStep(s *stage, d dice) (lift func()) {
	var mu sync.Mutex
	steps := d.IntN(4)
	return s.API.Inject(lab.Fault{Drop: true, When: func(c lab.Call) bool {
		mu.Lock()
		defer mu.Unlock()
		if !isStep(c) {
			return false
		}
		if steps--; steps >= 0 {
			return false
		}
		steps = d.IntN(10)
		all := s.Processes()
		victim := all[slices.IndexFunc(all, func(p *lab.Process) bool { return p.Name == c.By })]
		if d.oneIn(2) {
			time.AfterFunc(d.between(0, 30*time.Millisecond), victim.Kill)
			return false
		}
		victim.Kill()
		return true
	}})
}

func killAll(s *stage, _ dice) (lift func()) { return kill(s.daemons...) }

// killReplicas leaves the agents, if there are any, to do without their controller.
func killReplicas(s *stage, _ dice) (lift func()) {
	return kill(s.replicas...)
}

func kill(daemons ...*daemon) (lift func()) {
	for _, d := range daemons {
		d.Kill()
	}
	return keepAway(daemons...)
}

func keepAway(daemons ...*daemon) (lift func()) {
	for _, d := range daemons {
		d.away++
	}
	return func() {
		for _, d := range daemons {
			d.away--
		}
	}
}
