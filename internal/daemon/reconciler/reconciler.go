// Package reconciler brings each node to the state that its notices call for.
//
// Notices come in through ApplyReport and ApplyEvent, and wait in an inbox. A pass over one node puts them into
// the node's record, steps the drain, answers holds, and says when to look again: see node.go.
// Passes are level-based, and all that they must not forget is in the record.
package reconciler

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/placeholder"
	"github.com/lastcall/lastcall/internal/clock"
	"github.com/lastcall/lastcall/internal/daemon/account"
	"github.com/lastcall/lastcall/internal/daemon/health"
	"github.com/lastcall/lastcall/internal/daemon/holds"
	"github.com/lastcall/lastcall/internal/daemon/notify"
	"github.com/lastcall/lastcall/internal/daemon/slots"
	"github.com/lastcall/lastcall/internal/daemon/tell"
	"github.com/lastcall/lastcall/internal/kube"
	"github.com/lastcall/lastcall/internal/kube/watch"
	"github.com/lastcall/lastcall/internal/policy"
	"github.com/lastcall/lastcall/internal/record"
	"github.com/lastcall/lastcall/providers"
)

// Config is what a Reconciler works with.
type Config struct {
	Client   rest.Interface
	Log      *slog.Logger
	Notifier *notify.Notifier
	Health   *health.Health
	Policy   policy.Policy
	Rules    drainer.Rules
	Slots    int
	DryRun   bool
	// Placeholders are made only by a controller.
	Placeholders placeholder.Options
	// Self is this process's pod. Its namespace holds the slots.
	Self types.NamespacedName
	// Release is the namespace and name of this installation, and Lease the name of its controller's Lease.
	Release, Lease string

	// Node is set in an agent, which looks after that node and answers the holds that its
	// metadata gave. A queue consumer has the nodes that Selector matches, and the queue's holds.
	// A controller with no queue has the nodes that its release's agents offer it, and no hold.
	Node         string
	Selector     labels.Selector
	Holder       providers.Holder
	Machines     Machines
	OutOfService bool
	// QueueID tells this queue's notices from those of another release's.
	QueueID string
	// Identity is a controller's name in its Lease, and Leads says whether it holds that for certain.
	Identity string
	Leads    func() bool
	Guard    GuardConfig
	// Doomed, if set, is called while Self's node is draining and Self has a peer elsewhere.
	Doomed func()
}

// Reconciler looks after nodes until its context ends.
type Reconciler struct {
	Config
	ctx     context.Context
	started time.Time
	queue   workqueue.TypedDelayingInterface[string]
	nodes   *watch.Cache[*corev1.Node]
	workers sync.WaitGroup
	listed  chan struct{}
	drainer *drainer.Drainer
	holds   *holds.Keeper
	slots   *slots.Slots

	accounts *account.Book
	// takenUp counts the drains that this process has begun.
	takenUp atomic.Int64
	teller  *tell.Teller

	policies   *policies
	inbox      *inbox
	questions  *questions
	givingBack *givingBack

	mu sync.Mutex
	// memory has the nodes that have a notice, or work left over from one.
	memory map[string]*node
}

// Start returns a running Reconciler.
func Start(ctx context.Context, c Config) *Reconciler {
	r := &Reconciler{
		Config: c, ctx: ctx, started: clock.Now(), listed: make(chan struct{}),
		queue: workqueue.NewTypedDelayingQueue[string](),
		inbox: newInbox(), questions: &questions{byNode: map[string][]question{}}, memory: map[string]*node{},
		givingBack: &givingBack{ctx: ctx, client: c.Client, log: c.Log, running: map[string]context.CancelFunc{}, owed: map[string]bool{}},
	}
	complain := rate.Sometimes{Interval: 30 * time.Second}
	failed := func(err error) {
		complain.Do(func() { c.Log.Warn("cannot read the cluster; still trying", "error", err) })
	}
	r.drainer = drainer.New(ctx, c.Client, drainer.Options{
		Rules: c.Rules, Node: c.Node, CallerWatchesNodes: c.Node == "", DryRun: c.DryRun, Observe: c.Notifier.Pod, Failed: failed,
		Placeholders: c.Placeholders,
	})
	r.startTelling()
	r.holds = holds.New(ctx, c.Holder, c.Log, r.queue.Add)
	r.slots = slots.New(ctx, c.Client, c.Self.Namespace, c.Log, r.queue.Add)

	r.watchPolicies()
	listed := sync.OnceFunc(func() { go r.awaitPolicies() })
	spec := watch.Spec[*corev1.Node]{
		Client: c.Client, Resource: kube.Nodes, Fresh: true, Trim: trim, Changed: r.nodeChanged,
		Listed: func(err error) {
			if err != nil {
				failed(err)
				return
			}
			listed()
		},
	}
	// Enough to cordon a large reclaim's nodes side by side.
	workers := 64
	if c.Node != "" {
		spec.Fields, workers = "metadata.name="+c.Node, 1
		c.Notifier.LeaveChatToController(r.controllerLeads)
	}
	r.startAccounts()
	r.nodes = watch.Start(ctx, spec)
	for range workers {
		r.workers.Go(r.work)
	}
	go r.sweep()
	go r.sweepAccounts()
	context.AfterFunc(ctx, r.queue.ShutDown)
	return r
}

