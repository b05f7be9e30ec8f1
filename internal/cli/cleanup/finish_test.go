package cleanup

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/internal/record"
	"github.com/lastcall/lastcall/providers"
)

func TestOnlyTheDrainOfAMachineThatGoesSoonIsFinished(t *testing.T) {
	now := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	spot := func(left time.Duration) providers.Notice {
		return providers.Notice{ID: "spot", Kind: providers.Preemption, Deadline: now.Add(left)}
	}
	hook := func(timeout time.Duration) providers.Notice {
		return providers.Notice{ID: "hook", Kind: providers.ScaleIn, Hold: &providers.Hold{Timeout: timeout, Limit: 48 * time.Hour}}
	}
	for name, c := range map[string]struct {
		notice providers.Notice
		skew   time.Duration
		paused bool
		// want is the time that the drain gets, or zero if there is none.
		want time.Duration
	}{
		"a spot notice":                  {notice: spot(100 * time.Second), want: 100 * time.Second},
		"by a clock that is behind":      {notice: spot(-80 * time.Second), skew: -3 * time.Minute, want: 100 * time.Second},
		"a deadline that has passed":     {notice: spot(-time.Second)},
		"a deadline that is far":         {notice: spot(time.Hour)},
		"a paused drain":                 {notice: spot(time.Minute), paused: true},
		"a hook that gets no heartbeats": {notice: hook(5 * time.Minute), want: 150 * time.Second},
		"a hook that lasts an hour":      {notice: hook(time.Hour)},
	} {
		began := now.Add(c.skew - 20*time.Second)
		rec := record.Record{
			Phase: record.Draining, Started: began, Paused: c.paused,
			Notices: []record.Entry{{Notice: c.notice, Source: record.FromQueue, Seen: began, Due: true}},
		}
		node, err := rec.Apply(&corev1.Node{}, record.Marks{Cordon: true, Drainer: record.Drainer{Release: "lastcall", Skew: c.skew}})
		if err != nil {
			t.Fatal(err)
		}

		drain, found := Interrupted(node, now)

		if found != (c.want > 0) || (found && (drain.Deadline.Sub(now) != c.want || drain.KeepBudgets)) {
			t.Errorf("%s: found %t, with %+v, want %s and a last call", name, found, drain, c.want)
		}
	}
}
