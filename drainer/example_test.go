package drainer_test

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/lastcall/lastcall/drainer"
)

// A node has two minutes left. One pod asks for ten, and a budget holds the other.
func Example() {
	pod := func(name string, grace int64) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{"app": name}},
			Spec:       corev1.PodSpec{NodeName: "node-1", TerminationGracePeriodSeconds: ptr.To(grace)},
			Status: corev1.PodStatus{
				Phase:      corev1.PodRunning,
				Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			},
		}
	}
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "quorum"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "ledger"}}},
	}
	cluster := drainer.NewCluster(pod("encoder", 600), pod("ledger", 30), budget)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}}

	now := time.Now()
	plan := drainer.DefaultRules().Plan(cluster, node, drainer.Drain{Start: now, Deadline: now.Add(2 * time.Minute)}, now)
	for _, step := range plan.Steps {
		if step.Action == drainer.Evict {
			fmt.Printf("%s: evict with %s of grace\n", step.Pod.Name, step.Grace)
		} else {
			fmt.Printf("%s: wait up to %s, as %s\n", step.Pod.Name, step.Until.Sub(now), step.Detail)
		}
	}
	// Output:
	// encoder: evict with 1m55s of grace
	// ledger: wait up to 1m25s, as disruption budget quorum allows no eviction
}
