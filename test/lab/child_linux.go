package lab

import "syscall"

// The child has a process group of its own, so that Ctrl-C reaches only the parent,
// which then stops things in order.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
