package cli_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lastcall/lastcall/internal/cli"
	"github.com/lastcall/lastcall/test/cloud"
	"github.com/lastcall/lastcall/test/lab"
)

// programs are the names under which scripts run this binary as the tool itself.
var programs = []string{"lastcall", "kubectl-lastcall", "kubectl_complete-lastcall"}

func TestMain(m *testing.M) {
	if slices.Contains(programs, filepath.Base(os.Args[0])) {
		cli.Main()
	}
	lab.Main(m, lab.Options{})
}

// install puts the programs in a folder, and returns it.
func install(t *testing.T) string {
	t.Helper()
	self, err := os.Executable()
	dir := t.TempDir()
	for _, name := range programs {
		err = errors.Join(err, os.Symlink(self, filepath.Join(dir, name)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// ownCluster is lab.New for a story that looks at a whole cluster, and so cannot share one.
func ownCluster(t *testing.T, c cloud.Cloud) *lab.World {
	t.Helper()
	l, err := lab.Start(t.Context(), lab.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l.World(t, c)
}

// script runs a testscript, which may end with files, and returns when it has passed.
//
// Given a world, the script is its cluster's administrator, has kubectl, and finds the
// world's namespace in $NS. With nil it has no cluster. Each of env is NAME=value.
// Besides testscript's own commands there are `lastcall ARGS...`, which must exit with
// status 0, and `status N PROGRAM ARGS...`, which must exit with status N.
func script(t *testing.T, w *lab.World, text string, env ...string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "script.txtar")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.RunT(inline{t}, testscript.Params{
		Files: []string{file},
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"status": status, "lastcall": lastcall},
		Setup: func(e *testscript.Env) error {
			e.Setenv("HOME", e.WorkDir)
			e.Setenv("PATH", install(t)+":"+e.Getenv("PATH"))
			if w != nil {
				e.Setenv("KUBECONFIG", w.Lab.Kubeconfig)
				e.Setenv("NS", w.Namespace)
				e.Setenv("PATH", filepath.Dir(w.Lab.Tool("kubectl"))+":"+e.Getenv("PATH"))
			}
			e.Vars = append(e.Vars, env...)
			return nil
		},
	})
}

// start runs the tool beside the story, through the world's proxy, with an account's token.
func start(t *testing.T, w *lab.World, token string, args ...string) *lab.Process {
	t.Helper()
	return w.Start(lab.Command{Path: filepath.Join(install(t), "lastcall"), Args: args, Token: token})
}

// decode reads a file that a script has saved from -o json.
func decode[T any](t *testing.T, file string) (value T) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err := errors.Join(err, json.Unmarshal(text, &value)); err != nil {
		t.Fatal(err)
	}
	return value
}

func lastcall(ts *testscript.TestScript, negated bool, args []string) {
	status(ts, negated, append([]string{"0", "lastcall"}, args...))
}

func status(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N PROGRAM ARGS..., with no !")
	}
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// inline runs a script on the story's own goroutine, so that the story can go on after it.
type inline struct{ *testing.T }

func (inline) Parallel()                            {}
func (inline) Verbose() bool                        { return testing.Verbose() }
func (i inline) Run(_ string, f func(testscript.T)) { f(i) }
