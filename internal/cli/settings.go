package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/internal/daemon"
	"github.com/lastcall/lastcall/providers/gcp"
)

// drainFlags are the daemons' flags that change what a drain does, or when.
var drainFlags = []string{
	"action", "lead-time", "margin", "max-wait", "max-hold", "on-hold-expiry", "rebalance-expiry",
	"keep-serving", "replace-first", "load-balancer-delay", "gcp-preemption-notice",
}

// installedLabels select the chart's agents and queue consumers.
const installedLabels = "app.kubernetes.io/name=lastcall,app.kubernetes.io/component in (agent,queue)"

// settings are a daemon's, bound to its own flags so that names, defaults and checks are its too.
type settings struct {
	daemon.Options
	gcpNotice *gcp.PreemptionNotice
	flags     *pflag.FlagSet
}

func defaultSettings() *settings {
	s := &settings{flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	s.flags.ParseErrorsAllowlist.UnknownFlags = true
	s.Flags(s.flags, "")
	s.gcpNotice = gcp.PreemptionFlag(s.flags)
	return s
}

// overrides are the drain flags given to a command, kept as arguments to go after a daemon's own.
type overrides []string

// override checks a value as it is given, and keeps it.
type override struct {
	pflag.Value
	name string
	all  *overrides
}

func (o override) Set(text string) error {
	*o.all = append(*o.all, "--"+o.name+"="+text)
	return cmp.Or(notNegative(o.Value, text), o.Value.Set(text))
}

// notNegative refuses a duration with which a daemon would not start.
func notNegative(flag pflag.Value, text string) error {
	if flag.Type() == "duration" && strings.HasPrefix(text, "-") {
		return errors.New("it must not be negative")
	}
	return nil
}

func overrideFlags(cmd *cobra.Command) *overrides {
	all, defaults := &overrides{}, defaultSettings()
	for _, name := range drainFlags {
		flag := defaults.flags.Lookup(name)
		flag.Value = override{flag.Value, name, all}
		cmd.Flags().AddFlag(flag)
	}
	return all
}

// installed finds the pod that would drain a node: its agent, or else a queue consumer.
func installed(pods []*corev1.Pod, node string) *corev1.Pod {
	for _, component := range []string{"agent", "queue"} {
		i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool {
			return pod.Labels["app.kubernetes.io/name"] == "lastcall" && pod.Labels["app.kubernetes.io/component"] == component &&
				pod.Status.Phase == corev1.PodRunning && (component == "queue" || pod.Spec.NodeName == node)
		})
		if i >= 0 {
			return pods[i]
		}
	}
	return nil
}

// settingsOf layers the defaults, the variables and arguments of a pod, which may be nil, and the overrides.
func settingsOf(pod *corev1.Pod, given overrides) (*settings, error) {
	s := defaultSettings()
	if pod != nil {
		var args []string
		container := pod.Spec.Containers[0]
		for _, v := range container.Env {
			name, ours := strings.CutPrefix(v.Name, "LASTCALL_")
			if name = strings.ToLower(strings.ReplaceAll(name, "_", "-")); ours && v.Value != "" && slices.Contains(drainFlags, name) {
				args = append(args, "--"+name+"="+v.Value)
			}
		}
		err := s.flags.ParseAll(append(args, container.Args...), func(flag *pflag.Flag, value string) error {
			if !slices.Contains(drainFlags, flag.Name) {
				return nil
			}
			if err := notNegative(flag.Value, value); err != nil {
				return fmt.Errorf("--%s: %w", flag.Name, err)
			}
			return s.flags.Set(flag.Name, value)
		})
		if err != nil {
			return nil, fmt.Errorf("read the settings of pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return s, errors.Join(s.flags.Parse(given), s.gcpNotice.Check())
}
