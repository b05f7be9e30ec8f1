package main

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/lab"
)

// termination is a plan being played.
type termination struct {
	*stage
	plan      plan
	neighbour *lab.Node
	// announced is just before the first notice.
	announced     time.Time
	notices       []lab.Notice
	roomMade      time.Time
	changed       map[string]time.Time // when each app was scaled or deleted
	moved         []types.UID          // by operators
	attempts      []attempt
	scoreAtChange map[string]lab.AppScore
	// powerCut has the pods that died with the doomed machine, as they were then.
	powerCut lab.PodScores
	// played is when the story was over, and only its Terminations were left to check.
	poweredOff, played time.Time
	// strict allows a second and no more, and inexact is what was wrong by that measure.
	strict  bool
	inexact string
	excused []excuse
}

func (s *site) termination(p plan, results *tally) func(lab.T) {
	return func(t lab.T) {
		a := newAccount(p.cloud)
		a.skewClock(p.skew)
		x := &termination{stage: s.newStage(t, a), plan: p, changed: map[string]time.Time{}, scoreAtChange: map[string]lab.AppScore{}}
		x.prepare()
		x.play()
		x.count(results)
	}
}

func (x *termination) prepare() {
	p := x.plan
	if p.kind == guarded {
		x.guardFlags = append(x.Guard(), "--guard-max-delay="+maxDelay.String())
	}
	x.confine()
	x.buildCluster()
	if p.neighbour == doomedToo {
		x.leaving = append(x.leaving, x.neighbour)
	}
	// Google names no deadline for a preemption, and AWS none for a hook that gets heartbeats.
	args := []string{"--gcp-preemption-notice=" + p.short.String(), "--max-hold=" + p.notice().String()}
	if p.notice() > p.short {
		args = append(args, "--max-wait="+maxWait.String())
	}
	if p.notice() == weeks {
		// Only AWS has a retirement. On the other clouds this makes maintenance act like one.
		args = append(args, "--lead-time=maintenance="+(2*weeks).String())
	}
	// A story is over before its programs need to collect much garbage.
	x.launch(p.mode, []string{"GOGC=800"}, args...)
	if p.cordoned {
		x.cordon(false)
	}

	x.Rebase()
	start := time.Now().Add(lead)
	for _, e := range p.faults {
		x.schedule(e, start)
	}
	for _, a := range p.apps {
		if a.change != unchanged {
			x.at(start.Add(a.changeAt), func() { x.change(a) })
		}
	}
	if p.roomAfter > 0 {
		x.at(start.Add(p.roomAfter), x.makeRoom)
	}
	x.pass(lead)
}

// play never cuts the power before Lastcall has caught up, so that a slow machine can
// delay a story and cannot fail it.
func (x *termination) play() {
	x.announced = time.Now()
	x.t.Logf("announced at %s", x.announced.Format(time.StampMilli))
	switch x.plan.kind {
	case preemption:
		x.announce(x.preempt, x.preempt)
		if x.plan.diesAfter > 0 {
			x.playDeath()
		}
		x.eventually(noNoticeLost, x.undrained)
	case scaleIn, hurriedScaleIn:
		x.announce(x.scaleIn, x.preempt)
		x.eventually(noNoticeLost, x.undrained)
		x.eventually(noHoldForgotten, x.unreleased)
	case cancelled:
		x.playCancelled()
	case reboot:
		x.playReboot()
	case guarded:
		x.playGuarded()
	case distant:
		x.playDistant()
	case overtaken:
		x.announce(x.retire, x.preempt)
		x.pass(x.plan.linger)
		x.preempt(x.doomed)
		x.eventually(noNoticeLost, x.undrained)
	}
	x.calm()
	if x.plan.kind != reboot {
		x.checkHold()
	}

	if x.plan.returns() {
		x.eventually(noNoticeLost, x.unrestored)
		for _, node := range x.leaving {
			node.Machine.Repeat() // nothing old may bring the drain back
		}
		x.digest()
		x.eventually(noNoticeLost, x.unrestored)
	}
	x.eventually(noPodOrphaned, x.orphan)
	x.eventually(noWrongReplicas, x.WrongReplicas)
	// What follows asks more of a cluster that is at rest, which one with too little room never is.
	for end := time.Now().Add(restWithin); time.Now().Before(end) && !x.isAtRest(); {
		x.tick()
	}
	x.eventually(noPlaceholderLeft, x.placeholder)
	x.checkHarm()
	x.checkNowhereToGo()
	x.checkBudgets()
	x.checkCordon()
	x.checkDrainers()
	x.checkAccounts()
}

