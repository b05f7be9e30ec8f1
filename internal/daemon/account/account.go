package account

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lastcall/lastcall/api/v1alpha1"
	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/internal/record"
)

const (
	// lateRequests is how long after its end a drain's last evictions can still take effect.
	lateRequests = 2 * time.Second
	// maxFollowed bounds the memory for a node to which pods keep coming back.
	maxFollowed = 2000
)

// account is one Termination in the making.
type account struct {
	name    string
	spec    v1alpha1.TerminationSpec
	started time.Time
	// opened is when this process took it up.
	opened time.Time
	drain  Drain
	phases []v1alpha1.Phase
	gaps   []v1alpha1.Period
	// ended is when the node went back into service, and left says that this process has stopped draining it.
	ended   time.Time
	left    bool
	machine machine
	recall  recall
	closed  time.Time

	pods      map[types.UID]*pod
	workloads map[cluster.Workload]*workload
	// sizes has each workload as it was first read.
	sizes map[cluster.Workload]spec
	// agreed says that the drain's start is written on the Node, so that any other drainer uses the same name.
	agreed bool
	// drafted says that the drain began before that was so.
	drafted bool
	// unnamedFor is how long it has waited for that, and looked when it was last looked at.
	unnamedFor time.Duration
	looked     time.Time
	// reconnected says that the API server has answered since the wait ran out, and rivalled that it had another's Termination.
	reconnected, rivalled bool
	// listed says that the node's pods are known.
	listed       bool
	stopWatching func()

	// stored is the Termination as the API server is thought to have it, and unread says that it is another drainer's and has
	// yet to be taken in. inherited is what was last taken in.
	stored     *v1alpha1.Termination
	unread     bool
	inherited  inheritance
	pace       pace
	unanswered attempts

	// changed says that it needs a look, and wake when it does anyway.
	changed bool
	wake    time.Time
}

// nameOf is the same in each process that drains a node, and differs for the node's next drain.
func nameOf(node *corev1.Node, started time.Time) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %d", node.UID, started.UnixMilli()))
	return fmt.Sprintf("%s-%x", strings.TrimRight(fmt.Sprintf("%.244s", node.Name), ".-"), digest[:4])
}

// accountFor returns a drain's account, which it opens if need be.
func (b *Book) accountFor(d Drain, at time.Time) *account {
	node, name := d.Node.Name, nameOf(d.Node, d.Record.Started)
	a := b.accounts[name]
	if a == nil {
		a = b.continued(d)
	}
	if last := b.current[node]; last != nil && last != a {
		b.end(last, at)
	}
	if a == nil {
		a = b.add(name, earlier(local(d.Record.Started), at), v1alpha1.TerminationSpec{Node: node, NodeUID: d.Node.UID, BootID: d.Node.Status.NodeInfo.BootID}, at)
		if at.Sub(a.started) > lateStart {
			a.gaps = []v1alpha1.Period{{Start: a.started, End: at}}
		}
		a.recall.wanted = b.mayHaveMissedPods(a)
	}
	// Nobody else works out the name of another tool's drain, and a change of name takes two writes that can be torn apart.
	if a.name != name && d.Notice.Kind != record.Eviction {
		b.rename(a, name)
	}
	b.backdate(a, local(d.Record.Started))
	a.left, a.ended, a.machine.lastLook = false, time.Time{}, notAsked
	b.current[node] = a
	return a
}

// backdate is for a process that took a drain up before it had read the cloud's clock, and so took it for a later one.
func (b *Book) backdate(a *account, started time.Time) {
	if a.started.Sub(started) > time.Second {
		a.started = started
		a.recall.wanted = a.recall.wanted || b.mayHaveMissedPods(a)
		a.touchWorkloads()
	}
}

// mayHaveMissedPods reports a drain in which pods may have come to their end before this process looked.
// A controller that is late because it is busy with a mass reclaim has no time to ask about each node.
func (b *Book) mayHaveMissedPods(a *account) bool {
	age := a.opened.Sub(a.started)
	late := age > time.Second && len(b.accounts) <= recallsAtOnce
	return (late || a.started.Before(b.began)) && age < followFor
}

// wasUnderWayAt allows for timestamps of whole seconds.
func (a *account) wasUnderWayAt(at time.Time) bool {
	return !at.Before(a.started.Add(-time.Second)) && (a.ended.IsZero() || at.Before(a.ended.Add(lateRequests)))
}

// continued is the account of what is the same drain, though it had another start. Of two processes that hear of
// a notice at once, one finds that the other's start is the one that counts. And another tool's drain
// goes on under a new leader, or as Lastcall's own once the notice that set the tool off has come.
func (b *Book) continued(d Drain) *account {
	if a := b.current[d.Node.Name]; a != nil && a.spec.NodeUID == d.Node.UID {
		unwritten := a.stored == nil && a.pace.last.IsZero()
		if a.isGuarded() || (d.Notice.Kind != record.Eviction && (unwritten || (!a.agreed && b.canRename(a)))) {
			return a
		}
	}
	for a := range b.onNode[d.Node.Name] {
		if a.spec.NodeUID == d.Node.UID && a.isGuarded() && a.closed.IsZero() && !a.hasReached(record.Restored) {
			return a
		}
	}
	return nil
}

// isGuarded reports the account of another tool's drain.
func (a *account) isGuarded() bool { return a.spec.Notice.Kind == string(record.Eviction) }

// lateStart is more than an agent waits for its controller. Someone else may have drained for that long.
const lateStart = 3 * time.Second

