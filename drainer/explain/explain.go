// Package explain puts plans into words. No decision depends on these words, though
// `lastcall status` splits those of [Blocked] into lines.
package explain

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/drainer/plan"
	"github.com/lastcall/lastcall/drainer/room"
)

// plainReasons need no names or numbers.
var plainReasons = map[plan.Reason]string{
	plan.Free:               "nothing holds it",
	plan.Finished:           "it has finished",
	plan.ServesFromCordoned: "its workload still serves from a cordoned node",
	plan.HostStopping:       "the host is shutting down, so it cannot wait for a sibling",
	plan.Unwanted:           "its Deployment no longer wants it",
	plan.Stopping:           "it is stopping",
	plan.Asking:             "waiting for the API server",
	plan.Loading:            "reading the cluster",
	plan.DoNotDisrupt:       "it asks not to be disrupted, and the cloud can wait",
	plan.NodeNotReady:       "its grace period has passed, and its node is not Ready to confirm its end",
	plan.Orphaned:           "its StatefulSet was deleted without its pods, so nothing would recreate it until that is back",
	plan.LeavesBudget:       "another replica's machine goes sooner, and that pod needs the disruption budget first",
	plan.MayRecover:         "it has only just stopped being Ready, and the drain can wait for it to recover",
	plan.TakingTurns:        "pods move one at a time, and another replica is not available or goes first",
	plan.KeepsCapacity:      "its Deployment would have fewer available pods than a rollout leaves it",
	plan.AlwaysReplaced:     "it asks always to be replaced first",
	plan.KeepsWorking:       "it asks to keep working until its last call",
	plan.StopsLast:          "it asks to be stopped after the other pods",
	plan.NodesOwn:           "it belongs to the node, so kubelet stops it",
}

// Step says why a step's action was chosen.
func Step(s plan.Step) string {
	if s.PlaceholderRefused != "" && s.Reason != plan.Stopping {
		return reason(s) + "; its placeholder was refused: " + s.PlaceholderRefused
	}
	return reason(s)
}

func reason(s plan.Step) string {
	switch s.Reason {
	case plan.OnlyReplica:
		if !s.Obstacle.Exists() {
			return "it is the only replica, and can run on no other node"
		}
		return "it is the only replica, and cannot be replaced first: " + Obstacle(s.Obstacle)
	case plan.AtLastCall:
		return atLastCall(s)
	case plan.Retrying:
		return failure(s.Request)
	case plan.Budgeted:
		return heldByBudget(s) + notReplacedFirst(s)
	case plan.WouldBypass:
		return refusal(s) + " at last call"
	case plan.KeepsBudget:
		return refusal(s) + " at last call, and " + cluster.BypassBudgetAnnotation + " forbids a bypass"
	case plan.LastServing:
		return cluster.WorkloadOf(s.Pod).String() + " has no Ready pod on another node" + schedulerSays(s) + notReplacedFirst(s)
	case plan.Replacing:
		return replacing(s)
	case plan.NoRoom:
		return noRoom(s)
	case plan.GoesLast:
		return goesLast(s)
	case plan.MaySurvive:
		if s.Retry == nil {
			return "nothing would recreate it, and the machine comes back"
		}
		return refusal(s) + ", and the machine comes back"
	case plan.KeepsReturning:
		if s.Action == plan.Wait {
			return "the node is not cordoned yet, so it would only come back"
		}
		return "its replacements keep landing on this node despite the cordon"
	}
	return cmp.Or(plainReasons[s.Reason], string(s.Reason))
}

// Budget names the disruption budgets that hold a pod or that its deletion breaks, if any.
func Budget(s plan.Step) string {
	if !s.OverBudget || s.Action == plan.Evict {
		return ""
	}
	if len(s.Budgets) == 0 {
		return "(not readable)"
	}
	names := make([]string, len(s.Budgets))
	for i, budget := range s.Budgets {
		names[i] = budget.Name
	}
	return strings.Join(names, ", ")
}

func atLastCall(s plan.Step) string {
	switch {
	case s.Action == plan.Evict:
		return "the deadline is near" + schedulerSays(s)
	case s.OverBudget && s.Request.Result != plan.Blocked:
		return refusal(s) + " at last call, and disruption budget " + Budget(s) + " allows none"
	}
	return refusal(s) + " at last call"
}

// refusal says why the latest eviction has not stopped the pod.
func refusal(s plan.Step) string {
	switch s.Request.Result {
	case plan.Pending, plan.TimedOut:
		return "its eviction got no answer"
	case plan.Accepted:
		return "its eviction was accepted, but it was not stopped"
	case plan.Blocked:
		return "disruption budget " + Budget(s) + " still holds it"
	}
	return failure(s.Request)
}

func failure(r plan.Request) string {
	return "the request to " + string(r.Action) + " it failed: " + r.Error
}

func heldByBudget(s plan.Step) string {
	if len(s.Budgets) > 1 {
		return "Kubernetes evicts no pod that has several disruption budgets: " + Budget(s)
	}
	return "disruption budget " + Budget(s) + " allows no eviction"
}

func notReplacedFirst(s plan.Step) string {
	if !s.Obstacle.Exists() {
		return ""
	}
	return ", and it cannot be replaced first: " + Obstacle(s.Obstacle)
}

