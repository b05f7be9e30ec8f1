// Package logind reads whether a host will wait for kubelet when it shuts down.
//
// Kubelet's graceful shutdown rests on a delay lock that it takes from systemd-logind,
// and on logind's InhibitDelayMaxSec, the longest that any lock is honoured. If some file
// caps that below kubelet's shutdown period, kubelet takes no lock, and says so only in its
// own log. The agent reads both facts and publishes them on its Node for `lastcall doctor`.
//
// Asking logind would need the host's D-Bus socket, which is far more power than the
// question deserves. So this package reads files that anyone may read, under read-only
// mounts of [Folders]. It sees the configuration as saved, which logind applies when it
// starts or reloads. What cannot be read is unknown, never fine.
package logind

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Annotation is the Node annotation that holds a [State] as JSON.
const Annotation = "lastcall.io/host"

const inhibitFolder = "/run/systemd/inhibit"

// Folders lists the host folders to mount, each at its own path under the root given to [Read].
//
// It names only parts of /run/systemd, because the rest holds systemd's sockets. It names
// all of /usr, because /usr/local/lib/systemd is usually absent, and a container runtime
// cannot create a missing folder on a read-only /usr.
func Folders() []string {
	return []string{"/etc/systemd", inhibitFolder, "/run/systemd/logind.conf.d", "/usr"}
}

// Infinity is the DelayMaxSeconds of a logind that waits without limit.
const Infinity = math.MaxInt32

// State is one reading of a host. Its JSON form is stored on the Node.
type State struct {
	// Known is false if anything could not be read. Only Reason is then set.
	Known  bool   `json:"known"`
	Reason string `json:"reason,omitempty"`
	// KubeletLock is whether kubelet holds a delay lock on shutdown.
	KubeletLock bool `json:"kubeletLock"`
	// DelayMaxSeconds is InhibitDelayMaxSec, rounded down.
	DelayMaxSeconds int64 `json:"delayMaxSeconds"`
	// DelayMaxFile is the host file whose setting wins, or "" for logind's default.
	DelayMaxFile string `json:"delayMaxFile,omitempty"`
}

// Read reads the host whose [Folders] are mounted under root.
func Read(root string) State {
	state, err := host(root).state()
	if err != nil {
		return State{Reason: err.Error()}
	}
	return state
}

func (h host) state() (State, error) {
	// Without this, a folder that is not mounted would read as one with no settings.
	for _, folder := range Folders() {
		if _, err := os.Stat(h.local(folder)); err != nil {
			return State{}, onHost(folder, err)
		}
	}
	lock, err := h.kubeletLock()
	if err != nil {
		return State{}, err
	}
	seconds, file, err := h.delayMax()
	return State{Known: true, KubeletLock: lock, DelayMaxSeconds: seconds, DelayMaxFile: file}, err
}

// kubeletLock looks through logind's record of each lock. The format is private to
// systemd, so a record that lacks the expected fields is an error and not a "no".
func (h host) kubeletLock() (bool, error) {
	entries, err := os.ReadDir(h.local(inhibitFolder))
	if err != nil {
		return false, onHost(inhibitFolder, err)
	}
	var doubt error
	for _, entry := range entries {
		// A record's name is a number. Beside it are its pipe, N.ref, and temporary files.
		if strings.Contains(entry.Name(), ".") {
			continue
		}
		name := path.Join(inhibitFolder, entry.Name())
		text, err := h.read(name)
		fields := recordFields(text)
		switch {
		case errors.Is(err, os.ErrNotExist): // released just now
		case err != nil:
			doubt = err
		case fields["WHAT"] == "" || fields["MODE"] == "":
			doubt = fmt.Errorf("%s: unknown format", name)
		case fields["WHO"] == "kubelet" && fields["MODE"] == "delay" && slices.Contains(strings.Split(fields["WHAT"], ":"), "shutdown"):
			return true, nil
		}
	}
	return false, doubt
}

func recordFields(text string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[key] = strings.Trim(value, `"`) // recent versions may quote a value
	}
	return fields
}

// host is the folder under which the host's folders are mounted.
type host string

func (h host) local(name string) string { return filepath.Join(string(h), filepath.FromSlash(name)) }
