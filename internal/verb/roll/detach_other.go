//go:build !unix

package roll

import "os/exec"

func detach(*exec.Cmd) {}
