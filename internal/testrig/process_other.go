//go:build !linux

package testrig

import "syscall"

// dieWithParent does nothing here: only Linux ties a child to its parent's life.
func dieWithParent() *syscall.SysProcAttr { return nil }
