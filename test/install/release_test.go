package install

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lastcall/lastcall/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{}) }

const (
	checkout   = "../.."
	chart      = checkout + "/charts/lastcall"
	repository = "lab.invalid/lastcall"
	image      = repository + ":lab"
)

// helm runs Helm, against a cluster if it is given one, and with none of the user's settings.
func helm(tb testing.TB, kubeconfig string, args ...string) (string, error) {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), filepath.Join(checkout, ".tools", "bin", "helm"), args...)
	cmd.Env = []string{"HOME=" + tb.TempDir(), "KUBECONFIG=" + kubeconfig}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s", args[0], err, out)
	}
	return string(out), nil
}

// release is one world's installation. It is named after the world, and keeps to its nodes.
type release struct {
	tb    testing.TB
	world *lab.World
	chart string
}

// install waits until the chart's pods are Ready. Each value is as for --set.
func install(tb testing.TB, w *lab.World, chart string, values ...string) release {
	tb.Helper()
	r := release{tb, w, chart}
	r.apply("install", values)
	return r
}

// upgrade replaces the values, and waits until no pod of the old ones is left.
func (r release) upgrade(values ...string) {
	r.tb.Helper()
	r.apply("upgrade", values)
	r.world.Await("the old pods to go", func() bool {
		return !slices.ContainsFunc(r.pods(""), func(p corev1.Pod) bool { return !lab.Ready(&p) })
	})
}

func (r release) apply(verb string, values []string) {
	r.tb.Helper()
	args := []string{r.chart, "--wait", "--set=image.tag=lab,image.repository=" + repository}
	for _, component := range []string{"agent", "queue", "cleanup"} {
		args = append(args, fmt.Sprintf(`--set-json=%s.nodeSelector={%q:%q}`, component, lab.WorldLabel, r.world.Namespace))
	}
	for _, value := range values {
		args = append(args, "--set="+value)
	}
	r.run(verb, args...)
}

func (r release) run(verb string, args ...string) {
	r.tb.Helper()
	w := r.world
	_, err := helm(r.tb, w.Lab.Kubeconfig, append([]string{verb, w.Namespace, "--namespace=" + w.System, "--timeout=3m"}, args...)...)
	w.Must(err)
}

// mode gives the values that choose a mode and, where it has a queue, the queue's kind.
func mode(w *lab.World, mode, kind string) []string {
	if mode == "metadata" {
		return nil
	}
	return []string{"mode=" + mode, "queue.kind=" + kind, "queue.url=" + w.Cloud.Queue(), "queue.managedNodes=" + w.NodeSelector()}
}

func (r release) selector() string { return "app.kubernetes.io/instance=" + r.world.Namespace }

// pods lists a component's pods, or with "" all of the release's.
func (r release) pods(component string) []corev1.Pod {
	r.tb.Helper()
	selector := r.selector()
	if component != "" {
		selector += ",app.kubernetes.io/component=" + component
	}
	list, err := r.world.Client.CoreV1().Pods(r.world.System).List(r.tb.Context(), metav1.ListOptions{LabelSelector: selector})
	r.world.Must(err)
	return list.Items
}

// cleaning keeps one story's cleanup Job, which acts on the whole cluster, out of another's drain.
var cleaning sync.RWMutex

// uninstall waits until nothing of the release is left, the cleanup Job and its role included.
func (r release) uninstall() {
	r.tb.Helper()
	cleaning.Lock()
	unlock := sync.OnceFunc(cleaning.Unlock)
	defer unlock()
	r.run("uninstall")
	unlock()
	w := r.world
	kinds := "pods,daemonsets,deployments,jobs,poddisruptionbudgets,secrets,serviceaccounts,roles,rolebindings," +
		"clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings"
	w.Await("the release's pods to go", func() bool { return len(r.pods("")) == 0 })
	left, err := exec.CommandContext(r.tb.Context(), w.Lab.Tool("kubectl"), "get", kinds, "--output=name", "--selector="+r.selector(),
		"--namespace="+w.System, "--kubeconfig="+w.Lab.Kubeconfig, "--cache-dir="+r.tb.TempDir()).Output()
	w.Must(err)
	if len(left) > 0 {
		r.tb.Errorf("left behind:\n%s", left)
	}
}
