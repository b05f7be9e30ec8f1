//go:build interop

// Package aws_test runs the AWS providers against software that we did not write: moto,
// and AWS's own amazon-ec2-metadata-mock. `make test-interop` fetches both.
package aws_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	mock "github.com/lastcall/lastcall/test/cloud/aws"
)

// serve runs a tool on a free loopback port until the test ends, and returns its URL.
// The tool gets the port after its other arguments, and none of the user's settings.
func serve(t *testing.T, tool string, args ...string) string {
	t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().(*net.TCPAddr)
	_ = listener.Close()
	url := "http://" + address.String()

	home := t.TempDir()
	log := must(os.Create(filepath.Join(home, "log")))
	cmd := exec.CommandContext(t.Context(), must(filepath.Abs("../../../.tools/bin/"+tool)), append(args, "--port", strconv.Itoa(address.Port))...)
	// Moto's Python takes an empty variable for a setting.
	env := slices.DeleteFunc(mock.Env(url), func(pair string) bool { return strings.HasSuffix(pair, "=") })
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = append(env, "HOME="+home), home, log, log
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v: run `make test-interop`, which fetches it", err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // it is killed as the test's context ends
		_ = log.Close()
		if t.Failed() {
			t.Logf("%s said:\n%s", tool, must(os.ReadFile(log.Name())))
		}
	})
	for start := time.Now(); time.Since(start) < 2*time.Minute; time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address.String()); err == nil {
			_ = conn.Close()
			return url
		}
	}
	t.Fatalf("%s never listened", tool)
	return ""
}

// must is for setting a scene, where a failure is no finding about the product.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
