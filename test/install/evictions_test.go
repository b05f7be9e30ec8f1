package install

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/test/cloud/aws"
	"github.com/lastcall/lastcall/test/lab"
)

// BenchmarkEviction shows what admissionPolicy.guardedNamespaces adds to an eviction, by the namespace's size.
func BenchmarkEviction(b *testing.B) {
	w := lab.New(b, aws.New())
	home := w.Node("home")
	w.Pod(lab.App{Name: "near", On: lab.On(home)})
	w.Settle()
	r := install(b, w, chart)
	idle := w.Template(lab.App{Name: "idle"})
	idle.GenerateName, idle.Spec.SchedulerName = "idle-", "none"
	other := w.Pod(lab.App{Name: "other"}, func(p *corev1.Pod) { p.Spec = idle.Spec })
	agent := as(w, r.podOn("agent", home), true)

	for _, size := range []int{100, 3000} {
		var group errgroup.Group
		group.SetLimit(8)
		for range size - len(w.Pods("")) {
			group.Go(func() error {
				pod := &corev1.Pod{ObjectMeta: idle.ObjectMeta, Spec: idle.Spec}
				_, err := w.Client.CoreV1().Pods(w.Namespace).Create(b.Context(), pod, metav1.CreateOptions{})
				return err
			})
		}
		w.Must(group.Wait())
		for guarded, namespace := range map[bool]string{false: w.System, true: w.Namespace} {
			r.upgrade("admissionPolicy.guardedNamespaces={" + namespace + "}")
			w.Await("the policy", func() bool { return guarded == (agent.try(evict(w.Namespace, other.Name, 30)) != nil) })
			b.Run(fmt.Sprintf("pods=%d/guarded=%t", size, guarded), func(b *testing.B) {
				for b.Loop() {
					if err := agent.try(evict(w.Namespace, "near", 30)); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
