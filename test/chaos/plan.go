package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// The modes.
const (
	agentOnly = "agent"
	queueOnly = "queue"
	both      = "both"
)

// The kinds of termination.
const (
	preemption     = "preemption"
	scaleIn        = "scale-in"         // the cloud waits for as long as any drain takes
	hurriedScaleIn = "hurried scale-in" // it does not
	cancelled      = "cancelled maintenance"
	reboot         = "reboot"
)

// plenty outlasts any story, yet is within the lead time of maintenance.
const plenty = 14 * time.Minute

// plan is all that a seed decides.
type plan struct {
	seed              uint64
	cloud, mode, kind string
	notice            time.Duration
	cordoned          bool // by an operator, before the notice
	// linger is the pause before a cancellation or a reboot. It counts from the start of
	// the drain or, if hasty, from the notice, so that a cancellation can overtake that.
	linger time.Duration
	hasty  bool
	skew   time.Duration // how far the cloud's clock is ahead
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
		seed: seed, cloud: pick(d, cloudNames...), mode: pick(d, agentOnly, queueOnly, both),
		kind:   pick(d, preemption, preemption, scaleIn, scaleIn, hurriedScaleIn, cancelled, cancelled, reboot),
		notice: time.Duration(10+d.IntN(12)) * time.Second,
		linger: d.between(0, 3*time.Second),
	}
	if p.kind == scaleIn || p.kind == cancelled {
		p.notice = plenty
	}
	p.cordoned = d.oneIn(4)
	p.hasty = p.kind == cancelled && d.oneIn(4)
	if d.oneIn(4) {
		p.skew = time.Duration(pick(d, -4, -2, 2, 4)) * time.Second
	}
	for count := 1 + d.IntN(4); len(p.faults) < count; {
		f := pick(d, faults...)
		if !p.has(f.name) && (!f.needsQueue || p.mode != agentOnly) {
			// Most of a drain's steps come in its first moments, and so do most faults.
			at := d.between(0, pick(d, time.Second, 2*time.Second, 8*time.Second)) - lead
			p.faults = append(p.faults, episode{f, at, d.between(time.Second, 6*time.Second) + f.atLeast, d.Uint64()})
		}
	}
	for count := 1 + d.IntN(3); len(p.apps) < count; {
		// A cloud that waits would wait a quarter of an hour for a pod that cannot move.
		if a := drawApp(d, fmt.Sprint("app", len(p.apps))); p.kind != scaleIn || p.movable(a) {
			p.apps = append(p.apps, a)
		}
	}
	return p
}

func (p plan) has(fault string) bool {
	return slices.ContainsFunc(p.faults, func(e episode) bool { return e.name == fault })
}

// returns reports whether the machine outlives the story.
func (p plan) returns() bool { return p.kind == cancelled || p.kind == reboot }

// movable reports whether an app's pods can leave before their last call.
func (p plan) movable(a app) bool {
	replaceable := a.kind == deployment && !p.has(podsDenied) && !p.has(secondDrainer)
	return !a.pinned && (a.budget != shut || replaceable) && (a.kind != barePod || !p.returns())
}

func (p plan) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d: %s on %s, mode %s, notice %s, skew %s, cordoned %t", p.seed, p.kind, p.cloud, p.mode, p.notice, p.skew, p.cordoned)
	if p.returns() {
		fmt.Fprintf(&b, ", linger %s, hasty %t", p.linger, p.hasty)
	}
	for _, e := range p.faults {
		fmt.Fprintf(&b, "\n  %s at %s for %s", e.name, e.at, e.lasts)
	}
	for _, a := range p.apps {
		fmt.Fprintf(&b, "\n  %s", a)
	}
	return b.String()
}
