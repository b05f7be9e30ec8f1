package drainer

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/lastcall/lastcall/drainer/cluster"
)

// Watcher shares a Drainer's watches, to see what its drains do to the cluster. Its methods are called
// one at a time. They must not block, call the Drainer, or keep the snapshot, which has the change already.
type Watcher interface {
	// PodChanged is given a pod as it is or, once it is deleted, as it was last seen.
	PodChanged(s *cluster.Snapshot, pod *corev1.Pod, deleted bool)
	// WorkloadChanged is for Deployments and StatefulSets.
	WorkloadChanged(s *cluster.Snapshot, w cluster.Workload)
	// ReadFailed says that a list or a watch has failed, so that news may come late.
	ReadFailed(error)
}

// watching is what a Drainer keeps for its Watcher.
type watching struct {
	watcher Watcher
	// holds counts those who need the watches of a Drainer of one node to go on.
	holds int
}

// SetWatcher is called once, before the first drain.
func (d *Drainer) SetWatcher(w Watcher) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watching.watcher = w
}

// KeepWatching keeps the watches going until release is called, even if no node is being drained.
func (d *Drainer) KeepWatching() (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watching.holds++
	if d.cache == nil {
		d.startCache()
	}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.watching.holds--
		d.stopIdleCache()
	}
}

// stopIdleCache ends the watches of a Drainer of one node, unless something needs them.
func (d *Drainer) stopIdleCache() {
	if d.options.Node != "" && d.cache != nil && len(d.drains) == 0 && d.watching.holds == 0 {
		d.cache.Stop()
		d.cache = nil
	}
}

// Inspect watches some workloads, and calls read between two of the Watcher's calls, on the same terms.
// It does not call it while the node's pods are still being listed. listed has the workloads whose pods all are.
// The caller must be within [Drainer.KeepWatching].
func (d *Drainer) Inspect(node string, workloads []cluster.Workload, read func(s *cluster.Snapshot, listed []cluster.Workload)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	listed, ok := d.cache.Follow(node, workloads)
	if ok {
		read(d.cache.Snapshot, listed)
	}
}

func (d *Drainer) tellResident(old, now *corev1.Pod) {
	if w := d.watching.watcher; w != nil {
		w.PodChanged(d.cache.Snapshot, cmp.Or(now, old), now == nil)
	}
}

// tellMember leaves out the pods that also come as residents, as the two watches need not agree.
func (d *Drainer) tellMember(old, now *corev1.Pod) {
	if d.options.Node != "" && cmp.Or(now, old).Spec.NodeName != d.options.Node {
		d.tellResident(old, now)
	}
}

func (d *Drainer) tellWorkload(workload cluster.Workload) {
	if w := d.watching.watcher; w != nil {
		w.WorkloadChanged(d.cache.Snapshot, workload)
	}
}

func (d *Drainer) tellFailure(err error) {
	d.options.Failed(err)
	if w := d.watching.watcher; w != nil {
		w.ReadFailed(err)
	}
}
