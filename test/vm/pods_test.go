//go:build vm

package vm

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lastcall/lastcall/test/lab"
)

const sampleImage = "localhost/sample:vm"

// graceful is the sample app on the guest, as docs/graceful-apps.md deploys it.
func (s *story) graceful(name string) lab.App {
	admin := func(path string) *corev1.HTTPGetAction {
		return &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(8081)}
	}
	return lab.App{Name: name, On: lab.On(s.node), Image: sampleImage, Edit: func(t *corev1.PodTemplateSpec) {
		c := &t.Spec.Containers[0]
		c.Command = []string{"/app"}
		c.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: admin("/readyz")}, PeriodSeconds: 3, TimeoutSeconds: 10}
		c.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{HTTPGet: admin("/drain")}}
	}}
}

// stubborn asks for ten minutes, and ignores SIGTERM as any PID 1 with no handler does.
func (s *story) stubborn(name string) lab.App {
	return lab.App{Name: name, On: lab.On(s.node), Image: sampleImage, Grace: 10 * time.Minute, Edit: func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers[0].Command = []string{"/busybox", "sleep", "inf"}
	}}
}

// running is an app's pod on the guest, whose log is followed from now on.
func (s *story) running(app string) *corev1.Pod {
	s.t.Helper()
	pods := s.node.Pods()
	i := slices.IndexFunc(pods, func(p *corev1.Pod) bool { return p.Labels[lab.AppLabel] == app && lab.Ready(p) })
	if i < 0 {
		s.t.Fatalf("%s has no Ready pod on the guest", app)
	}
	s.follow(pods[i])
	return pods[i]
}

func (s *story) logFile(pod *corev1.Pod) string {
	return filepath.Join(s.logs, fmt.Sprintf("boot-%d-%s.log", s.boots, pod.Name))
}

// follow copies a pod's log as it is written, since neither the pod nor its machine will last.
func (s *story) follow(pod *corev1.Pod) {
	s.t.Helper()
	stream, err := s.Client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Follow: true}).Stream(s.Context())
	s.Must(err)
	file, err := os.Create(s.logFile(pod))
	s.Must(err)
	go func() {
		defer file.Close()
		defer stream.Close()
		_, _ = io.Copy(file, stream) // a power cut ends it
	}()
}

// expectCleanStop checks that the sample app had its preStop hook, then SIGTERM, and exited with 0.
func (s *story) expectCleanStop(pod *corev1.Pod) {
	s.t.Helper()
	s.expectHookThenSignal(pod)
	if code := terminated(s.exit(pod).pod).ExitCode; code != 0 {
		s.t.Errorf("%s exited with %d", pod.Name, code)
	}
}

// expectHookThenSignal goes by the app's own log, which needs no last word from kubelet.
func (s *story) expectHookThenSignal(pod *corev1.Pod) {
	s.t.Helper()
	// SIGTERM alone would log both lines at once. The hook puts its 5 s between them.
	hook, signal := s.logged(pod, "draining"), s.logged(pod, "stopped")
	if signal.Sub(hook) < 4*time.Second {
		s.t.Errorf("%s stopped %s after it began to drain, so its preStop hook did not run to its end", pod.Name, between(hook, signal))
	}
}

// logged is when the sample app wrote a message, by the guest's clock.
func (s *story) logged(pod *corev1.Pod, message string) time.Time {
	s.t.Helper()
	text, err := os.ReadFile(s.logFile(pod))
	s.Must(err)
	for line := range strings.Lines(string(text)) {
		var entry struct {
			Time time.Time
			Msg  string
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == message {
			return entry.Time
		}
	}
	s.t.Fatalf("%s never logged %q:\n%s", pod.Name, message, text)
	return time.Time{}
}

// exit is kubelet's first report that a pod's container has ended.
func (s *story) exit(pod *corev1.Pod) sighting {
	s.t.Helper()
	end, ok := s.history.first(pod, func(p *corev1.Pod) bool { return terminated(p) != nil })
	if !ok {
		s.t.Fatalf("kubelet never reported the end of %s", pod.Name)
	}
	return end
}

// score is the lab's record of a pod's removal.
func (s *story) score(pod *corev1.Pod) lab.PodScore {
	return s.Score().Pods.Where(func(p lab.PodScore) bool { return p.UID == pod.UID })[0]
}

func state(pod *corev1.Pod) corev1.ContainerState {
	if len(pod.Status.ContainerStatuses) == 0 {
		return corev1.ContainerState{}
	}
	return pod.Status.ContainerStatuses[0].State
}

func terminated(pod *corev1.Pod) *corev1.ContainerStateTerminated { return state(pod).Terminated }

func startedAt(pod *corev1.Pod) time.Time {
	if running := state(pod).Running; running != nil {
		return running.StartedAt.Time
	}
	return time.Time{}
}

// latest is a pod as the API server has it now.
func (s *story) latest(pod *corev1.Pod) *corev1.Pod {
	s.t.Helper()
	pod, err := s.Client.CoreV1().Pods(pod.Namespace).Get(s.Context(), pod.Name, metav1.GetOptions{})
	s.Must(err)
	return pod
}

// servesFrom reports whether each app has a Ready pod on a node.
func (s *story) servesFrom(n *lab.Node, apps ...string) bool {
	for _, app := range apps {
		if !slices.ContainsFunc(s.Pods(app), func(p *corev1.Pod) bool { return p.Spec.NodeName == n.Name && lab.Ready(p) }) {
			return false
		}
	}
	return true
}
