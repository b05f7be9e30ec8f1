package record

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/providers"
)

// skew is how far a kubelet's clock may be ahead of its cloud's.
const skew = 5 * time.Second

// Age closes the notices that the node has outlived.
func (r *Record) Age(node *corev1.Node, now time.Time) {
	boot := node.Status.NodeInfo.BootID
	for _, e := range slices.Clone(r.Notices) {
		rebooted := e.Boot != "" && boot != "" && e.Boot != boot
		switch {
		case rebooted && e.happened(now) && e.Source != FromQueue && e.Kind.Stops():
			// These have no identity of their own: if the metadata says so again, it is new.
			r.Forget(e.Source, e.ID)
		case rebooted && e.happened(now) && e.Returns:
			// Whatever else was said of this reboot so far, such as that it has started, is behind the node too.
			r.End(e.Source, e.ID, now)
		case rebooted && e.happened(now),
			e.Off && readyCondition(node).LastHeartbeatTime.After(e.Issued.Add(skew)),
			!e.Expires.IsZero() && !now.Before(e.Expires) && Ready(node),
			e.Kind == providers.Launch && (!e.Released.IsZero() || now.After(e.Stated())):
			r.End(e.Source, e.ID, e.Issued)
		case boot != "":
			r.Find(e.Source, e.ID).Boot = boot
		}
	}
}

// happened says whether a new boot was this notice's event. If not, as for a retirement
// that is still days away, the notice stands.
func (e Entry) happened(now time.Time) bool {
	if e.Kind == providers.Launch {
		return false
	}
	return e.Kind == providers.Preemption || e.Kind == providers.Shutdown || e.Stopping || !e.Released.IsZero() || !now.Before(e.Stated())
}

// Become voids the notices of an earlier machine that had the node's name.
func (r *Record) Become(instance string) {
	for _, e := range slices.Clone(r.Notices) {
		switch {
		case r.Instance == "" || r.Instance == instance || e.Instance == instance:
		case e.Source == FromQueue:
			r.End(e.Source, e.ID, e.Issued)
		default:
			r.Forget(e.Source, e.ID)
		}
	}
	r.Instance = instance
}

// Ready reports whether the node's kubelet says that it is well.
func Ready(node *corev1.Node) bool { return readyCondition(node).Status == corev1.ConditionTrue }

// upSince is when the node last became Ready. It is zero if it is not.
func upSince(node *corev1.Node) time.Time {
	if !Ready(node) {
		return time.Time{}
	}
	return readyCondition(node).LastTransitionTime.Time
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c
		}
	}
	return corev1.NodeCondition{}
}