// restWithin is enough for the last pods to stop, and for their successors to start.
const restWithin = 10 * time.Second

// deleteAfter stands in for the minute that Kubernetes takes to delete the pods of a Node that is gone.
const deleteAfter = 2 * time.Second

// playDeath takes the machine early, and its Node with it.
func (x *termination) playDeath() {
	x.eventually(noNoticeLost, func() string {
		if !x.marked(x.doomed) {
			return "the doomed node is not cordoned and tainted"
		}
		return ""
	})
	x.pass(x.plan.diesAfter)
	if x.plan.mode != queueOnly {
		keepAway(x.daemons[0])
	}
	x.cutPower()
	x.doomed.Delete()
	x.pass(deleteAfter)
	onNode := metav1.ListOptions{FieldSelector: "spec.nodeName=" + x.doomed.Name}
	x.Must(x.Client.CoreV1().Pods(x.Namespace).DeleteCollection(x.Context(), *metav1.NewDeleteOptions(0), onNode))
}

func (x *termination) cutPower() {
	x.doomed.PowerOff()
	x.poweredOff, x.powerCut = time.Now(), x.Score().Lost().On(x.doomed)
}

func (x *termination) playCancelled() {
	x.announce(x.maintain, x.maintain)
	if !x.plan.hasty {
		x.eventually(noNoticeLost, x.noneMarked)
	}
	x.pass(x.plan.linger)
	x.cancel()
}

func (x *termination) playReboot() {
	deadline := x.note(x.doomed, x.plan.short, false)
	complete := x.account.reboot(x.doomed.Machine, deadline)
	x.eventually(noNoticeLost, x.undrained)
	for time.Now().Before(deadline) && x.doomed.Machine.Hold().Result == "" {
		x.tick()
	}
	x.checkHold() // now, as the pods that were left are about to run again
	x.cutPower()
	x.doomed.PowerOn()
	x.pass(x.plan.linger)
	complete()
}

func (x *termination) playDistant() {
	x.announce(x.retire, x.retire)
	if x.plan.needsDoomedNode() {
		x.eventually(noNoticeLost, x.unheard)
	} else {
		x.eventually(noNoticeLost, x.noneMarked)
	}
	x.pass(x.plan.linger)
	x.calm()
	if x.plan.allMovable() && !x.plan.keepsEmptyLastNode() {
		x.eventually(noNoticeLost, x.undrained)
	}
	x.eventually(noWrongReplicas, x.outlivesWorkload)
	x.cancel()
}

// announce gives the doomed node its notice and then, if the neighbour is doomed too, that node.
func (x *termination) announce(first, second func(*lab.Node)) {
	first(x.doomed)
	if x.plan.neighbour == doomedToo {
		x.pass(x.plan.cascade)
		second(x.neighbour)
	}
}

func (x *termination) preempt(node *lab.Node) {
	// Google's host starts to shut down with the notice, unless that is longer than 30 s.
	x.note(node, x.plan.short, x.plan.cloud == "gcp")
	node.Machine.Preempt(x.plan.short)
}

func (x *termination) scaleIn(node *lab.Node) {
	x.note(node, x.plan.notice(), false)
	node.Machine.ScaleIn(x.plan.notice())
}

