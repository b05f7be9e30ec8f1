//go:build !linux

package lab

import "syscall"

// Only Linux ties a child to its parent. Elsewhere the child stays in the terminal's
// process group, so that Ctrl-C at least reaches it.
func dieWithParent() *syscall.SysProcAttr { return nil }
