package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func TestJSONSaysWhetherTheClusterChanged(t *testing.T) {
	t.Parallel()
	x := newTrio(t, withoutReplicas())
	data, extra := x.Fill(slotsOfA.Head(5), 3), testbed.Start(t, x.a.Config)
	source, _ := standalone(t, testbed.Config{}, 5)
	changed := func(code int, args ...string) bool {
		t.Helper()
		var doc struct{ Changed *bool }
		o := ctl(t, append(args, "--json")...).exits(code)
		if must(t, json.Unmarshal([]byte(o.stdout), &doc)); doc.Changed == nil {
			t.Fatalf("no changed in %s", o)
		}
		return *doc.Changed
	}
	open(x.a, x.b, 4)
	for _, args := range [][]string{
		x.fix(), x.reshard(x.b, "0-3"), x.importFrom(source), {"set-timeout", x.Addr(), "4s", "--yes"},
		{"add-node", extra.Addr(), x.Addr(), "--yes"}, {"del-node", x.Addr(), extra.Addr(), "--yes"},
	} {
		equal(t, args[0]+" --simulate", changed(0, append(args, "--simulate")...), false)
		equal(t, args[0], changed(0, args...), true)
		equal(t, args[0]+" again", changed(0, args...), false)
	}
	equal(t, "a read", changed(0, "call", x.Addr(), "PING"), false)
	equal(t, "a backup", changed(0, "backup", x.Addr(), t.TempDir()), false)
	equal(t, "a refusal", changed(4, "rebalance", x.Addr()), false)
	equal(t, "no answer", changed(3, "rebalance", fmt.Sprint("127.0.0.1:", testbed.ReservePort(t)), "--yes"), false)
	x.RequireIntact(data...)
}