func (x *termination) maintain(node *lab.Node) { node.Machine.Maintain(x.note(node, plenty, false)) }

func (x *termination) retire(node *lab.Node) {
	x.account.retire(node.Machine, x.note(node, weeks, false))
}

func (x *termination) cancel() {
	for _, node := range x.leaving {
		node.Machine.Cancel()
	}
}

// rounding allows for clouds that write whole seconds.
const rounding = time.Second

// note remembers a notice that is about to be given, and returns its true deadline. The checks
// go by the earliest that Lastcall could take that deadline to be.
func (x *termination) note(node *lab.Node, notice time.Duration, stopping bool) (deadline time.Time) {
	now := time.Now()
	deadline = now.Add(notice)
	earliest := deadline.Add(-rounding)
	if x.plan.skew != 0 {
		// The Date header, from which Lastcall learns the skew, has whole seconds too.
		earliest = earliest.Add(-rounding)
	}
	x.notices = append(x.notices, lab.Notice{Node: node, Given: now, Deadline: earliest, Stopping: stopping})
	return deadline
}

// digest gives Lastcall the chance to do something wrong with all that it has been told.
func (x *termination) digest() {
	if x.plan.hasQueue() {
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
	for _, trait := range p.traits() {
		results.count("cluster: "+trait, 1)
	}
	for _, a := range p.apps {
		for _, trait := range append(a.traits(), a.kind) {
			results.count("app: "+trait, 1)
		}
	}
	for _, e := range p.faults {
		results.count("fault: "+e.name, 1)
	}
	for _, what := range namesOf(map[string]bool{
		"fault: skewed clock":                 p.skew != 0,
		"fault: the machine dies mid-drain":   p.diesAfter > 0,
		"seen: stories too slow to be timed":  x.lag() > quick,
		"seen: stories right to a second":     x.inexact == "",
		"seen: holds released":                x.doomed.Machine.Hold().Result == cloud.Continued,
		"seen: restores under others' cordon": p.returns() && !x.cordonedByOthers.IsZero(),
	}) {
		results.count(what, 1)
	}
	for _, e := range x.excused {
		results.count("excused: "+e.why, 1)
	}
	for _, a := range p.apps {
		if a.hasReplicas() && (x.hasExcuse(a) || x.movedByOthers(a) || x.shrankUnseen(a)) {
			results.count("excused: workloads whose harm may be too low", 1)
		}
	}
	for _, node := range x.leaving {
		results.count("seen: pods on the nodes with a notice", len(x.residents(node)))
	}
	for _, t := range x.Terminations() {
		results.count("seen: Terminations", 1)
		results.count("seen: Terminations with a gap", min(len(t.Status.Gaps), 1))
		results.count("seen: pod timelines", len(t.Status.Pods))
		results.count("seen: pods killed", t.Status.Harm.PodsKilled)
		results.count("seen: pods that died", t.Status.Harm.PodsDied)
		results.count("seen: seconds of outage", int(t.Status.Harm.OutageSeconds))
	}
	results.count("seen: writes of Terminations", len(x.API.Calls(lab.Match{Resource: "terminations"}).Writes()))
	results.count("seen: placeholders", len(x.API.Calls(lab.Match{Verb: "create", Resource: "pods"}).Succeeded()))
	results.count("seen: evictions that the guard refused", len(slices.DeleteFunc(x.attempts, func(a attempt) bool { return !a.waited })))
	results.count("seen: restarts", len(x.Processes())-len(x.daemons))
	results.count("seen: pods evicted", len(x.API.Calls(lab.Evictions).Succeeded()))
	results.count("seen: pods deleted at last call", len(x.deletions().Succeeded()))
	results.count("seen: pods moved by their operator", len(x.moved))
	results.count("seen: pods detached", len(x.patches("pods", detaches)))
	results.count("seen: pods given back", len(x.patches("pods", `"pod-template-hash":"`)))
}
