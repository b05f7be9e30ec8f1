package cache

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lastcall/lastcall/drainer/cluster"
	"github.com/lastcall/lastcall/internal/kube"
	"github.com/lastcall/lastcall/internal/kube/argo"
	"github.com/lastcall/lastcall/internal/kube/watch"
)

// optional is a list that a drain can do without. It is waited for only until its first answer, of whatever kind.
type optional struct{ answered bool }

func (o *optional) Synced() bool { return o.answered }
func (o *optional) Denied() bool { return false }

// rolloutsFor watches Argo Rollouts, if the pod is a Rollout's. Otherwise it returns nil.
func (c *Cache) rolloutsFor(pod *corev1.Pod) list {
	if name, _ := cluster.RolloutOf(pod); name == "" {
		return nil
	}
	// Fresh, since a Rollout from before its last promotion would disown the pods that it has now.
	spec := watch.Spec[*argo.Rollout]{Client: c.options.Client, Resource: kube.Rollouts, Namespace: c.scopeOf(pod), Fresh: true, Trim: cluster.TrimRollout}
	key := keyOf(spec)
	if c.watches[key] != nil {
		return c.watches[key]
	}
	var running *watch.Cache[*argo.Rollout]
	state := &optional{}
	spec.Changed = func(old, now *argo.Rollout) { c.locked(func() { c.rolloutChanged(old, now) }) }
	spec.Listed = func(err error) {
		c.locked(func() {
			running.SetIdle(apierrors.IsNotFound(err) || apierrors.IsForbidden(err))
			state.answered = true
			c.options.Listener.Listed(nil)
		})
	}
	running, c.watches[key] = watch.Start(c.ctx, spec), state
	return state
}

func (c *Cache) rolloutChanged(old, now *argo.Rollout) {
	swap(old, now, func(r *argo.Rollout, present bool) { c.Snapshot.Set(r, present) })
	if old == nil || now == nil || old.Status.StableRS != now.Status.StableRS || old.Status.Phase != now.Status.Phase {
		// This may concern a pod that was detached from any of its ReplicaSets.
		c.options.Listener.ClusterChanged()
		return
	}
	c.options.Listener.WorkloadChanged(cluster.StableWorkload(now))
}
