package drain_test

import (
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
)

func TestDryRunWritesNothing(t *testing.T) {
	w, doomed, spare := story(t)
	guard(w, 6*time.Second, doomed, spare)
	w.Deployment(lab.App{Name: "web", On: lab.On(doomed)})
	w.Pod(lab.App{Name: "bare", On: lab.On(doomed)})
	w.Settle()
	agent := w.Agent(doomed, "--dry-run")

	doomed.Preempt(15 * time.Second)
	agent.AwaitLog("bare")
	w.Await("the power cut", doomed.Off)

	if writes := agent.Calls().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%v", writes)
	}
	if lost := w.Score().Lost(); len(lost) != 3 {
		t.Errorf("want all three pods to die with the machine, got:\n%v", lost)
	}
}

func TestIdleAgentDoesNotPollTheAPI(t *testing.T) {
	w, doomed := simple(t)
	agent := w.Agent(doomed)

	w.Await("ten seconds of metadata polls", func() bool { return machine(doomed).Requests(aws.SpotPath) >= 40 })

	seen := map[lab.Match]bool{}
	for _, c := range agent.Calls().Succeeded() {
		read := lab.Match{Verb: c.Verb, Resource: c.Resource, Name: c.Name}
		if seen[read] && c.Verb != "create" { // each permission is checked by a create
			t.Errorf("asked again: %v", c)
		}
		seen[read] = true
	}
	if len(seen) == 0 || doomed.Cordoned() {
		t.Errorf("made %d kinds of call, and left %+v", len(seen), doomed.Object().Spec)
	}
}
