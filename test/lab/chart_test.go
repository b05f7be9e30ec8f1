package lab_test

import (
	"strings"
	"testing"

	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
)

func TestStoriesRunUnderTheChartsPolicies(t *testing.T) {
	t.Parallel()
	w := lab.New(t, aws.New())
	home, away := w.Node("home"), w.Node("away")
	kubectl := func(as lab.Command, args ...string) string {
		p := w.Start(lab.Command{Path: w.Lab.Tool("kubectl"), Args: args, Token: as.Token})
		p.AwaitExit()
		return p.Log()
	}
	agent, queue := w.AgentCommand(home), w.QueueCommand()

	w.Await("an agent to be refused on another node", func() bool {
		return strings.Contains(kubectl(agent, "cordon", away.Name, "--dry-run=server"), "only on its own node")
	})
	if said := kubectl(queue, "label", "node", away.Name, "pool=secure"); !strings.Contains(said, "metadata.labels") {
		t.Errorf("the queue consumer labelled a node: %s", said)
	}
	if said := kubectl(agent, "cordon", home.Name) + kubectl(queue, "cordon", away.Name); !home.Cordoned() || !away.Cordoned() {
		t.Errorf("a cordon was refused: %s", said)
	}
}
