package main

import (
	"time"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/lab"
)

// termination is a plan being played.
type termination struct {
	*stage
	plan plan
	// announced is just before the cloud's notice, and deadline is the true one.
	announced, deadline time.Time
}

func (s *site) termination(p plan, results *tally) func(lab.T) {
	return func(t lab.T) {
		a := newAccount(p.cloud)
		if p.skew != 0 {
			a = a.skewedBy(p.skew)
		}
		x := &termination{stage: s.newStage(t, a), plan: p}
		x.prepare()
		x.play()
		x.count(results)
	}
}

func (x *termination) prepare() {
	for _, a := range x.plan.apps {
		a.create(x.World, x.doomed, x.spare)
	}
	// Google names no deadline for a preemption, and AWS none for a hook that gets heartbeats.
	notice := x.plan.notice.String()
	x.launch(x.plan.mode, nil, "--gcp-preemption-notice="+notice, "--max-hold="+notice)
	x.Settle()
	if x.plan.cordoned {
		x.cordon(false)
	}
	start := time.Now().Add(lead)
	for _, e := range x.plan.faults {
		x.schedule(e, start)
	}
	x.pass(lead)
}

// play never cuts the power before Lastcall has caught up, so that a slow machine can
// delay a story and cannot fail it.
func (x *termination) play() {
	p, machine := x.plan, x.doomed.Machine
	x.announced = time.Now()
	x.deadline = x.announced.Add(p.notice)
	x.t.Logf("announced at %s", x.announced.Format(time.StampMilli))
	switch p.kind {
	case preemption:
		machine.Preempt(p.notice)
		x.eventually(noNoticeLost, x.undrained)
	case scaleIn, hurriedScaleIn:
		machine.ScaleIn(p.notice)
		x.eventually(noNoticeLost, x.undrained)
		x.eventually(noHoldForgotten, x.unreleased)
	case cancelled:
		machine.Maintain(x.deadline)
		if !p.hasty {
			x.eventually(noNoticeLost, x.unmarked)
		}
		x.pass(p.linger)
		machine.Cancel()
	case reboot:
		complete := x.account.reboot(machine, x.deadline)
		x.eventually(noNoticeLost, x.undrained)
		for time.Now().Before(x.deadline) && machine.Hold().Result == "" {
			x.tick()
		}
		x.checkHold() // now, as the pods that were left are about to run again
		x.doomed.Reboot()
		x.pass(p.linger)
		complete()
	}
	x.calm()
	if p.kind != reboot {
		x.checkHold()
	}

	if p.returns() {
		x.eventually(noNoticeLost, x.unrestored)
		machine.Repeat() // nothing old may bring the drain back
		x.digest()
		x.eventually(noNoticeLost, x.unrestored)
	}
	x.eventually(noPodOrphaned, x.orphan)
	x.checkBudgets()
	x.checkCordon()
}

// digest gives Lastcall the chance to do something wrong with all that it has been told.
func (x *termination) digest() {
	if x.plan.mode != agentOnly {
		x.eventually(noNoticeLost, x.unread)
	}
	if x.plan.hasty && x.plan.mode != queueOnly {
		x.pass(x.account.agentPoll)
	}
	x.pass(time.Second)
}

func (x *termination) count(results *tally) {
	p := x.plan
	for _, what := range []string{"cloud: " + p.cloud, "mode: " + p.mode, "kind: " + p.kind} {
		results.count(what, 1)
	}
	for _, e := range p.faults {
		results.count("fault: "+e.name, 1)
	}
	for what, happened := range map[string]bool{
		"fault: skewed clock":                 p.skew != 0,
		"seen: holds released":                x.doomed.Machine.Hold().Result == cloud.Continued,
		"seen: restores under others' cordon": p.returns() && !x.cordonedByOthers.IsZero(),
	} {
		if happened {
			results.count(what, 1)
		}
	}
	results.count("seen: restarts", len(x.Processes())-len(x.daemons))
	results.count("seen: pods evicted", len(x.API.Calls(lab.Evictions).Succeeded()))
	results.count("seen: pods deleted at last call", len(x.API.Calls(deletions).Succeeded()))
	results.count("seen: pods detached", len(x.patches("pods", `"pod-template-hash":null`)))
	results.count("seen: pods given back", len(x.patches("pods", `"pod-template-hash":"`)))
}
