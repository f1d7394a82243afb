//go:build unix

package roll

import (
	"os/exec"
	"syscall"
)

// detach keeps the terminal and its signals from the command, and lets a timeout end its children too.
func detach(sh *exec.Cmd) {
	sh.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	sh.Cancel = func() error { return syscall.Kill(-sh.Process.Pid, syscall.SIGTERM) }
}
