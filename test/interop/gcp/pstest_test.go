//go:build interop

// Package gcp_test runs the Google Cloud provider against pstest, Google's own
// imitation of Pub/Sub. The entries and the Compute API are still our mock's.
package gcp_test

import (
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/gcp/queue"
	mock "github.com/lastcall/lastcall/test/cloud/gcp"
	"github.com/lastcall/lastcall/test/cloud/rig"
)

const topic = "projects/" + mock.Project + "/topics/system-events"

func start(t *testing.T, subscription string) (*pstest.Server, *mock.Cloud, providers.Queue) {
	server := pstest.NewServerWithAddress("127.0.0.1:0")
	t.Cleanup(func() { _ = server.Close() })
	_, err := server.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: topic})
	rig.Must(t, err)
	_, err = server.GServer.CreateSubscription(t.Context(), &pubsubpb.Subscription{Name: mock.Subscription, Topic: topic, AckDeadlineSeconds: 600})
	rig.Must(t, err)
	project := mock.New()
	t.Cleanup(project.Close)
	q, err := rig.OpenQueue(t, queue.Cloud, append(project.Env(), "PUBSUB_EMULATOR_HOST="+server.Addr), subscription)
	rig.Must(t, err)
	return server, project, q
}

func TestEntryIsReceivedReturnedAndAcknowledged(t *testing.T) {
	server, project, q := start(t, mock.Subscription)
	project.Launch("worker").ScaleIn(time.Hour)
	id := server.Publish(topic, []byte(rig.Only(t, project.Mailbox.Letters()).Body), nil)

	first := rig.Receive(t, q, 1)
	if modacks := server.Message(id).Modacks; len(modacks) != 1 || modacks[0].AckDeadline != 30 {
		t.Errorf("want the subscription's ten minutes cut to 30 s, got %+v", modacks)
	}
	rig.Must(t, q.Return(t.Context(), first))
	again := rig.Receive(t, q, 1)
	events, err := q.Events(t.Context(), again[0])
	rig.Must(t, err)
	if n := rig.Only(t, events).Notice; n.Kind != providers.ScaleIn || again[0].ID != id || again[0].Sent.IsZero() {
		t.Errorf("got %+v from %+v", n, again[0])
	}
	rig.Must(t, q.Ack(t.Context(), again))
	if acks := server.Message(id).Acks; acks != 1 {
		t.Errorf("acknowledged %d times", acks)
	}
}

func TestBurstIsSettled(t *testing.T) {
	server, _, q := start(t, mock.Subscription)
	const count = 1200 // more than one request settles
	for range count - 1 {
		server.Publish(topic, []byte("noise"), nil)
	}
	server.Publish(topic, []byte(strings.Repeat("x", 3<<20)), nil)
	messages, flaws := rig.Receive(t, q, count), map[providers.Flaw]int{}
	for _, m := range messages {
		_, err := q.Events(t.Context(), m)
		flaws[rig.Flaw(err)]++
	}
	if flaws[providers.Oversized] != 1 || flaws[providers.Unreadable] != count-1 {
		t.Errorf("got %v", flaws)
	}
	rig.Must(t, q.Ack(t.Context(), messages))
	for _, m := range server.Messages() {
		if m.Acks != 1 {
			t.Fatalf("message %s was acknowledged %d times", m.ID, m.Acks)
		}
	}
	if rest, err := q.Receive(t.Context()); err != nil || len(rest) > 0 {
		t.Errorf("an idle pull gave %d messages, %v", len(rest), err)
	}
}

func TestMissingSubscriptionIsNamed(t *testing.T) {
	_, _, q := start(t, mock.Subscription+"-typo")
	if _, err := q.Receive(t.Context()); err == nil || !strings.Contains(err.Error(), "lastcall-typo") {
		t.Errorf("got %v", err)
	}
}
