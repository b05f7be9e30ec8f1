//go:build interop

// Package azure_test runs the Azure provider against Azurite, Microsoft's imitation of
// Storage Queues, which `make test-interop` fetches. The messages, the tokens and
// Resource Manager are still our mock's.
package azure_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/azure/queue"
	mock "github.com/lastcall/lastcall/test/cloud/azure"
	"github.com/lastcall/lastcall/test/cloud/rig"
	"github.com/lastcall/lastcall/test/lab"
)

// serve runs Azurite until the test ends, and returns its account's URL.
func serve(t *testing.T, subscription *mock.Cloud) string {
	address, err := lab.FreeAddress()
	rig.Must(t, err)
	host, port, _ := strings.Cut(address, ":")
	tool, err := filepath.Abs("../../../.tools/bin/azurite-queue")
	rig.Must(t, err)
	cmd := exec.Command(tool, "--disableTelemetry", "--inMemoryPersistence", "--queueHost", host, "--queuePort", port,
		"--skipApiVersionCheck", // the SDK is newer than this Azurite
		"--oauth", "basic", "--cert", subscription.CertificateFile(), "--key", subscription.KeyFile())
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir}
	azurite, err := lab.StartChild(cmd, filepath.Join(cmd.Dir, "log"))
	if err != nil {
		t.Fatalf("%v: run `make test-interop`, which fetches it", err)
	}
	t.Cleanup(azurite.Kill)
	for start := time.Now(); time.Since(start) < 2*time.Minute && !azurite.Exited(); time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return "https://" + address + "/devstoreaccount1/"
		}
	}
	t.Fatalf("Azurite never listened:\n%s", azurite.Log())
	return ""
}

// feed is one of Azurite's queues, with the provider at one end and Event Grid's part at the other.
type feed struct {
	providers.Queue
	t      *testing.T
	sender *azqueue.QueueClient
}

func open(t *testing.T, subscription *mock.Cloud, url string) feed {
	q, err := rig.OpenQueue(t, queue.Cloud, subscription.Env(), url)
	rig.Must(t, err)
	credential, err := azidentity.NewWorkloadIdentityCredential(nil)
	rig.Must(t, err)
	sender, err := azqueue.NewQueueClient(url, credential, nil)
	rig.Must(t, err)
	return feed{q, t, sender}
}

func (f feed) create() feed {
	_, err := f.sender.Create(f.t.Context(), nil)
	rig.Must(f.t, err)
	return f
}

func (f feed) send(body string) {
	_, err := f.sender.EnqueueMessage(f.t.Context(), body, nil)
	rig.Must(f.t, err)
}

func (f feed) settle(messages []providers.Message, wantLeft int64) {
	f.t.Helper()
	rig.Must(f.t, f.Ack(f.t.Context(), messages))
	properties, err := f.sender.GetProperties(f.t.Context(), nil)
	rig.Must(f.t, err)
	if left := *properties.ApproximateMessagesCount; left != wantLeft {
		f.t.Errorf("%d messages are left, want %d", left, wantLeft)
	}
}

// TestAzurite shares one server, which is slow to start.
func TestAzurite(t *testing.T) {
	subscription := mock.New()
	t.Cleanup(subscription.Close)
	account := serve(t, subscription)

	t.Run("each format survives being returned", func(t *testing.T) {
		f := open(t, subscription, account+"formats").create()
		for _, format := range []mock.Format{{}, {Raw: true}, {CloudEvents: true}, {Raw: true, CloudEvents: true}} {
			subscription.Mailbox.Purge()
			subscription.SetFormat(format)
			subscription.Launch("").ScaleIn(time.Hour)
			f.send(rig.Only(t, subscription.Mailbox.Letters()).Body)

			rig.Must(t, f.Return(t.Context(), rig.Receive(t, f, 1)))
			again := rig.Receive(t, f, 1)
			events, err := f.Events(t.Context(), again[0])
			rig.Must(t, err)
			if n := rig.Only(t, events).Notice; n.Kind != providers.ScaleIn || again[0].Sent.IsZero() {
				t.Errorf("%+v: got %+v from %+v", format, n, again[0])
			}
			f.settle(again, 0)
		}
	})

	t.Run("a stale or used receipt is no error", func(t *testing.T) {
		f := open(t, subscription, account+"receipts").create()
		f.send("hello")
		first := rig.Receive(t, f, 1)
		rig.Must(t, f.Return(t.Context(), first))
		again := rig.Receive(t, f, 1)
		f.settle(first, 1)
		f.settle(again, 0)
		f.settle(again, 0)
	})

	t.Run("a burst is settled", func(t *testing.T) {
		f := open(t, subscription, account+"burst").create()
		const count = 70 // three receives
		for range count {
			f.send("<noise> & more")
		}
		f.settle(rig.Receive(t, f, count), 0)
		if rest, err := f.Receive(t.Context()); err != nil || len(rest) > 0 {
			t.Errorf("an idle queue gave %d messages, %v", len(rest), err)
		}
	})

	t.Run("a missing queue is reported", func(t *testing.T) {
		if _, err := open(t, subscription, account+"typo").Receive(t.Context()); err == nil || !strings.Contains(err.Error(), "QueueNotFound") {
			t.Errorf("got %v", err)
		}
	})
}
