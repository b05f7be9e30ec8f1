package cli_test

import "testing"

func TestKubectlHabits(t *testing.T) {
	t.Parallel()
	script(t, nil, `
lastcall --version
stdout '^lastcall \S+\n$'
exec kubectl-lastcall --help
stdout 'kubectl lastcall'
status 2 lastcall --frobnicate
stderr '^error: unknown flag: --frobnicate; see .lastcall --help.$'
! stdout .
`)
}
