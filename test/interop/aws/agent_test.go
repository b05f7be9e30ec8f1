//go:build interop

package aws_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{}) }

func TestTheAgentDrainsOnASpotNoticeFromAmazonsMetadataMock(t *testing.T) {
	w := lab.New(t, nil)
	doomed := w.Node("doomed", func(n *corev1.Node) { n.Spec.ProviderID = "aws:///us-east-1a/" + mockInstance })
	spare := w.Node("spare")
	w.Deployment(lab.App{Name: "web", On: lab.On(doomed, spare), Stop: time.Second, Grace: 10 * time.Minute})
	w.Settle()

	// As it comes, the mock says that the instance is on-demand, and yet reclaims it.
	w.Agent(doomed, "--metadata-url="+metadataMock(t, "spot", "--mock-delay-sec=2"))
	doomed.AwaitEmpty()

	pod := w.Score().Pods.On(doomed)[0]
	if !doomed.Cordoned() || !pod.Evicted || pod.Fate != lab.StoppedCleanly || pod.Grace > 2*time.Minute {
		t.Errorf("want it evicted with a grace that fits the notice; got %s", pod)
	}
}
