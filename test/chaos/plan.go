package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// The modes.
const (
	agentOnly  = "agent"
	controlled = "agent and controller"
	queueOnly  = "queue"
	both       = "both"
)

// The kinds of termination.
const (
	preemption     = "preemption"
	scaleIn        = "scale-in"         // the cloud waits for as long as any drain takes
	hurriedScaleIn = "hurried scale-in" // it does not
	cancelled      = "cancelled maintenance"
	reboot         = "reboot"
	distant        = "retirement weeks away" // called off once the drain has gone as far as it can
	overtaken      = "retirement overtaken by a preemption"
	guarded        = "another tool's drain"
)

const (
	// plenty outlasts any story, yet is within the lead time of maintenance.
	plenty = 14 * time.Minute
	weeks  = 14 * 24 * time.Hour
	// maxWait is --max-wait where the cloud gives plenty of time, so that a story can outlast it.
	maxWait = 3 * time.Second
)

// plan is all that a seed decides.
type plan struct {
	seed              uint64
	cloud, mode, kind string
	// short is the notice of whatever cannot wait: a preemption, a hurried scale-in or a reboot.
	short    time.Duration
	cordoned bool // by an operator, before the notice
	dead     bool // the doomed node's kubelet, before the notice
	// diesAfter is how long after its drain has begun the doomed machine loses power. With 0, it does not.
	diesAfter time.Duration
	// linger is the pause before a cancellation, a reboot or an overtaking preemption. It counts from
	// the start of the drain or, if hasty, from the notice, so that a cancellation can overtake that.
	linger time.Duration
	hasty  bool
	skew   time.Duration // how far the cloud's clock is ahead

	neighbour, room string
	// cascade is how long after the first notice a neighbour that is doomed too gets its own.
	cascade time.Duration
	// roomAfter is when a new node joins a cluster that has no room. With 0, none does.
	roomAfter time.Duration
	// autoscaled says that it is an autoscaler that starts then, which brings nodes only for pods that wait for one.
	autoscaled bool

	toolTaints bool
	toolEnd    string

	faults []episode
	apps   []app
}

// dice draws from a seed.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0x6c61737463616c6c))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(d.Int64N(int64(most-least)))).Truncate(time.Millisecond)
}

func pick[E any](d dice, from ...E) E { return from[d.IntN(len(from))] }

func draw(seed uint64) plan {
	d := newDice(seed)
	p := plan{
		seed: seed, cloud: pick(d, cloudNames...), mode: pick(d, agentOnly, controlled, controlled, queueOnly, both),
		kind:   pick(d, preemption, preemption, preemption, scaleIn, scaleIn, scaleIn, hurriedScaleIn, cancelled, cancelled, reboot, distant, distant, overtaken),
		short:  time.Duration(10+d.IntN(12)) * time.Second,
		linger: d.between(0, 3*time.Second),
	}
	if p.mode == controlled && d.oneIn(3) {
		p.kind, p.toolTaints, p.toolEnd = guarded, d.oneIn(2), pick(d, finishes, finishes, finishes, finishes, uncordons, uncordons, vanishes)
	}
	p.hasty = p.kind == cancelled && d.oneIn(4)
	if p.kind == distant || p.kind == overtaken {
		p.linger += maxWait
	}
	if d.oneIn(4) {
		p.skew = pick(d, -4*time.Second, 2*time.Second, -3*time.Minute, 3*time.Minute)
	}
	p.drawCluster(d)
	p.drawFaults(d)
	for count := 1 + d.IntN(3); len(p.apps) < count; {
		// A cloud that waits would wait a quarter of an hour for a pod that cannot move.
		if a := drawApp(d, fmt.Sprint("app", len(p.apps))); p.kind != scaleIn || p.movable(a) {
			p.apps = append(p.apps, a)
		}
	}
	return p
}