// aboutPreemption is where the scheduler goes on to say why preempting other pods would not help. That
// doubles its message, and would push other workloads out of a text of limited size.
var aboutPreemption = regexp.MustCompile(` (no new claims to deallocate, )?preemption: .*`)

func schedulerSays(s plan.Step) string {
	if s.Unscheduled == nil {
		return ""
	}
	message := cluster.Condition(s.Unscheduled, corev1.PodScheduled).Message
	return "; there is no room for " + s.Unscheduled.Name + ": " + aboutPreemption.ReplaceAllString(message, "")
}

func replacing(s plan.Step) string {
	switch {
	case s.Action == plan.Replace:
		return "there is time to lose no capacity"
	case s.Action == plan.Keep && s.Obstacle.Exists():
		return Obstacle(s.Obstacle)
	}
	return "its replacement is not Ready yet" + schedulerSays(s)
}

var problems = map[room.Problem]string{
	room.NodesFull:   "it has nowhere to go: no node that is staying has room for its requests",
	room.NoNodeSuits: "it has nowhere to go: no node that is staying meets its scheduling constraints",
	room.CannotTell:  "it claims devices, and Lastcall cannot tell whether another node has them",
	room.MustPreempt: "it has nowhere to go: there is room only in place of pods of a lower priority",
	room.Pinned:      "it has nowhere to go: its scheduling constraints or its volumes tie it to this node",
	room.Superseded:  "its replacement is about to be placed",
	room.Contested:   "there is not room for all of the pods that must move",
}

// Problem says why a pod fits on no other node.
func Problem(p room.Problem) string { return cmp.Or(problems[p], "it has nowhere to go") }

func noRoom(s plan.Step) string {
	switch {
	case s.Obstacle.Exists():
		return Obstacle(s.Obstacle)
	case s.Action == plan.Replace:
		return Problem(s.Room) + ", so its replacement asks for a machine"
	case s.MachineAsked:
		return Problem(s.Room) + ", so it waits for a machine" + schedulerSays(s)
	}
	return Problem(s.Room) + schedulerSays(s)
}

func goesLast(s plan.Step) string {
	switch {
	case s.Action == plan.Leave:
		return "it runs this drain"
	case cluster.ProvidesStorage(s.Pod):
		return "it serves volumes, so it outlives the pods that use them"
	}
	return "it is critical and has no sibling elsewhere, so it outlives the ordinary pods"
}

var plainObstacles = map[plan.ObstacleKind]string{
	plan.NotADeployment:      "it is not a Deployment's pod",
	plan.DeploymentGone:      "its Deployment is gone",
	plan.DeploymentGoingAway: "its Deployment is going away",
	plan.DeploymentPaused:    "its Deployment is paused",
	plan.PodOptsOut:          "the pod opts out with " + cluster.OptOut,
	plan.NamespaceOptsOut:    "its namespace opts out with " + cluster.OptOut,
	plan.RecreateStrategy:    "its Deployment's strategy is Recreate",
	plan.NoSurge:             "its Deployment has maxSurge: 0",
	plan.TurnedOff:           "replacing first is turned off",
	plan.PodNotReady:         "it is not Ready",
	plan.OtherDrainer:        "another tool is draining the node",
	plan.ClusterUnread:       "the cluster could not be read in full",
	plan.DetachDenied:        "the API server refused to detach it",
	plan.NotAdopted:          "its ReplicaSet has yet to adopt it",
	plan.NotCordoned:         "the node is not cordoned yet",
}

// Obstacle says why a pod cannot be replaced first. It is empty for no obstacle.
func Obstacle(o plan.Obstacle) string {
	switch o.Kind {
	case plan.ExclusiveVolume:
		return "volume " + o.Name + " cannot be used from two nodes"
	case plan.SelectedByHash:
		return o.Name + " selects it by " + o.Label
	case plan.ReplacementRefused:
		return "its replacement could not be created: " + o.Name
	}
	return plainObstacles[o.Kind]
}

// Awaited says what a drain waits for. It is empty for nothing.
func Awaited(p plan.Plan) string {
	switch p.Awaits {
	case plan.AwaitsPodList:
		return "the list of its pods"
	case plan.AwaitsPods:
		if len(p.Leftovers) == 1 {
			return "1 pod"
		}
		return fmt.Sprintf("%d pods", len(p.Leftovers))
	case plan.AwaitsLists:
		return "the lists of volumes and Services"
	case plan.AwaitsVolume:
		return "volume " + p.Volume + " to detach"
	case plan.AwaitsLoadBalancers:
		return "load balancers to stop sending traffic"
	case plan.AwaitsReleaseDelay:
		return "the release delay to pass"
	}
	return ""
}

// blockersNamed bounds a report, which goes into an Event and onto the Node.
const blockersNamed = 3

// Blocked names the workloads that block a drain, and says why. It is empty if none does.
func Blocked(p plan.Plan) string {
	var causes []string
	for _, s := range p.Blocked[:min(len(p.Blocked), blockersNamed)] {
		name := cmp.Or(cluster.WorkloadOf(s.Pod).String(), "Pod/"+s.Pod.Name)
		causes = append(causes, s.Pod.Namespace+"/"+name+": "+Step(s))
	}
	if more := len(p.Blocked) - blockersNamed; more > 0 {
		causes = append(causes, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(causes, "; ")
}
