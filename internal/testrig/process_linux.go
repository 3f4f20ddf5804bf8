package testrig

import "syscall"

// dieWithParent keeps a child from outliving a test binary that timed out.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
