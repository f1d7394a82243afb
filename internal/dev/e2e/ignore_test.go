package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func TestIgnoreSilencesWarningsOnly(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	ctl(t, "check", x.Addr(), "--strict", "--ignore", "no-replica").exits(1, "single-host").lacks("no-replica")
	ctl(t, "check", x.Addr(), "--strict", "--ignore", "no-replica", "--ignore", "single-host", "--json").exits(0, `"status": "ok"`)
	ctl(t, "top", x.Addr(), "--count", "1", "--ignore", "no-replica,single-host").exits(0).lacks("no-replica", "single-host")
	ctl(t, "check", x.Addr(), "--ignore", "no-replicas").exits(2, "no-replica, ")
	ctl(t, "check", x.Addr(), "--ignore", "open-slot").exits(2, "is an error")

	file := filepath.Join(t.TempDir(), "prod.yaml")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "nodes: [%s]\nignore: [no-replica, single-host]\n", x.Addr()), 0o600))
	ctl(t, "check", "--context", file, "--strict").exits(0)
}
