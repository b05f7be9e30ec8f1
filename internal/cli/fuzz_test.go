package cli

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// A daemon's settings are read from its pod. Each line is one argument.
func FuzzSettings(f *testing.F) {
	f.Add("--margin=7s\n--action\nrebalance=drain\n--queue\nq\n--keep-serving=false", "LASTCALL_MAX_WAIT", "1m")
	f.Add("--dry-run\n--gcp-preemption-notice=2m\n--\n-x", "LASTCALL_LEAD_TIME", "pause=1h")
	f.Add("--margin=-7s", "LASTCALL_MAX_HOLD", "-1s")
	f.Fuzz(func(t *testing.T, args, name, value string) {
		container := corev1.Container{Args: strings.Split(args, "\n"), Env: []corev1.EnvVar{{Name: name, Value: value}}}
		s, err := settingsOf(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}, nil)
		if err != nil {
			return
		}
		// What was read from the pod could have been given on the command line.
		var given overrides
		defaults := defaultSettings()
		for _, name := range drainFlags {
			text := s.flags.Lookup(name).Value.String()
			again := override{defaults.flags.Lookup(name).Value, name, &given}
			if err := again.Set(text); err != nil || again.String() != text {
				t.Errorf("--%s=%s reads back as %s, %v", name, text, again.String(), err)
			}
		}
	})
}
