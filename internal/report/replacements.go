package report

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/lastcall/lastcall/drainer"
	"github.com/lastcall/lastcall/internal/snapshot"
)

// createdWithin is how soon after a drain a pod must have been made to count as a
// replacement, and not as part of a later rollout.
const createdWithin = time.Minute

// FindReplacements fills in when replacements became Ready, where the drain ended first.
// It goes by the pods that exist now, whose times are whole seconds.
func FindReplacements(ctx context.Context, client kubernetes.Interface, all []Termination) error {
	live := map[string][]*corev1.Pod{}
	for _, t := range all {
		for _, pod := range t.Pods {
			if _, read := live[pod.Namespace]; read || !awaitsReplacement(pod) {
				continue
			}
			kind := snapshot.Pods
			kind.Namespace = pod.Namespace
			pods, err := snapshot.List[*corev1.Pod](ctx, client, kind)
			if err != nil {
				return err
			}
			live[pod.Namespace] = pods
		}
		t.credit(live)
	}
	return nil
}

func awaitsReplacement(pod drainer.History) bool {
	return pod.Workload != "" && pod.Replaced.IsZero() && !vacated(pod).IsZero()
}

// vacated is when a pod's controller first had reason to make another.
func vacated(pod drainer.History) time.Time { return first(pod.Detached, pod.Asked, pod.Withdrawn) }

// credit pairs a workload's pods with its new ones, both in order of time, as the drain does.
func (t Termination) credit(live map[string][]*corev1.Pod) {
	type workload struct{ namespace, name string }
	waiting, credited := map[workload][]*drainer.History{}, map[workload]int{}
	for i, pod := range t.Pods {
		w := workload{pod.Namespace, pod.Workload}
		if awaitsReplacement(pod) {
			waiting[w] = append(waiting[w], &t.Pods[i])
		} else if !pod.Replaced.IsZero() {
			credited[w]++
		}
	}
	for w, pods := range waiting {
		slices.SortStableFunc(pods, func(a, b *drainer.History) int { return vacated(*a).Compare(vacated(*b)) })
		ready := t.readyTimes(live[w.namespace], w.name)
		ready = ready[min(credited[w], len(ready)):]
		for i, pod := range pods[:min(len(pods), len(ready))] {
			pod.Replaced = last(ready[i], vacated(*pod))
		}
	}
}

// readyTimes are when the pods that a workload made during the drain became Ready.
func (t Termination) readyTimes(pods []*corev1.Pod, workload string) []time.Time {
	from, until := t.Cordoned.Truncate(time.Second), first(t.Drained, t.Released, t.Restored).Add(createdWithin)
	var times []time.Time
	for _, pod := range pods {
		made := pod.CreationTimestamp.Time
		doomed := pod.Spec.NodeName == t.Node && t.Restored.IsZero()
		if made.Before(from) || made.After(until) || doomed || drainer.WorkloadOf(pod).String() != workload {
			continue
		}
		if since, ready := snapshot.ReadySince(pod); ready {
			times = append(times, since)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

// first is the first of its arguments that is known.
func first(times ...time.Time) time.Time {
	for _, t := range times {
		if !t.IsZero() {
			return t
		}
	}
	return time.Time{}
}

func last(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
