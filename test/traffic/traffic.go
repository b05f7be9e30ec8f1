// Package traffic sends real HTTP requests to real processes in the lab, so that
// "no request failed" is counted and not inferred.
//
// There are three parts. A [Runtime] runs test/app as a pod's process, the way a
// kubelet would. A [Proxy] stands for kube-proxy: it follows a Service's real
// EndpointSlices, late. A [Load] is the clients.
//
//	pods := traffic.NewRuntime(t, w)
//	w.Deployment(traffic.Graceful(lab.App{Name: "web", Stop: 5 * time.Second}))
//	w.Service("web")
//	w.Settle()
//	load := pods.Proxy("web", time.Second).Load()
//	// … drain a node …
//	counts := load.Stop()
//
// Everything listens on loopback. The pods' own addresses are made up, and never dialled.
package traffic

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lastcall/lastcall/test/lab"
)

const (
	image                 = "lab.invalid/app"
	publicPort, adminPort = "http", "admin"
)

// oneShot makes a connection for each request. On one that it had reused, Go would
// quietly send a failed request again.
var oneShot = &http.Transport{DisableKeepAlives: true}

// Graceful has an app run test/app, set up as in docs/graceful-apps.md. Its Start is the
// warm-up, and its Stop the time that the preStop hook gives proxies. Its Edit comes last.
func Graceful(a lab.App) lab.App {
	edit := a.Edit
	a.Image = image
	a.Edit = func(pod *corev1.PodTemplateSpec) {
		admin := func(path string) *corev1.HTTPGetAction {
			return &corev1.HTTPGetAction{Path: path, Port: intstr.FromString(adminPort)}
		}
		c := &pod.Spec.Containers[0]
		c.Args = []string{"--warm-up=" + a.Start.String(), "--propagation=" + a.Stop.String()}
		c.Ports = []corev1.ContainerPort{{Name: publicPort, ContainerPort: 8080}, {Name: adminPort, ContainerPort: 8081}}
		c.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{HTTPGet: admin("/drain")}}
		c.ReadinessProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: admin("/readyz")},
			PeriodSeconds: 1, FailureThreshold: 1,
			TimeoutSeconds: 30, // a busy machine is not an unready pod
		}
		if edit != nil {
			edit(pod)
		}
	}
	return a
}