// Listed is closed once the nodes and the DrainPolicies are known.
func (r *Reconciler) Listed() <-chan struct{} { return r.listed }

// AwaitStop returns once the context has ended, and the passes under way have announced what they wrote.
func (r *Reconciler) AwaitStop() { r.workers.Wait() }

func (r *Reconciler) work() {
	select {
	case <-r.listed:
	case <-r.ctx.Done():
	}
	for {
		name, shutdown := r.queue.Get()
		if shutdown || r.ctx.Err() != nil {
			return
		}
		done := r.Health.Expect("the work on node "+name, 5*time.Minute)
		r.pass(name)
		done()
		r.queue.Done(name)
	}
}

// pass is one look at one node.
func (r *Reconciler) pass(name string) {
	if r.awaitsCloudTime(r.nodes.Get("", name)) {
		r.queue.AddAfter(name, syncPoll/2)
		return
	}
	r.nodes.SetIdle(false)
	news, object := r.inbox.beginPass(name), r.nodes.Get("", name)
	news.asked = r.questions.take(name)
	ours := object != nil && (r.isOffered(object) || r.isGuardedHere(object, news.asked))
	n := r.recall(name, object, ours)
	if n == nil {
		r.letGo(name, news)
		return
	}
	n.writer.Observe(object)
	for _, q := range news.asked {
		n.writer.Observe(q.node)
	}
	n.wake, n.policy = time.Time{}, r.Policy.For(n.object(), r.policies.all())
	n.relayStored()
	if !ours {
		n.endDrain(state{})
		n.forget()
		r.letGo(name, news)
		return
	}
	if !r.selected(object) {
		done := n.disown()
		if done {
			n.forget()
			r.letGo(name, news)
			return
		}
		allow(news.asked)
		r.inbox.endPass(name, false)
		r.queue.AddAfter(name, time.Second)
		return
	}

	busy, needed := n.reconcile(news)
	r.inbox.endPass(name, busy)
	if !n.wake.IsZero() {
		r.queue.AddAfter(name, clock.Until(n.wake))
	}
	// The leader is one process, and its next notice may be for any node, so it is never idle.
	r.nodes.SetIdle(r.Node != "" && !needed)
	if watchIsCurrent := n.object() == object; !needed && watchIsCurrent {
		n.forget()
	}
}

// recall returns what is remembered of a Node, which is new for one that was not being followed.
// It is nil for a Node that is gone, or that was never this Reconciler's.
func (r *Reconciler) recall(name string, object *corev1.Node, ours bool) *node {
	n := r.remembered(name)
	if n != nil && (object == nil || object.UID != n.uid) {
		// Nothing is left to drain, so the machine need not wait.
		r.holds.ReleaseAll(name)
		n.forget()
		n = nil
	}
	if n != nil || !ours || !r.selected(object) {
		return n
	}
	n = &node{r: r, name: name, uid: object.UID, writer: record.NewWriter(r.Client, object, r.DryRun)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.memory[name] = n
	return n
}

func (r *Reconciler) remembered(name string) *node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.memory[name]
}

// letGo ends the pass of a node that is gone, or not this Reconciler's.
func (r *Reconciler) letGo(name string, news news) {
	allow(news.asked)
	r.givingBack.setOwed(name, false)
	r.inbox.ackEvents(name, news, false)
	r.inbox.endPass(name, false)
	r.nodes.SetIdle(r.Node != "")
}

func (r *Reconciler) nodeChanged(old, now *corev1.Node) {
	if r.Node == "" {
		r.drainer.NodeChanged(old, now)
	}
	if r.Node == "" && now == nil {
		r.accounts.NodeDeleted(old)
	}
	// Only an agent takes a Node's word for this. In a controller it would move the deadlines of other nodes.
	if r.Node != "" && now != nil {
		clock.AssumeSkew(record.DrainerOf(now).Skew)
	}
	for _, other := range r.Machines.NodeChanged(old, now) {
		r.queue.Add(other)
	}
	r.countPause(policy.IsPaused(old), policy.IsPaused(now))
	if old == nil {
		r.resumeTelling(now)
	}
	node := cmp.Or(now, old)
	if _, recorded := node.Annotations[record.Annotation]; recorded || node.Name == r.Node || r.remembered(node.Name) != nil {
		r.queue.Add(node.Name)
	}
}

func (r *Reconciler) selected(node *corev1.Node) bool {
	return r.Selector == nil || r.Selector.Matches(labels.Set(node.Labels))
}

// isOffered keeps a controller with no queue to its own agents' nodes, as another release has other settings.
func (r *Reconciler) isOffered(node *corev1.Node) bool {
	return r.Node != "" || r.QueueID != "" || record.DrainerOf(node).Release == r.Release
}

// trim keeps a Node small, as the controller holds them all.
func trim(node *corev1.Node) {
	node.Status = corev1.NodeStatus{
		Allocatable: node.Status.Allocatable,
		NodeInfo:    corev1.NodeSystemInfo{BootID: node.Status.NodeInfo.BootID},
		Conditions: slices.Clone(slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type != corev1.NodeReady && c.Type != record.Condition && !slices.Contains(cluster.DrainConditions, c.Type)
		})),
	}
}
