package notify_test

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/lab"
)

// stop ends programs in the way that flushes their notifications, so that none is still to come.
func stop(programs ...*lab.Process) {
	for _, p := range programs {
		p.Signal(syscall.SIGTERM)
	}
	for _, p := range programs {
		p.AwaitExit()
	}
}

func TestAMaintenanceIsToldOnceInEachPhase(t *testing.T) {
	w, doomed := scene(t)
	pod, hook := doomed.Pods()[0], receive(t, nil)
	agent := w.Agent(doomed, hook.flag)

	doomed.Machine.Maintain(time.Now().Add(48 * time.Hour))
	hook.await(w, "noticed")
	awaitCondition(w, doomed, "Noticed")
	stop(agent)
	agent = agent.Restart().AwaitReady()

	at := time.Now().Add(10 * time.Minute).Truncate(time.Second)
	doomed.Machine.Maintain(at)
	hook.await(w, "drained")
	if c := awaitCondition(w, doomed, "Drained"); c.Status != "True" || !strings.Contains(c.Message, at.UTC().Format(time.RFC3339)) {
		t.Errorf("the condition lacks the deadline %s: %+v", at, c)
	}
	doomed.Machine.Cancel()
	hook.await(w, "restored")
	awaitCondition(w, doomed, "")
	stop(agent)

	if got := hook.phases(); !slices.Equal(got, []string{"noticed", "draining", "drained", "restored"}) {
		t.Fatalf("webhooks: %v", got)
	}
	m := hook.heard()[2]
	if m.Node != doomed.Name || m.ProviderID != doomed.Machine.ProviderID() || m.Kind != "maintenance" || !m.Deadline.Equal(at) ||
		m.Labels[lab.WorldLabel] != w.Namespace || !slices.Equal(m.Pods, []string{pod.Namespace + "/" + pod.Name}) {
		t.Errorf("the message for drained: %+v", m)
	}
	for _, reason := range []string{"Noticed", "Draining", "Drained", "Restored"} {
		if count := doomed.Events(reason); count != 1 {
			t.Errorf("%d Events for %s", count, reason)
		}
	}
}

func TestAgentAndQueueTogetherTellARepeatedScaleInOnce(t *testing.T) {
	w, doomed := scene(t)
	hook := receive(t, nil)
	w.Cloud.SetDelivery(cloud.Delivery{Copies: 2})
	agent, queue := w.Agent(doomed, hook.flag), w.Queue(hook.flag)

	doomed.Machine.ScaleIn(5 * time.Minute)
	hook.await(w, "released")
	doomed.Machine.Repeat()
	w.Await("an empty queue", func() bool { return w.Cloud.Backlog() == 0 })
	stop(agent, queue)

	// Two processes' messages have no order between them.
	if got := slices.Sorted(slices.Values(hook.phases())); !slices.Equal(got, []string{"drained", "draining", "released"}) {
		t.Errorf("webhooks: %v", got)
	}
}

func TestAHangingWebhookDelaysNoDrain(t *testing.T) {
	w, doomed := scene(t)
	answer := make(chan struct{})
	hook := receive(t, func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-answer:
		case <-r.Context().Done():
		}
	})
	agent := w.Agent(doomed, hook.flag)

	doomed.Machine.ScaleIn(5 * time.Minute)
	hook.await(w, "draining")
	w.Await("the hook's completion", func() bool { return doomed.Machine.Hold().Result == cloud.Continued })
	if ended := agent.Metric("lastcall_webhooks_total"); ended != 0 || !doomed.Empty() {
		t.Errorf("the drain should be done while the first message hangs; %v have ended", ended)
	}

	close(answer)
	awaitMetric(w, agent, 3, "lastcall_webhooks_total", `result="sent"`)
}

func TestARefusedWebhookIsCountedAndItsSecretsAreNowhere(t *testing.T) {
	w, doomed := scene(t)
	hook := receive(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+secret {
			t.Errorf("headers: %v", r.Header)
		}
		http.Error(w, "no "+r.URL.Path+" for "+r.Header.Get("Authorization"), http.StatusNotFound)
	})
	_, url, _ := strings.Cut(hook.flag, "=")
	command := w.AgentCommand(doomed, "--log-level=debug")
	command.Env = append(command.Env, "LASTCALL_WEBHOOK_URL="+url+"\n", "LASTCALL_WEBHOOK_HEADERS=Authorization: Bearer "+secret+"\n")
	agent := w.Start(command).AwaitReady()

	doomed.Preempt(2 * time.Minute)
	awaitMetric(w, agent, 2, "lastcall_webhooks_total", `result="failed"`)
	agent.AwaitLog("404 Not Found")

	mistyped := w.Start(w.AgentCommand(doomed, "--webhook-url=htps://receiver.invalid/"+secret))
	if code := mistyped.AwaitExit(); code != 1 || !strings.Contains(mistyped.Log(), "--webhook-url") {
		t.Errorf("a mistyped URL gave exit code %d", code)
	}
	_, metrics := agent.Get("/metrics")
	seen := agent.Log() + mistyped.Log() + metrics
	for _, call := range agent.Calls() {
		seen += string(call.Body)
	}
	if strings.Contains(seen, secret) {
		t.Errorf("the secret is in a log, a metric or a request to Kubernetes:\n%s", seen)
	}
}

func TestADryRunSendsWebhooksThatSaySoAndWritesNothing(t *testing.T) {
	w, doomed := scene(t)
	hook := receive(t, nil)
	agent := w.Agent(doomed, hook.flag, "--dry-run")

	doomed.Preempt(2 * time.Minute)
	hook.await(w, "draining")
	if m, writes := hook.heard()[0], agent.Calls().Writes(); !m.DryRun || len(writes) > 0 {
		t.Errorf("message %+v, writes %v", m, writes)
	}
}
