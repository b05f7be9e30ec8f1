package reconciler

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/internal/clock"
	"github.com/lastcall/lastcall/internal/daemon/metrics"
	"github.com/lastcall/lastcall/internal/record"
)

// A node has one drainer at a time. That is its release's controller whenever one can work, and
// otherwise its agent. The other process follows: it keeps the record and its own holds, and steps no drain.

// syncPoll is how often a controller that cannot take a drain up yet looks again.
const syncPoll = 200 * time.Millisecond

// self is what this process writes in order to take a drain up.
func (r *Reconciler) self() record.Drainer {
	if r.Node != "" {
		return record.Drainer{Release: r.Release, Role: record.Agent}
	}
	return record.Drainer{Release: r.Release, Role: record.Controller, Name: r.Identity}
}

// chooseDrainer works out what the node's annotation should say, and whether this process drains.
func (n *node) chooseDrainer(s *state) {
	r, written := n.r, record.DrainerOf(n.object())
	inDrain := s.record.Phase.InDrain()
	switch {
	case r.DryRun:
		s.drainer, s.drains = written, inDrain
	case len(s.record.Notices) == 0:
		s.drainer = record.Drainer{}
	case written.Release != "" && written.Release != r.Release:
		// Another release's controller may be out of sight, so a notice of our own is not left to it.
		s.drainer, s.drains = written, inDrain && r.hasOwnDrain(s.record)
	case !inDrain && r.QueueID == "":
		s.drainer = record.Drainer{Release: r.Release}
	case !inDrain && written.Role != "":
		s.drainer = record.Drainer{} // the node may have no agent, and one that it has will offer it again
	case !inDrain:
		s.drainer = written
	case written.Is(r.self()) && r.Node == "" && written.Skew != 0 && !clock.HeardCloud():
		// It took the drain up before the agent could say that only the agent knows the cloud's time.
		s.drainer = record.Drainer{Release: r.Release, Skew: written.Skew}
	case written.Is(r.self()):
		s.drainer, s.drains = written, true
	case n.takesUp(*s, written):
		s.drainer, s.drains = r.self(), true
	case r.Node != "":
		s.drainer = written
		s.drainer.Release = r.Release
	default:
		s.drainer = written
	}
	if r.Node != "" && s.drainer.Release == r.Release {
		s.drainer.Skew = skewToWrite(written.Skew)
	}
	if s.drains || !inDrain {
		n.stopWatchingController()
	}
}

// takesUp reports whether this process should become the drainer now, in place of the one that is written.
func (n *node) takesUp(s state, written record.Drainer) bool {
	r := n.r
	if r.Node != "" {
		// An offer that cannot be written reaches no controller. And once the agent has begun, it goes on until it is relieved.
		alone := written.Role != record.Controller && (n.writer.HasFailed() || n.drain.expected || skewToWrite(0) != 0)
		return alone || n.controllerIsAway(s, written)
	}
	if written.Skew != 0 && !clock.HeardCloud() {
		return false
	}
	// A controller that is still reading the cluster would be slower than the agent. And one that may
	// have lost its Lease must not take a drain from its successor, or from an agent that has stepped in.
	hasAgent := written.Release != "" && written.Role != record.Controller
	takes := (!hasAgent || r.drainer.Synced()) && (written.Role == "" || r.Leads())
	if !takes {
		n.wakeAt(s.now.Add(syncPoll))
	}
	return takes
}

// skewToWrite keeps what is written unless it is wrong by more than the two Date headers could explain, as they have whole seconds.
func skewToWrite(written time.Duration) time.Duration {
	const noticeable = 2500 * time.Millisecond
	switch skew := clock.Skew(); {
	case (skew - written).Abs() <= noticeable:
		return written
	case skew.Abs() <= noticeable:
		return 0
	default:
		return skew.Round(time.Millisecond)
	}
}

// cloudTimeWithin is time for a new leader's first poll of its queue, whose answer tells the cloud's time.
const cloudTimeWithin = 3 * time.Second

// awaitsCloudTime keeps a new leader from reading a deadline by the API server's clock, if no earlier leader has left it the cloud's.
func (r *Reconciler) awaitsCloudTime(node *corev1.Node) bool {
	if r.QueueID == "" || node == nil || clock.KnowsSkew() || clock.Since(r.started) > cloudTimeWithin {
		return false
	}
	return node.Annotations[cluster.DeadlineAnnotation] != ""
}

// awaitSync returns when a controller has read the cluster, or has stopped.
func (r *Reconciler) awaitSync() {
	err := wait.PollUntilContextCancel(r.ctx, syncPoll/4, true, func(context.Context) (bool, error) { return r.drainer.Synced(), nil })
	if err == nil {
		r.Log.Info("ready to take drains up")
	}
}

func (r *Reconciler) hasOwnDrain(rec record.Record) bool {
	return slices.ContainsFunc(rec.Notices, func(e record.Entry) bool { return e.Due && r.isFromOwnSource(e) })
}

// follow leaves a drain to its drainer, and returns that one's word on it.
func (n *node) follow(s state) record.DrainResult {
	n.r.givingBack.stop(n.name)
	if n.drain.expected {
		n.r.Log.Info("handing the drain over", "node", n.name, "to", s.drainer.Role)
		n.r.accounts.Leave(n.name)
		n.r.drainer.Forget(n.name)
	}
	n.drain = drainState{followed: true}
	// The drainer holds the slot in the node's name.
	n.slot = slotState{}
	n.writer.ForgetConditions()
	return s.drainer.Result
}

// noteFallback counts an agent's drain that its controller should have run.
func (n *node) noteFallback(s state) {
	if s.decision.Notice.Kind != record.Drill { // a drill pages nobody
		metrics.Fallbacks.Inc()
	}
	n.r.Log.Warn("draining this node without the controller, as "+n.drain.fallback, "node", n.name)
}

func resultOf(made plan.Plan) record.DrainResult {
	switch {
	case !made.Done:
		return ""
	case len(made.Leftovers) > 0:
		return record.Incomplete
	}
	return record.Complete
}

// resultForOthers is held back while the controller's own pod is still to go, or the machine would be
// taken from under it. The node's agent sees the rest of the drain through.
func (r *Reconciler) resultForOthers(made plan.Plan) record.DrainResult {
	if slices.ContainsFunc(made.Steps, func(step plan.Step) bool { return step.Reason == plan.GoesLast && cluster.NameOf(step.Pod) == r.Self }) {
		return ""
	}
	return resultOf(made)
}

// isAwaited reports a hold that another process keeps, and answers when it reads the drain's result.
func (r *Reconciler) isAwaited(rec record.Record) bool {
	return slices.ContainsFunc(rec.Notices, func(e record.Entry) bool {
		return e.Hold != nil && e.Released.IsZero() && !r.isFromOwnSource(e)
	})
}
