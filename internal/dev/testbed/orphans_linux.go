package testbed

import "syscall"

// diesWithParent keeps a killed test run from leaving servers behind.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
