package hooks_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/lastcall/lastcall/providers"
	"github.com/lastcall/lastcall/providers/aws/hooks"
	"github.com/lastcall/lastcall/test/cloud"
	mock "github.com/lastcall/lastcall/test/cloud/aws"
)

var notice = hooks.Hook{Group: mock.Group, Name: mock.DrainHook, Timeout: time.Hour}.Notice()

func start(t *testing.T, names ...string) (*mock.Cloud, *mock.Machine, *hooks.Client) {
	account := mock.InProcess(t)
	client, err := hooks.New(hooks.Options{Names: names, Assumed: time.Minute}, func(ctx context.Context) (aws.Config, error) {
		return config.LoadDefaultConfig(ctx)
	})
	if err != nil {
		t.Fatal(err)
	}
	return account, account.Start(mock.Spec{}), client
}

func retryable(err error) bool {
	return err != nil && !errors.Is(err, providers.ErrGone) && !errors.Is(err, providers.ErrDenied)
}

func TestAHookIsExtendedThenCompletedThenGone(t *testing.T) {
	for outcome, result := range map[providers.Outcome]string{providers.Continue: cloud.Continued, providers.Abandon: cloud.Abandoned} {
		_, m, client := start(t)
		m.ScaleIn(time.Hour)
		if err := errors.Join(client.Extend(t.Context(), m.ID(), notice), client.Release(t.Context(), m.ID(), notice, outcome)); err != nil {
			t.Fatal(err)
		}
		if log := m.Hold(); len(log.Heartbeats) != 1 || log.Result != result {
			t.Errorf("the cloud saw %+v; want one heartbeat, then %s", log, result)
		}
		for _, err := range []error{client.Extend(t.Context(), m.ID(), notice), client.Release(t.Context(), m.ID(), notice, outcome)} {
			if !errors.Is(err, providers.ErrGone) {
				t.Errorf("a late answer gives %v; want ErrGone", err)
			}
		}
	}
}

func TestAHookThatIsYetToFireIsNotTakenForGone(t *testing.T) {
	_, m, client := start(t)
	m.Deregister(time.Hour)
	if err := client.Extend(t.Context(), m.ID(), notice); err != nil {
		t.Errorf("an early heartbeat gives %v", err)
	}
	began := time.Now()
	if err := client.Release(t.Context(), m.ID(), notice, providers.Continue); !retryable(err) || time.Since(began) < time.Second {
		t.Fatalf("an early answer gives %v after %s; want an error to retry, after a pause", err, time.Since(began))
	}
	m.ScaleIn(time.Hour)
	if err := client.Release(t.Context(), m.ID(), notice, providers.Continue); err != nil || m.Hold().Result != cloud.Continued {
		t.Errorf("the retry gives %v and %+v", err, m.Hold())
	}
}

func TestAStaleMessagesHookIsGoneThoughTheInstanceIsInService(t *testing.T) {
	_, m, client := start(t)
	stale := notice
	stale.Issued = time.Now().Add(-time.Hour)
	if err := client.Release(t.Context(), m.ID(), stale, providers.Continue); !errors.Is(err, providers.ErrGone) {
		t.Errorf("got %v; want ErrGone", err)
	}
}

func TestTheRecordCannotAimAnAnswerElsewhere(t *testing.T) {
	account, m, client := start(t, mock.DrainHook)
	account.PutHook(mock.Group, mock.Hook{Name: "backup", Timeout: time.Hour})
	neighbour := account.Start(mock.Spec{})
	neighbour.ScaleIn(time.Hour)
	m.ScaleIn(time.Hour)

	forged := hooks.Hook{Group: mock.Group, Name: mock.DrainHook}.Notice()
	forged.Hold.Ref["instance"] = neighbour.ID()
	if err := client.Release(t.Context(), m.ID(), forged, providers.Continue); err != nil || neighbour.Hold().Result != "" {
		t.Errorf("got %v, and the neighbour's hook is %+v", err, neighbour.Hold())
	}
	forged.Hold.Ref["hook"] = "backup"
	if err := client.Release(t.Context(), m.ID(), forged, providers.Continue); !errors.Is(err, providers.ErrDenied) || !m.HoldOf("backup").Waiting() {
		t.Errorf("answering a hook that is not ours gives %v", err)
	}
}

func TestOnlyARefusalByIAMIsFinal(t *testing.T) {
	account, m, client := start(t)
	m.ScaleIn(time.Hour)
	release := func() error { return client.Release(t.Context(), m.ID(), notice, providers.Continue) }

	for _, fault := range []cloud.Fault{cloud.Down, cloud.Failing, cloud.Throttled, cloud.Garbled, cloud.Empty, cloud.Huge} {
		account.SetFault(fault)
		if err := release(); !retryable(err) {
			t.Errorf("fault %d gives %v; want an error to retry", fault, err)
		}
	}
	account.SetFault(cloud.Healthy)
	account.ExpireCredentials(true)
	if err := release(); !retryable(err) {
		t.Errorf("expired credentials give %v; want an error to retry", err)
	}
	account.ExpireCredentials(false)
	account.Deny("CompleteLifecycleAction")
	if err := release(); !errors.Is(err, providers.ErrDenied) || !strings.Contains(err.Error(), "autoscaling:CompleteLifecycleAction") {
		t.Errorf("a refusal gives %v; want ErrDenied, naming the permission", err)
	}
}

func TestWrongOptionsNameTheirFlag(t *testing.T) {
	for flag, options := range map[string]hooks.Options{
		"--assumed-hook-timeout": {},
		"--hook-names":           {Names: []string{"a", ""}, Assumed: time.Minute},
	} {
		if _, err := hooks.New(options, nil); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v; want an error that names %s", err, flag)
		}
	}
}