func (p *plan) drawCluster(d dice) {
	p.cordoned = d.oneIn(4) && p.kind != guarded
	p.dead = p.mode == queueOnly && (p.kind == scaleIn || p.kind == hurriedScaleIn) && d.oneIn(3)
	// An agent alone would leave nobody to tell of it.
	if p.kind == preemption && p.mode != agentOnly && d.oneIn(2) {
		p.diesAfter = d.between(300*time.Millisecond, 4*time.Second)
	}
	p.neighbour = pick(d, healthy, healthy, healthy, healthy, cordoned, dead, doomedToo, doomedToo)
	if p.neighbour == doomedToo && (p.kind == reboot || p.kind == guarded) {
		p.neighbour = healthy
	}
	if p.neighbour == doomedToo && d.oneIn(2) {
		p.cascade = d.between(0, 3*time.Second)
	}
	p.room = pick(d, roomy, roomy, roomy, roomy, full, closed)
	if p.room != roomy && (p.notice() > p.short || d.oneIn(2)) {
		p.roomAfter = maxWait + d.between(time.Second, 4*time.Second)
		// An agent makes no placeholder, and with a skewed clock it drains even beside a controller.
		p.autoscaled = p.mode != agentOnly && d.oneIn(2) && (p.mode != controlled || p.skew == 0)
	}
}

func (p *plan) drawFaults(d dice) {
	if p.neighbour == doomedToo && p.mode != queueOnly && d.oneIn(2) {
		// Two agents agree through the API server, which is hardest when one of them is slow.
		p.faults = append(p.faults, episode{slowWrites, -lead, d.between(4*time.Second, 8*time.Second), d.Uint64()})
	}
	for count := 1 + d.IntN(4); len(p.faults) < count; {
		f := pick(d, faults...)
		if !p.has(f.name) && p.allows(f) {
			// Most of a drain's steps come in its first moments, and so do most faults.
			at := d.between(0, pick(d, time.Second, 2*time.Second, 8*time.Second)) - lead
			p.faults = append(p.faults, episode{f, at, d.between(time.Second, 6*time.Second) + f.atLeast, d.Uint64()})
		}
	}
}

func (p plan) allows(f fault) bool {
	return (!f.needsLeader || p.mode != agentOnly) && (!f.needsQueue || p.hasQueue()) && (f.name != secondDrainer || p.kind != guarded)
}

// notice is the time that the first notice gives.
func (p plan) notice() time.Duration {
	switch p.kind {
	case scaleIn, cancelled:
		return plenty
	case distant, overtaken:
		return weeks
	}
	return p.short
}

func (p plan) has(fault string) bool {
	return slices.ContainsFunc(p.faults, func(e episode) bool { return e.name == fault })
}

func (p plan) hasQueue() bool { return p.mode == queueOnly || p.mode == both }

// isBlind reports whether there can be a time in which no drainer sees the cluster.
func (p plan) isBlind() bool {
	return slices.ContainsFunc(p.faults, func(e episode) bool { return e.blinds })
}

// returns reports whether the machine outlives the story.
func (p plan) returns() bool {
	return p.kind == cancelled || p.kind == reboot || p.kind == distant || p.kind == guarded
}

// traits names what sets the cluster apart from a plain one.
func (p plan) traits() []string {
	return namesOf(map[string]bool{
		"node cordoned before": p.cordoned, "node dead": p.dead, "neighbour " + p.neighbour: p.neighbour != healthy, p.room: p.room != roomy,
		"autoscaled": p.autoscaled,
	})
}

// namesOf lists the names of the things that are so.
func namesOf(things map[string]bool) []string {
	maps.DeleteFunc(things, func(_ string, so bool) bool { return !so })
	return slices.Sorted(maps.Keys(things))
}

func (p plan) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d: %s on %s, mode %s, short notice %s, skew %s", p.seed, p.kind, p.cloud, p.mode, p.short, p.skew)
	if p.returns() || p.kind == overtaken {
		fmt.Fprintf(&b, ", linger %s, hasty %t", p.linger, p.hasty)
	}
	for _, trait := range p.traits() {
		fmt.Fprintf(&b, "\n  %s", trait)
	}
	if p.neighbour == doomedToo {
		fmt.Fprintf(&b, "\n  the neighbour's notice at %s", p.cascade)
	}
	if p.kind == guarded {
		fmt.Fprintf(&b, "\n  %s", p.describeTool())
	}
	if p.diesAfter > 0 {
		fmt.Fprintf(&b, "\n  the machine dies %s into its drain", p.diesAfter)
	}
	if p.roomAfter > 0 {
		fmt.Fprintf(&b, "\n  a new node at %s", p.roomAfter)
	}
	for _, e := range p.faults {
		fmt.Fprintf(&b, "\n  %s at %s for %s", e.name, e.at, e.lasts)
	}
	for _, a := range p.apps {
		fmt.Fprintf(&b, "\n  %s", a)
	}
	return b.String()
}
