package lab

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func (l *Lab) startControlPlane(ctx context.Context) error {
	var etcd, peer, api string
	for _, address := range []*string{&etcd, &peer, &api} {
		var err error
		if *address, err = FreeAddress(); err != nil {
			return err
		}
	}
	if err := l.connect("https://" + api); err != nil {
		return err
	}
	if err := l.startDaemon("etcd", nil,
		"--data-dir="+l.path("etcd"), "--unsafe-no-fsync", "--logger=zap", "--log-level=warn",
		"--listen-client-urls=http://"+etcd, "--advertise-client-urls=http://"+etcd,
		"--listen-peer-urls=http://"+peer, "--initial-advertise-peer-urls=http://"+peer,
		"--initial-cluster=default=http://"+peer,
	); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(api)
	if err := l.startDaemon("kube-apiserver", l.options.APIServerFlags,
		"--etcd-servers=http://"+etcd, "--bind-address="+host, "--advertise-address="+host, "--secure-port="+port,
		"--endpoint-reconciler-type=none", // it refuses a loopback address
		"--tls-cert-file="+l.path("serving.crt"), "--tls-private-key-file="+l.path("serving.key"),
		"--token-auth-file="+l.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+l.path("signing.key"), "--service-account-signing-key-file="+l.path("signing.key"),
		"--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged",
		"--enable-admission-plugins=PodNodeSelector",        // keeps a world's pods on its nodes
		"--disable-admission-plugins=TaintNodesByCondition", // simulated nodes are born Ready
		"--egress-selector-config-file="+l.path("egress.yaml"), "--kubelet-preferred-address-types=InternalIP",
	); err != nil {
		return err
	}
	if err := l.until(ctx, "the API server", func(ctx context.Context) error {
		return l.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	}); err != nil {
		return err
	}
	return l.startControllers(ctx)
}

func (l *Lab) startControllers(ctx context.Context) error {
	common := []string{
		"--kubeconfig=" + l.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=5000", "--kube-api-burst=5000",
	}
	if err := l.startDaemon("kube-scheduler", l.options.SchedulerFlags, common...); err != nil {
		return err
	}
	if err := l.startDaemon("kube-controller-manager", l.options.ControllerManagerFlags, append(common,
		// The three that are left out only write what nothing here reads.
		"--controllers=*,-ttl-controller,-endpoints-controller,-endpointslice-mirroring-controller",
		"--root-ca-file="+l.path("serving.crt"), "--service-account-private-key-file="+l.path("signing.key"),
		"--node-monitor-grace-period="+l.options.NodeGrace.String(),
		"--flex-volume-plugin-dir="+l.path("flex"), // its default is created outside the lab
	)...); err != nil {
		return err
	}
	return l.until(ctx, "the controller manager", func(ctx context.Context) error {
		_, err := l.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (l *Lab) connect(server string) (err error) {
	l.Kubeconfig = l.path("admin.kubeconfig")
	l.Config = &rest.Config{
		Host: server, BearerToken: l.identity.adminToken, TLSClientConfig: rest.TLSClientConfig{CAData: l.CA},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	fast := rest.CopyConfig(l.Config)
	fast.ContentType = runtime.ContentTypeProtobuf
	if l.Client, err = kubernetes.NewForConfig(fast); err != nil {
		return err
	}
	return l.writeKubeconfig(l.Kubeconfig, server, l.identity.adminToken)
}

// Tool is the path of a program that `make tools` installs, such as helm or kubectl.
func (l *Lab) Tool(name string) string { return filepath.Join(l.Root, ".tools", "bin", name) }

func (l *Lab) startDaemon(name string, extra []string, args ...string) error {
	if _, err := os.Stat(l.Tool(name)); err != nil {
		return fmt.Errorf("run `make tools` first: %w", err)
	}
	cmd := exec.Command(l.Tool(name), append(args, extra...)...)
	// Memory is cheaper here than the time spent collecting it.
	cmd.Env = []string{"GOGC=300", "HOME=" + l.Dir}
	child, err := StartChild(cmd, l.path(name+".log"))
	if err != nil {
		return err
	}
	l.daemons = append(l.daemons, child)
	l.onClose(child.Kill)
	return nil
}

// health names a part of the control plane that has exited, with its last words.
func (l *Lab) health() error {
	for _, d := range l.daemons {
		if d.Exited() {
			return fmt.Errorf("%s exited:\n%s", filepath.Base(d.cmd.Path), tail(d.Log(), 15))
		}
	}
	return nil
}

// until tries until there is no error, unless the control plane dies first.
func (l *Lab) until(ctx context.Context, what string, try func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = try(ctx)
		return last == nil, l.health()
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w (last answer: %w)", what, err, last)
	}
	return nil
}
