package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/internal/console"
	"github.com/lastcall/lastcall/internal/leader"
)

// clockSlack allows for the leader's clock, and for the time that reading the Lease took.
const clockSlack = 15 * time.Second

// component is "agent" or "queue" for the chart's own pods.
func component(pod *corev1.Pod) string {
	if pod.Labels["app.kubernetes.io/name"] != "lastcall" {
		return ""
	}
	return pod.Labels["app.kubernetes.io/component"]
}

func (a *audit) agentOn(node string) *corev1.Pod {
	for _, pod := range a.runningOn(node) {
		if component(pod) == "agent" && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
			return pod
		}
	}
	return nil
}

func dryRun(pod *corev1.Pod) bool {
	return component(pod) != "" && slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.Contains(c.Args, "--dry-run") || slices.Contains(c.Args, "--dry-run=true")
	})
}

// checkLastcall checks that something would hear each node's notice. Either mode is enough.
func (a *audit) checkLastcall(groups []*Group) {
	installed := map[string]*corev1.Pod{}
	for _, w := range a.workloads {
		if dryRun(w.pod) {
			a.add(w.finding(DryRun, Warning, "it runs with --dry-run, so it drains nothing", "Set dryRun=false once no other handler is installed."))
		}
		installed[component(w.pod)] = w.pod
	}
	leads, lapse := a.leadership()
	if queue := installed["queue"]; queue != nil && !leads && !dryRun(queue) && !a.denied("leases") {
		a.add(Finding{
			Rule: NoLeader, Severity: Error, Object: "Lease " + queue.Namespace + "/" + leader.Lease,
			Problem: "nothing consumes the queue: " + lapse,
			Fix:     "Look at the queue pods' events and log.",
		})
	}
	if a.denied("pods") || (installed["agent"] == nil && (leads || installed["queue"] != nil)) {
		return
	}

	severity, result, fix := Error, "so nothing hears a notice", "Look at the agent's pods there, and at its DaemonSet's nodeSelector and tolerations."
	switch {
	case leads:
		severity, result = Warning, "so only the queue hears a notice"
	case a.denied("leases"):
		severity, result = Unknown, "and whether a queue has a leader is unknown"
	case installed["agent"] == nil:
		result, fix = "and no queue has a leader, so nothing hears a notice", "Install Lastcall's chart."
	}
	var bare []string
	for _, g := range groups {
		bare = append(bare, slices.DeleteFunc(slices.Clone(g.Nodes), func(node string) bool { return a.agentOn(node) != nil })...)
	}
	if slices.Sort(bare); len(bare) > 0 {
		a.add(Finding{Rule: NoAgent, Severity: severity, Object: nodesName(bare), Nodes: bare, Problem: "no agent is Ready, " + result, Fix: fix})
	}
}

// leadership reports whether a leader is renewing its Lease and, if not, what is known.
func (a *audit) leadership() (leads bool, lapse string) {
	lapse = "no replica has ever led"
	for _, lease := range a.leases {
		s := lease.Spec
		if s.HolderIdentity == nil || strings.TrimSpace(*s.HolderIdentity) == "" || s.RenewTime == nil || s.LeaseDurationSeconds == nil {
			lapse = "the last leader gave the Lease up"
			continue
		}
		age, term := a.Now.Sub(s.RenewTime.Time), Seconds(*s.LeaseDurationSeconds)
		if age <= term.Duration()+clockSlack {
			return true, ""
		}
		lapse = fmt.Sprintf("%s last renewed its %v term %s ago", *s.HolderIdentity, term, console.Duration(age.Truncate(time.Second)))
	}
	return false, lapse
}
