package traffic

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/lastcall/lastcall/test/lab"
)

// Runtime runs the pods of a world's [Graceful] apps.
type Runtime struct {
	t      lab.T
	world  *lab.World
	binary string

	mu        sync.Mutex
	addresses map[types.UID]string // of the processes that are running
}

// NewRuntime builds test/app, and has the world's nodes run it.
func NewRuntime(t lab.T, w *lab.World) *Runtime {
	t.Helper()
	binary, err := w.Lab.Program("test/app")
	w.Must(err)
	r := &Runtime{t: t, world: w, binary: binary, addresses: map[types.UID]string{}}
	w.SetRuntime(image, r)
	return r
}

// Run is a container's life: the readiness probe from start to end, then the preStop
// hook, SIGTERM, and SIGKILL when ctx ends.
func (r *Runtime) Run(ctx context.Context, s *lab.Sandbox) error {
	container := s.Pod.Spec.Containers[0]
	args := append([]string{"--name=" + s.Pod.Name, "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"}, container.Args...)
	process, err := r.world.Launch(lab.Command{Name: s.Pod.Name, Path: r.binary, Args: args, Node: s.Node})
	if err != nil {
		return err
	}
	running, exited := context.WithCancel(ctx)
	var kubelet sync.WaitGroup
	kubelet.Go(func() {
		ports, err := awaitPorts(running, process)
		if err != nil {
			return // it has exited, or is being killed
		}
		// Once the process is gone, its port may be given to another.
		r.setAddress(s.Pod.UID, ports[publicPort])
		defer r.setAddress(s.Pod.UID, "")
		kubelet.Go(func() { ports.probe(running, container.ReadinessProbe, s) })
		select {
		case <-s.Stopping():
			ports.preStop(running, container.Lifecycle)
			process.Signal(syscall.SIGTERM)
		case <-running.Done():
		}
		<-running.Done()
	})

	select {
	case <-process.Done():
	case <-ctx.Done():
		process.Kill()
	}
	exited()
	kubelet.Wait()
	if status := process.ExitCode(); status != 0 {
		return fmt.Errorf("exit status %d", status)
	}
	return nil
}

func (r *Runtime) setAddress(pod types.UID, address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addresses[pod] = address
}

// address is "" for a pod whose process is not running.
func (r *Runtime) address(pod types.UID) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.addresses[pod]
}

// ports is where a process really listens, by the names of its container's ports.
type ports map[string]string

// awaitPorts reads the app's first line of log.
func awaitPorts(ctx context.Context, process *lab.Process) (ports, error) {
	var said struct{ Listen, Admin string }
	err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		first, _, _ := strings.Cut(process.Log(), "\n")
		return json.Unmarshal([]byte(first), &said) == nil && said.Listen != "", nil
	})
	return ports{publicPort: said.Listen, adminPort: said.Admin}, err
}

func (p ports) probe(ctx context.Context, probe *corev1.Probe, s *lab.Sandbox) {
	s.SetReady(probe == nil)
	if probe == nil {
		return
	}
	var failures int32
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		attempt, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
		defer cancel()
		if p.call(attempt, probe.HTTPGet) == nil {
			failures = 0
			s.SetReady(true)
		} else if failures++; failures >= probe.FailureThreshold && ctx.Err() == nil {
			s.SetReady(false)
		}
	}, time.Duration(probe.PeriodSeconds)*time.Second)
}

func (p ports) preStop(ctx context.Context, hooks *corev1.Lifecycle) {
	if hooks != nil && hooks.PreStop != nil {
		_ = p.call(ctx, hooks.PreStop.HTTPGet) // kubelet too goes on to SIGTERM whatever the answer
	}
}

func (p ports) call(ctx context.Context, action *corev1.HTTPGetAction) error {
	if action == nil || p[action.Port.StrVal] == "" {
		return fmt.Errorf("the lab runs only an httpGet to port %s or %s", publicPort, adminPort)
	}
	_, err := get(ctx, "http://"+p[action.Port.StrVal]+action.Path)
	return err
}

// get returns the body of a whole answer with status 200.
func get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := oneShot.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	text := strings.TrimSpace(string(body))
	if response.StatusCode != http.StatusOK {
		return "", errors.New(cmp.Or(text, response.Status))
	}
	return text, err
}
