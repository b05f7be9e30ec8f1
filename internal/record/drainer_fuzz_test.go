package record

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FuzzDrainer checks that no text in the annotation, which a kubelet can write, keeps a process from taking a drain up.
func FuzzDrainer(f *testing.F) {
	for _, text := range []string{
		``, `null`, `[]`, `{"release":7,"role":"controller"}`, `{"release":"a/b","role":"agent","later":true}`,
		`{"release":"kube-system/lastcall","role":"controller","name":"c-1","skew":180000000000,"result":"complete"}`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{DrainerAnnotation: text}}}
		found := DrainerOf(node)
		err := found.put(node)
		if err != nil || (found != Drainer{} && node.Annotations[DrainerAnnotation] != text) {
			t.Errorf("writing %+v again changes %q to %q (%v)", found, text, node.Annotations[DrainerAnnotation], err)
		}
		next := found
		next.Role, next.Name = Controller, "successor"
		err = next.put(node)
		if got := DrainerOf(node); err != nil || got != next {
			t.Errorf("over %q, %+v reads back as %+v (%v)", text, next, got, err)
		}
	})
}
