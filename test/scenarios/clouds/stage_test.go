// Package clouds_test plays the same stories on every cloud in both modes, and then
// those that only Google Cloud or Azure has.
package clouds_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/cloud/azure"
	"github.com/lastcall/lastcall/test/cloud/gcp"
	"github.com/lastcall/lastcall/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{}) }

// mocks has a line for each cloud, and every conformance story is played on each.
var mocks = map[string]func() cloud.Cloud{
	"aws":   func() cloud.Cloud { return aws.New() },
	"azure": func() cloud.Cloud { return azure.New() },
	"gcp":   func() cloud.Cloud { return gcp.New() },
}

// The modes.
const (
	agent = "agent"
	queue = "queue"
)

const (
	drainingTaint = "lastcall.io/draining"
	// plenty is a notice that outlasts any story, yet is within the lead time of maintenance.
	plenty = 10 * time.Minute
)

// stage is a doomed node with one pod, and a spare that has the pod's sibling.
// Once told to stop, the pod runs on until the story lets it exit.
type stage struct {
	*lab.World
	t             *testing.T
	mode          string
	doomed, spare *lab.Node
	letExit       func()
}

func newStage(t *testing.T, c cloud.Cloud, mode string, machines ...cloud.Machine) *stage {
	s := &stage{World: lab.New(t, c), t: t, mode: mode}
	if machines == nil {
		s.doomed, s.spare = s.Node("doomed"), s.Node("spare")
	} else {
		s.doomed, s.spare = s.nodeOn("doomed", machines[0]), s.nodeOn("spare", machines[1])
	}
	exit := make(chan struct{})
	s.letExit = sync.OnceFunc(func() { close(exit) })
	s.SetRuntime("lab.invalid/slow", lab.RuntimeFunc(func(ctx context.Context, pod *lab.Sandbox) error {
		if lab.Simulated(ctx, pod) == nil {
			select {
			case <-exit:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	}))
	s.Deployment(lab.App{Name: "web", On: lab.On(s.doomed, s.spare), Image: "lab.invalid/slow", Grace: 5 * time.Minute})
	s.Settle()
	return s
}

func (s *stage) nodeOn(name string, m cloud.Machine) *lab.Node {
	return s.AddNodes(lab.NodeSpec{Name: s.Namespace + "-" + name, Machine: m})[0]
}

// inBothModes plays a story twice, side by side.
func inBothModes(t *testing.T, story func(t *testing.T, mode string)) {
	t.Parallel()
	for _, mode := range []string{agent, queue} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			story(t, mode)
		})
	}
}

// everywhere plays a story on each cloud, in both modes.
func everywhere(t *testing.T, story func(*testing.T, *stage)) {
	t.Parallel()
	for name, mock := range mocks {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, mode string) { story(t, newStage(t, mock(), mode)) })
		})
	}
}

// command is the program of the stage's mode, for the doomed node.
func (s *stage) command(args ...string) lab.Command {
	if s.mode == agent {
		return s.AgentCommand(s.doomed, args...)
	}
	return s.QueueCommand(args...)
}

func (s *stage) handle(args ...string) *lab.Process { return s.Start(s.command(args...)).AwaitReady() }

// feed is what the program of the stage's mode listens to.
type feed interface {
	SetFault(cloud.Fault)
	Broken() int
}

func (s *stage) feed() feed {
	if s.mode == agent {
		return s.doomed.Machine.(feed)
	}
	return s.Cloud.(feed)
}

// suffer sets a fault, and waits until the program has met it.
func (s *stage) suffer(fault cloud.Fault) {
	s.t.Helper()
	before := s.feed().Broken()
	s.feed().SetFault(fault)
	s.Await("a request to meet the fault", func() bool { return s.feed().Broken() > before })
}

// digest gives the program the chance to do something wrong with what it has been told.
func (s *stage) digest() {
	s.t.Helper()
	if s.mode == queue {
		s.Await("the queue to be empty", func() bool { return s.Cloud.Backlog() == 0 })
	}
	s.Sleep(1500 * time.Millisecond)
}

func (s *stage) awaitEvent(n *lab.Node, reason string) {
	s.t.Helper()
	s.Await(n.Name+" to be "+reason, func() bool { return n.Events(reason) > 0 })
}

// awaitEviction returns the doomed node's pod, once it has been told to stop.
func (s *stage) awaitEviction() lab.PodScore {
	s.t.Helper()
	s.Await("an eviction", func() bool { return len(s.Score().Pods.On(s.doomed).Removed()) > 0 })
	return s.Score().Pods.On(s.doomed).Removed()[0]
}

// finishDrain lets the pod exit, and checks that it was evicted from a cordoned node with no outage.
func (s *stage) finishDrain() {
	s.t.Helper()
	s.letExit()
	s.awaitEvent(s.doomed, "Drained")
	s.doomed.AwaitEmpty()
	score := s.Score()
	if pod := score.Pods.On(s.doomed)[0]; !pod.Evicted || pod.Fate != lab.StoppedCleanly || score.Outage() > 0 || !s.doomed.Cordoned() {
		s.t.Errorf("want a clean eviction from a cordoned node, got:\n%s", score)
	}
}

// awaitRelease checks that the cloud was told to go on, and only after the node's pods had exited.
func (s *stage) awaitRelease(n *lab.Node) {
	s.t.Helper()
	s.Await("the hold on "+n.Name+" to end", func() bool { return n.Machine.Hold().Result != "" })
	hold := n.Machine.Hold()
	for _, pod := range s.Score().Pods.On(n) {
		if pod.Ended.IsZero() || pod.Ended.After(hold.Ended) {
			s.t.Errorf("the hold ended at %v, too soon for %s", hold.Ended, pod)
		}
	}
	if hold.Result != cloud.Continued {
		s.t.Errorf("the hold was %s", hold.Result)
	}
}

func (s *stage) wantHeld(n *lab.Node) {
	s.t.Helper()
	if hold := n.Machine.Hold(); hold.Result != "" {
		s.t.Fatalf("the hold on %s was %s", n.Name, hold.Result)
	}
}

func inService(n *lab.Node) bool { return !n.Cordoned() && !n.Tainted(drainingTaint) }

func (s *stage) awaitRestored() {
	s.t.Helper()
	s.Await("the node to be back in service", func() bool { return inService(s.doomed) })
}

func (s *stage) wantUntouched(n *lab.Node) {
	s.t.Helper()
	if removed := s.Score().Pods.On(n).Removed(); len(removed) > 0 || !inService(n) {
		s.t.Fatalf("%s was cordoned, or lost pods: %s", n.Name, removed)
	}
}
