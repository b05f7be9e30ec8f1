// Package rig opens a provider inside a test's own process, aimed at a mock, and
// has the few steps that most tests of a provider share.
package rig

import (
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/test/cloud"
)

// Faults lists every way for a mock to misbehave.
var Faults = map[string]cloud.Fault{
	"down": cloud.Down, "failing": cloud.Failing, "throttled": cloud.Throttled,
	"garbled": cloud.Garbled, "empty": cloud.Empty, "huge": cloud.Huge,
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Metadata opens a provider for a mock machine.
func Metadata(t testing.TB, row providers.MetadataCloud, m cloud.Machine, args ...string) providers.Metadata {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	open := row.Flags(flags)
	Must(t, flags.Parse(args))
	metadata, err := open(t.Context(), providers.MetadataConfig{URL: m.MetadataURL(), ProviderID: m.ProviderID(), Log: logger(t)})
	Must(t, err)
	return metadata
}

// Notices reads every source.
func Notices(t testing.TB, m providers.Metadata) []providers.Notice {
	t.Helper()
	var all []providers.Notice
	for _, source := range m.Sources() {
		notices, err := source.Read(t.Context())
		Must(t, err)
		all = append(all, notices...)
	}
	return all
}

// OpenQueue opens a provider with a mock's environment, so the test cannot be parallel.
// As in the programs, a variable LASTCALL_SOME_FLAG sets --some-flag.
func OpenQueue(t testing.TB, row providers.QueueCloud, env []string, queue string, args ...string) (providers.Queue, error) {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	open := row.Flags(flags)
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
		if flag, ok := strings.CutPrefix(name, "LASTCALL_"); ok {
			Must(t, flags.Set(strings.ReplaceAll(strings.ToLower(flag), "_", "-"), value))
		}
	}
	Must(t, flags.Parse(args))
	return open(t.Context(), queue, logger(t))
}

// Queue opens a provider for a mock's queue, which it must claim.
func Queue(t testing.TB, row providers.QueueCloud, c cloud.Cloud, args ...string) providers.Queue {
	t.Helper()
	if !row.Claims(c.Queue()) {
		t.Fatalf("%s does not claim %s", row.Name, c.Queue())
	}
	q, err := OpenQueue(t, row, c.Env(), c.Queue(), args...)
	Must(t, err)
	return q
}

// Receive waits for count messages.
func Receive(t testing.TB, q providers.Queue, count int) []providers.Message {
	t.Helper()
	var all []providers.Message
	for idle := 0; len(all) < count; {
		messages, err := q.Receive(t.Context())
		Must(t, err)
		if all = append(all, messages...); len(messages) == 0 {
			if idle++; idle == 10 {
				t.Fatalf("received %d of %d messages", len(all), count)
			}
		}
	}
	return all
}

// Events receives, reads and acknowledges all that is on a mock's queue.
func Events(t testing.TB, q providers.Queue, c cloud.Cloud) []providers.Event {
	t.Helper()
	messages := Receive(t, q, c.Backlog())
	var all []providers.Event
	for _, m := range messages {
		events, err := q.Events(t.Context(), m)
		Must(t, err)
		all = append(all, events...)
	}
	Must(t, q.Ack(t.Context(), messages))
	return all
}

// Only is the one element of a list.
func Only[E any](t testing.TB, list []E) E {
	t.Helper()
	if len(list) != 1 {
		t.Fatalf("want exactly one, got %+v", list)
	}
	return list[0]
}

// Flaw is why an error says that a message is of no use, or "".
func Flaw(err error) providers.Flaw {
	if unusable, ok := errors.AsType[*providers.UnusableError](err); ok {
		return unusable.Why
	}
	return ""
}

// Retried reports whether err is one after which a hold's caller tries again.
func Retried(err error) bool {
	return err != nil && !errors.Is(err, providers.ErrGone) && !errors.Is(err, providers.ErrDenied)
}

// CheckNotice fails the test unless a notice can be stored on a Node and acted on.
func CheckNotice(t testing.TB, n providers.Notice) {
	t.Helper()
	if _, err := json.Marshal(n); err != nil {
		t.Errorf("%+v cannot be stored: %v", n, err)
	}
	timed := n.Kind == providers.Rebalance || n.Deadline.IsZero() != (n.Period == 0)
	if n.ID == "" || n.Kind == "" || !timed || len(n.ID)+len(n.Detail) > 400 {
		t.Errorf("want a short ID, a kind, and a deadline or else a period: %+v", n)
	}
}

// CheckEvents is [CheckNotice] for the outcome of reading a message.
func CheckEvents(t testing.TB, events []providers.Event, err error) {
	t.Helper()
	if err != nil && (Flaw(err) == "" || len(events) > 0 || len(err.Error()) > 4096) {
		t.Errorf("want only a short error that settles the message, got %v and %.200q", events, err)
	}
	for _, e := range events {
		if e.Machine == "" || e.Notice.Issued.IsZero() {
			t.Errorf("want a machine and a time: %+v", e)
		}
		if e.Change == providers.Opened {
			CheckNotice(t, e.Notice)
		}
	}
}

func logger(t testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }
