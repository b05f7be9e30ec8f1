package logind

import (
	"strings"
	"testing"
	"time"
)

func FuzzFiles(f *testing.F) {
	f.Add("\ufeff[Login]\r\n# a\nInhibitDelayMaxSec = 1min \\\n 30s\n[Other]\nInhibitDelayMaxSec=1", "1h2m3.5s")
	f.Add(lock("kubelet", "shutdown", "delay"), "infinity")
	f.Add(delay("99999999999y"), "1500ms")
	f.Fuzz(func(t *testing.T, text, span string) {
		if fields := recordFields(text + "\nWHO=\"kubelet\"\n"); fields["WHO"] != "kubelet" {
			t.Errorf("the lines before it hide a field: %q", fields)
		}

		got, ok := timeSpan(span)
		// Go and systemd write spans alike, but for signs and nanoseconds.
		if d, err := time.ParseDuration(span); err == nil && !strings.ContainsAny(span, "-n") && !strings.Contains(span, ".") {
			if want := min(int64(d/time.Second), Infinity); !ok || got != want {
				t.Errorf("%q is %d (%t), want %d", span, got, ok, want)
			}
		}

		seconds, found, err := setting(text)
		if seconds < 0 || seconds > Infinity || (!found && seconds != 0) {
			t.Errorf("got %d, %t", seconds, found)
		}
		if err != nil {
			return
		}
		if last, _, err := setting(text + "\n\n" + delay("77")); err != nil || last != 77 {
			t.Errorf("the last setting gives %d, %v", last, err)
		}
		if same, _, err := setting(text + "\n\n[Other]\nInhibitDelayMaxSec=77"); err != nil || same != seconds {
			t.Errorf("another section changes %d to %d, %v", seconds, same, err)
		}
	})
}
