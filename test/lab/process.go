package lab

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Command says how to run a program in a world.
type Command struct {
	// Name labels its log and its calls. A number is added if the name is taken.
	Name string
	Path string
	// Of two values for a flag or variable, the later counts. Env follows [World.Env].
	Args, Env []string
	// Token, if set, goes into a $KUBECONFIG that leads through [World.API].
	Token string
	// Node, if set, is the machine that it runs on, and dies with.
	Node *Node
	// Daemon gives it a --listen address on loopback, and its Name as $POD_NAME.
	Daemon bool
}

// Process is a running program. It is killed when its world ends, and its log is
// shown if the story failed.
type Process struct {
	*Child
	Name    string
	Address string // where a daemon listens

	world   *World
	command Command
}

// Start is [World.Launch] for a story's own goroutine.
func (w *World) Start(c Command) *Process {
	w.t.Helper()
	p, err := w.Launch(c)
	w.Must(err)
	return p
}

// Launch starts a program, and does not wait for it. A [Runtime] may call it.
func (w *World) Launch(c Command) (*Process, error) {
	if err := checkMetadataURL(c); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(w.Lab.Dir, "process-")
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	p := &Process{Name: w.unusedName(cmp.Or(c.Name, filepath.Base(c.Path))), world: w, command: c}
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Dir, cmd.Env = dir, w.Env()
	if c.Token != "" {
		server, err := w.API.Serve(p.Name)
		if err != nil {
			return nil, err
		}
		kubeconfig := filepath.Join(dir, "kubeconfig")
		if err := w.Lab.writeKubeconfig(kubeconfig, server, c.Token); err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig)
	}
	if c.Daemon {
		var release func()
		if p.Address, release, err = reserveAddress(); err != nil {
			return nil, err
		}
		context.AfterFunc(w.Context(), release)
		cmd.Args, cmd.Env = append(cmd.Args, "--listen="+p.Address), append(cmd.Env, "POD_NAME="+p.Name)
	}
	cmd.Env = append(cmd.Env, c.Env...)
	if p.Child, err = StartChild(cmd, filepath.Join(dir, "log")); err != nil {
		return nil, err
	}
	w.processes = append(w.processes, p)
	return p, nil
}

func (w *World) unusedName(stem string) string {
	name := stem
	for i := 2; slices.ContainsFunc(w.processes, func(p *Process) bool { return p.Name == name }); i++ {
		name = fmt.Sprintf("%s-%d", stem, i)
	}
	return name
}

// Processes lists every program that the world has started.
func (w *World) Processes() []*Process {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.processes)
}

// Restart kills the process if it still runs, and starts it again under the same pod
// name, as kubelet restarts a container. It does not wait for readiness.
func (p *Process) Restart() *Process {
	p.world.t.Helper()
	p.Kill()
	c := p.command
	if c.Daemon {
		c.Env = append([]string{"POD_NAME=" + p.Name}, c.Env...)
	}
	return p.world.Start(c)
}

// AwaitReady waits for a daemon's /readyz, and returns p.
func (p *Process) AwaitReady() *Process {
	p.world.t.Helper()
	p.await("be ready", func() bool {
		status, _ := p.Get("/readyz")
		return status == http.StatusOK
	})
	return p
}

// AwaitLog waits until the process has written some text.
func (p *Process) AwaitLog(text string) {
	p.world.t.Helper()
	p.await(fmt.Sprintf("log %q", text), func() bool { return strings.Contains(p.Log(), text) })
}

func (p *Process) await(what string, done func() bool) {
	p.world.t.Helper()
	p.world.Await(p.Name+" to "+what, func() bool {
		exited, ok := p.Exited(), done()
		if exited && !ok {
			p.world.t.Fatalf("%s was to %s, but exited with status %d: %s", p.Name, what, p.ExitCode(), tail(p.Log(), 1))
		}
		return ok
	})
}

// AwaitExit waits for the process to exit, and returns its status.
func (p *Process) AwaitExit() int {
	p.world.t.Helper()
	p.world.Await(p.Name+" to exit", p.Exited)
	return p.ExitCode()
}

// Calls lists the process's calls to the API server.
func (p *Process) Calls() Calls { return p.world.API.Calls(Match{By: p.Name}) }

// probes asks for no compression, as each compressor that a daemon pools adds a megabyte to the heap that is being measured.
var probes = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

// Get asks a daemon for a path. With no answer the status is 0, and the body says why.
func (p *Process) Get(path string) (status int, body string) {
	response, err := probes.Get("http://" + p.Address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

// Metric scrapes a daemon, and sums the series of one name that have all the given
// labels, each written as in the scrape: `kind="preemption"`. No series sums to 0.
func (p *Process) Metric(name string, labels ...string) float64 {
	p.world.t.Helper()
	status, body := p.Get("/metrics")
	if status != http.StatusOK {
		p.world.t.Fatalf("scraping %s: %d %s", p.Name, status, body)
	}
	return p.world.sumSeries(body, name, labels)
}

// APIServerMetric is [Process.Metric] for the API server, which all worlds share.
func (w *World) APIServerMetric(name string, labels ...string) float64 {
	w.t.Helper()
	body, err := w.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(w.Context())
	w.Must(err)
	return w.sumSeries(string(body), name, labels)
}

func (w *World) sumSeries(scrape, name string, labels []string) (sum float64) {
	w.t.Helper()
	for line := range strings.Lines(scrape) {
		named := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		if named && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			w.Must(err)
			sum += value
		}
	}
	return sum
}
