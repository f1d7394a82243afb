package e2e

import (
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func TestRerunFinishesAnInterruptedRestore(t *testing.T) {
	t.Parallel()
	build := testbed.DefaultBuild(t)
	source, target := newKeyspace(t, build, 3).fill(), newKeyspace(t, build, 2)
	want, args := source.contents(), []string{"restore", target.addr(), source.backUp(), "--yes"}
	restoresPlainKey := func(r request) bool { return r.is("RESTORE PLAIN:") }
	for _, how := range []fate{loseRequest, loseReply} {
		target.flush()
		killedAt(30, how, restoresPlainKey).run(t, args...).exits(143, "stopped by a signal")
		if written := len(target.contents()); written == 0 || written >= len(want) {
			t.Fatalf("the interrupted restore wrote %d of %d keys", written, len(want))
		}
		ctl(t, args...).exits(0)
		target.requireHolds(want)
	}
}
