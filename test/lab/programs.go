package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

func checkout() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout with `go env`: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(out))), nil
}

// Program builds a main package of this checkout, such as "cmd/lastcall-agent", once
// for the lab, and returns the binary's path.
func (l *Lab) Program(pkg string) (string, error) {
	build, _ := l.programs.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return l.build(pkg) }))
	return build.(func() (string, error))()
}

// otherSource is another checkout whose programs are run, to see a test fail on an earlier release. It is usually "".
func otherSource() string { return os.Getenv("LAB_SOURCE") }

// build links into a folder that all labs share, where Go finds the binary up to date
// and skips the link. The lab runs a copy, which no later build can disturb.
func (l *Lab) build(pkg string) (string, error) {
	source := l.Root
	if other := otherSource(); other != "" && strings.HasPrefix(pkg, "cmd/") {
		source = other
	}
	folder, build := "lab", []string{"go", "build", "-buildvcs=false"}
	if l.options.Race {
		folder, build = "lab-race", append(build, raceFlags...)
	}
	built := filepath.Join(source, ".tools", folder, pkg)
	own := filepath.Join(l.Dir, "bin", path.Base(pkg))
	for _, file := range []string{built, own} {
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return "", err
		}
	}
	lock, err := os.Create(built + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	// Were the copy written from here, a child forked meanwhile would hold it open for
	// writing, and running it would fail with "text file busy".
	for _, args := range [][]string{append(build, "-o", built, "./"+pkg), {"cp", built, own}} {
		cmd := exec.CommandContext(l.ctx, args[0], args[1:]...)
		cmd.Dir = source
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
	}
	return own, nil
}

// Agent starts lastcall-agent on a node, and waits until it is ready. It dies when
// the node loses power.
func (w *World) Agent(n *Node, args ...string) *Process {
	w.t.Helper()
	return w.Start(w.AgentCommand(n, args...)).AwaitReady()
}

// Queue starts a lastcall-queue for this world's cloud and nodes, and waits until it is ready.
func (w *World) Queue(args ...string) *Process {
	w.t.Helper()
	return w.Start(w.QueueCommand(args...)).AwaitReady()
}

// Controller starts a lastcall-controller for this world's agents, and waits until it leads and
// has read the cluster. Start a standby from ControllerCommand.
func (w *World) Controller(args ...string) *Process {
	w.t.Helper()
	p := w.Start(w.ControllerCommand(args...)).AwaitReady()
	p.AwaitLog("ready to take drains up")
	return p
}

// ControllerCommand is what Controller starts.
func (w *World) ControllerCommand(args ...string) Command {
	w.t.Helper()
	c := w.daemon("lastcall-controller", nil, args)
	c.Name = "controller"
	return c
}

// AgentCommand is what Agent starts, for stories that change it or expect it to fail.
func (w *World) AgentCommand(n *Node, args ...string) Command {
	w.t.Helper()
	metadata := w.Lab.nowhere
	if n.Machine != nil {
		metadata = n.Machine.MetadataURL()
	}
	c := w.daemon("lastcall-agent", n, append([]string{"--metadata-url=" + metadata}, args...))
	c.Name, c.Env = "agent-"+n.Name, append(c.Env, "NODE_NAME="+n.Name)
	return c
}

// QueueCommand is what Queue starts.
func (w *World) QueueCommand(args ...string) Command {
	w.t.Helper()
	c := w.daemon("lastcall-queue", nil, append([]string{"--queue=" + w.Cloud.Queue(), "--node-selector=" + w.NodeSelector()}, args...))
	c.Name = "queue"
	return c
}

func (w *World) daemon(program string, n *Node, args []string) Command {
	w.t.Helper()
	binary, err := w.Lab.Program("cmd/" + program)
	w.Must(err)
	token, installed := w.account(program, n)
	if otherSource() != "" {
		installed = nil // an earlier release would refuse this chart's flags, and fail every test for that alone
	}
	return Command{
		Path: binary, Args: append(installed, args...), Env: []string{"POD_NAMESPACE=" + w.System},
		Token: token, Node: n, Daemon: true,
	}
}