func (b *Book) add(name string, started time.Time, announced v1alpha1.TerminationSpec, at time.Time) *account {
	a := &account{
		name: name, spec: announced, started: started, opened: at, changed: true,
		pods: map[types.UID]*pod{}, workloads: map[cluster.Workload]*workload{}, sizes: map[cluster.Workload]spec{},
		stopWatching: b.Drainer.KeepWatching(),
	}
	b.open.Store(true)
	b.accounts[name] = a
	b.onNode.Set(announced.Node, a, a, true)
	return a
}

func (b *Book) end(a *account, at time.Time) {
	if b.current[a.spec.Node] == a {
		delete(b.current, a.spec.Node)
	}
	a.ended, a.changed = at, true
	// Nobody hears the answer to an eviction that is still under way, and its operator may yet move the pod.
	for _, step := range a.drain.Plan.Steps {
		if p := a.pods[step.Pod.UID]; p != nil && (step.Action == plan.Evict || step.Reason == plan.Asking) {
			p.refused, p.evicting = true, step.Action == plan.Evict || (step.Request.Action == plan.Evict && step.Request.Result == plan.Pending)
		}
	}
	if node := b.Node(a.spec.Node); !a.isGuarded() || (node != nil && !cluster.IsBeingDrained(node)) {
		a.reach(v1alpha1.Phase{Name: string(record.Restored), Time: at})
	}
}

func (b *Book) drop(a *account) {
	if b.accounts[a.name] != a {
		return
	}
	if a.machine.deleted && a.hasRival() {
		b.sweepSoon() // the rival was the node's agent
	}
	a.stopWatching()
	a.wake = time.Time{}
	delete(b.accounts, a.name)
	if b.current[a.spec.Node] == a {
		delete(b.current, a.spec.Node)
	}
	b.onNode.Set(a.spec.Node, a, a, false)
	for key, w := range a.workloads {
		delete(w.accounts, a)
		if len(w.accounts) == 0 {
			delete(b.workloads, key)
		}
	}
	for _, p := range a.pods {
		for _, s := range p.spans {
			if s.pod == p {
				s.outliveAccount()
			}
		}
	}
	b.open.Store(len(b.accounts) > 0)
}

// track takes the reconciler's news.
func (a *account) track(d Drain, at time.Time) {
	a.drain, a.changed = d, true
	if e := d.Notice; !e.Off || a.spec.Notice.Kind == "" {
		a.spec.Notice = v1alpha1.Notice{Kind: string(e.Kind), ID: shorten(e.ID), Detail: e.Detail, Time: stamp(e.Since()), Deadline: stamp(d.Terms.Deadline)}
		if e.Kind == record.Manual && !e.HasDeadline() {
			a.spec.Notice.Deadline = time.Time{}
		}
	}
	labels := d.Node.Labels
	a.spec.Machine = v1alpha1.Machine{
		Pool: cluster.PoolOf(labels), Zone: labels[corev1.LabelTopologyZone], Type: labels[corev1.LabelInstanceTypeStable],
		Instance: shorten(cmp.Or(d.Record.Instance, d.Node.Spec.ProviderID[strings.LastIndex(d.Node.Spec.ProviderID, "/")+1:])),
	}
	for _, e := range d.Record.Notices {
		a.spec.Machine.Pool = cmp.Or(a.spec.Machine.Pool, shorten(e.Group))
	}

	a.noteProgress(d, at)
}

func (a *account) noteProgress(d Drain, at time.Time) {
	if !a.agreed {
		written, err := record.Read(d.Node)
		a.agreed = a.isGuarded() || (err == nil && written.Started.Equal(d.Record.Started))
		a.drafted = a.drafted || !a.agreed
	}
	for _, step := range d.Plan.Steps {
		failed := step.Request.Action == plan.Evict && (step.Request.Result == plan.Denied || step.Request.Result == plan.Failed)
		if p := a.pods[step.Pod.UID]; p != nil && failed && !p.refused {
			p.refused = true
			a.touchWorkloads()
		}
	}

	if d.Record.Started.Sub(d.Notice.Seen) > time.Second {
		a.reach(v1alpha1.Phase{Name: string(record.Noticed), Time: d.Notice.Seen})
	}
	a.reach(v1alpha1.Phase{Name: string(record.Draining), Time: stamp(d.Record.Started)})
	for _, phase := range record.Draining.Passed(d.Record.Phase) {
		a.reach(v1alpha1.Phase{Name: string(phase), Time: at})
	}
	if d.Plan.Done && !a.isGuarded() {
		a.reach(v1alpha1.Phase{Name: string(record.Drained), Time: at})
	}
}

func (a *account) hasReached(phase record.Phase) bool {
	return slices.ContainsFunc(a.phases, func(p v1alpha1.Phase) bool { return p.Name == string(phase) })
}

// noteGuarded follows another tool's drain, whose plan has only the pods that the tool has asked for so far.
func (a *account) noteGuarded(at time.Time) {
	for _, step := range a.drain.Plan.Steps {
		if p := a.pods[step.Pod.UID]; p != nil {
			p.asked = true
		}
	}
	for _, p := range a.pods {
		if p.Fate == "" && p.removed.IsZero() {
			return
		}
	}
	if a.listed && !a.unread && a.ended.IsZero() && !a.machine.deleted {
		a.reach(v1alpha1.Phase{Name: string(record.Drained), Time: at})
	}
}

// reach notes a phase, at the earliest time that it is heard of.
func (a *account) reach(phase v1alpha1.Phase) {
	i := slices.IndexFunc(a.phases, func(p v1alpha1.Phase) bool { return p.Name == phase.Name })
	if i < 0 {
		a.phases = append(a.phases, phase)
	} else if phase.Time.Before(a.phases[i].Time) {
		a.phases[i] = phase
	}
}

func stamp(t time.Time) time.Time { return record.Stamp(t) }
