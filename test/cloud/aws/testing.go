package aws

import (
	"strings"
	"testing"
)

// InProcess starts an account for a test that runs the SDK itself, and closes it afterwards.
// It sets the process's environment, so the test cannot be parallel.
func InProcess(t testing.TB) *Cloud {
	c := New()
	t.Cleanup(c.Close)
	Setenv(t, c.Env())
	return c
}

// Setenv sets the variables that [Env] lists, until the test ends.
func Setenv(t testing.TB, env []string) {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}
