package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func TestContextThroughAClustersLife(t *testing.T) {
	t.Parallel()
	x := testbed.StartAll(t, testbed.Config{}, 3)
	a, b, c := x.Servers[0], x.Servers[1], x.Servers[2]
	home := t.TempDir()
	folder := filepath.Join(home, ".config", "ctl")
	must(t, os.MkdirAll(folder, 0o755))
	write := func(name, content string) {
		must(t, os.WriteFile(filepath.Join(folder, name+".yaml"), []byte(content), 0o600))
	}
	run := func(line string) outcome { return shell(t, t.TempDir(), line, "HOME="+home, "XDG_CONFIG_HOME=") }
	nodes := fmt.Sprintf("nodes: [%s]\n", strings.Join(x.Addrs(), ", "))
	write("prod", nodes+fmt.Sprintf("replicas: 0\nlimit-bytes: 50MB\nzones: {%s: east, gone.invalid: west}\nweights: {%s: 2, gone.invalid:1: 5}\n", a.Addr(), c.Addr()))

	run("ctl create --context prod --yes").exits(0, "zone for gone.invalid")
	data := x.Fill(slotsOfA.Head(5), 10)
	run("CTL_CONTEXT=prod ctl info --json").exits(0, "east")
	run("CTL_CONTEXT=missing ctl info " + a.Addr()).exits(0)
	run("ctl info --context prod "+a.Addr()).exits(2, "takes the place of the address")
	run("CTL_CONTEXT=prod CTL_ADDR="+a.Addr()+" ctl info").exits(2, "both")
	run("ctl rebalance --context prod --yes --weight "+c.Addr()+"=1").exits(0, "Nothing to move")
	run("ctl rebalance --context prod --yes").exits(0, "weight for gone.invalid:1")
	equal(t, "the slots of the heavy node", c.Slots().Len(), 8192)

	successor := x.Add(c.Config)
	run("ctl add-node --context prod --yes " + successor.Addr() + " --replica-of " + c.Addr()).exits(0)
	run("CTL_CONTEXT=prod ctl failover --yes " + successor.Addr()).exits(0)
	run("ctl rebalance --context prod --yes").exits(0, "Nothing to move")

	added := x.Add(c.Config)
	run("ctl add-node --context prod --rebalance --yes " + added.Addr()).exits(0)
	equal(t, "the heavy shard's slots, in hundreds", successor.Slots().Len()/100, 65)
	refused := run("ctl del-node --context prod --yes " + added.Addr()).exits(4)
	suggested := regexp.MustCompile(`ctl del-node --context prod \w+ --drain`).FindString(refused.stderr)
	run(suggested + " --yes").exits(0)
	equal(t, "the heavy shard's slots", successor.Slots().Len(), 8192)
	equal(t, "a light shard's slots", b.Slots().Len(), 4096)
	added.Kill()
	x.RequireIntact(data...)

	for line, want := range map[string]string{
		"yes: true": "line 2: a context cannot hold yes", "accept-data-loss: true": "line 2: a context cannot hold", "move: true": "line 2: a context cannot hold",
		"limit-byte: 1": "line 2:", "limit-bytes: much": "line 2: limit-bytes", "pipeline: 0": "line 2:", "threshold: 200": "line 2: threshold",
		"user: [a, b]": "line 2: user takes one", "pass-file: absent": filepath.Join(folder, "absent"),
	} {
		write("bad", nodes+line)
		o := ctl(t, "info", "--context", filepath.Join(folder, "bad.yaml")).exits(2)
		if !strings.Contains(strings.Join(strings.Fields(o.stderr), " "), want) {
			t.Errorf("want %q from %s", want, o)
		}
	}
}
