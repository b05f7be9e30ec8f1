package drainer

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSiblingsAreAskedForByALabelThatAllOfThemHave(t *testing.T) {
	selecting := func(s metav1.LabelSelector) func(*appsv1.Deployment) {
		return func(d *appsv1.Deployment) { d.Spec.Selector = &s }
	}
	cluster := NewCluster(
		deploymentOf("web", 1, selecting(metav1.LabelSelector{MatchLabels: map[string]string{"tier": "front", "app": "web"}})),
		deploymentOf("odd", 1, selecting(metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpExists}}})),
	)
	for name, c := range map[string]struct {
		pod  *corev1.Pod
		want string
	}{
		"a Deployment's pod":               {podOf("Deployment", "web", 0, "n"), "app in (web)"},
		"a detached one":                   {podOf("Deployment", "web", 0, "n", detached), "app in (web)"},
		"a selector with only expressions": {podOf("Deployment", "odd", 0, "n"), ""},
		"a Deployment that is not known":   {podOf("Deployment", "gone", 0, "n", detached), ""},
		"a StatefulSet's pod":              {podOf("StatefulSet", "db", 0, "n"), "!pod-template-hash"},
		"one whose template has a hash":    {podOf("StatefulSet", "db", 0, "n", func(p *corev1.Pod) { p.Labels[hashLabel] = "x" }), ""},
	} {
		if trait, values := cluster.traitOf(c.pod); trait.selector(values) != c.want {
			t.Errorf("%s: got %q, want %q", name, trait.selector(values), c.want)
		}
	}
}
