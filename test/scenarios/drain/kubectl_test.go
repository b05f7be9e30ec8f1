package drain_test

import (
	"context"
	"io"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"

	"github.com/lastcall/lastcall/test/lab"
)

func TestAgentRemovesThePodsThatKubectlDrainWould(t *testing.T) {
	w, doomed, spare := story(t)
	addEverySortOfPod(w, doomed, spare)
	kubectl := drain.Helper{Ctx: t.Context(), Client: w.Client, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, ErrOut: io.Discard}
	picked, errs := kubectl.GetPodsForDeletion(doomed.Name)
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	var want, got []string
	for _, p := range picked.Pods() {
		want = append(want, p.Name)
	}
	if len(want) != 8 || len(doomed.Pods()) != 10 {
		t.Fatalf("kubectl picks %v of %d pods: the scene is not as meant", want, len(doomed.Pods()))
	}
	w.Agent(doomed)

	doomed.Preempt(ample)
	w.Await("the Drained event", func() bool { return doomed.Events("Drained") > 0 })
	doomed.AwaitEmpty()

	for _, p := range w.Score().Pods.Removed() {
		got = append(got, p.Name)
	}
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("removed %v, where kubectl would %v", got, want)
	}
}

func addEverySortOfPod(w *lab.World, n, other *lab.Node) {
	w.SetRuntime("exits", lab.RuntimeFunc(func(context.Context, *lab.Sandbox) error { return nil }))
	w.Deployment(lab.App{Name: "web", On: lab.On(n, other)})
	w.StatefulSet(lab.App{Name: "db", On: lab.On(n, other)})
	w.DaemonSet(lab.App{Name: "logs"})
	w.Pod(lab.App{Name: "bare", On: lab.On(n)})
	w.Pod(lab.App{Name: "unready", On: lab.On(n), Start: lab.Never})
	w.Pod(lab.App{Name: "finished", On: lab.On(n), Image: "exits"}, func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyNever })
	w.Pod(lab.App{Name: "scratch", On: lab.On(n)}, func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	})
	w.Pod(lab.App{Name: "tolerant", On: lab.On(n)}, func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	w.Pod(lab.App{Name: "static"}, func(p *corev1.Pod) { p.Spec.NodeName, p.Annotations[corev1.MirrorPodAnnotationKey] = n.Name, "hash" })
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "batch"}, Spec: batchv1.JobSpec{Template: w.Template(lab.App{Name: "batch", On: lab.On(n)})}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	_, err := w.Client.BatchV1().Jobs(w.Namespace).Create(w.Context(), job, metav1.CreateOptions{})
	w.Must(err)
	w.Await("the Job's pod", func() bool { return len(w.Pods("batch")) == 1 })
	w.Settle()
}
