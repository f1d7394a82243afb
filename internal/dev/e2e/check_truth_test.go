package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// mendAsAdvised runs a finding's command as it is printed, and requires that check then passes.
func (x trio) mendAsAdvised(code health.Code) {
	x.t.Helper()
	_, command, found := strings.Cut(ctl(x.t, "check", x.Addr(), "--json").exits(1).json().adviceFor(code), "ctl ")
	equal(x.t, "the advice has a command", found, true)
	verb, args, _ := strings.Cut(command, " ")
	shell(x.t, x.t.TempDir(), "ctl "+verb+" --yes "+args).exits(0)
	ctl(x.t, "check", x.Addr(), "--wait", "2s").exits(0)
}

func TestCheckTruthAboutWrites(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slot.Of(1, 200), 5)
	refuses := func(reply string) {
		t.Helper()
		equal(t, "the server answers "+reply, strings.Contains(fmt.Sprint(x.a.Try("SET", testbed.Tag(1), 1).Err()), reply), true)
		f := finding(t, x.Addr(), health.WritesRefused)
		equal(t, f.Message, strings.Contains(f.Message, reply) && f.Slots.Equal(slotsOfA), true)
	}
	wantReplicas(t, x.a)
	refuses("NOREPLICAS")
	ctl(t, x.reshard(x.c, "200")...).exits(0)
	ctl(t, x.fix()...).exits(1, "NOREPLICAS")
	x.a.Do("CONFIG", "SET", "min-replicas-to-write", 0)
	x.a.Do("CONFIG", "SET", "maxmemory", 1000)
	refuses("OOM")
	x.a.Do("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
	refuses("OOM")
	x.a.Do("CONFIG", "SET", "maxmemory", 0)
	ctl(t, "check", x.Addr()).exits(0)
	breakSaving(t, x.a)
	refuses("MISCONF")
	x.RequireIntact(data...)
}

func TestCheckTruthAboutReplicasAndSetups(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Replicas: 1})
	for _, s := range x.Servers[3:] {
		s.Do("CONFIG", "SET", "cluster-replica-no-failover", "yes")
	}
	testbed.Until(t, "the flag shows", func() bool { return x.Servers[5].View().Me().Has(topology.FlagNoFailover) })
	x.mendAsAdvised(health.NoFailover)

	x.a.Do("CONFIG", "SET", "appendonly", "yes")
	x.a.Do("CONFIG", "SET", "masterauth", "hunter-one")
	x.b.Do("CONFIG", "SET", "masterauth", "hunter-two")
	x.a.Do("ACL", "SETUSER", "app", "on", ">hunter-one")
	x.b.Do("ACL", "SETUSER", "app", "on", ">hunter-two")
	o := readOnly(t).run(t, "check", x.Addr(), "--strict", "--json").
		exits(1, "persistence-mismatch", "masterauth-mismatch", "password 2", "user-mismatch", "missing on", "login 2")
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte("hunter-one")))
	equal(t, "a secret is shown", strings.Contains(o.String(), "hunter") || strings.Contains(o.String(), digest[:8]), false)

	restartWith(t, x.Servers[5], loadBeads(t))
	x.Settle()
	ctl(t, "check", x.Addr()).exits(0, "module-mismatch")
	ctl(t, "failover", x.Addr(), x.Servers[5].ID(), "--yes").exits(0, "module")
	x.Settle()
	ctl(t, "check", x.Addr()).exits(1, "replica-incompatible")
}

func TestCheckTruthAboutChains(t *testing.T) {
	t.Parallel()
	// chain returns a replica of a's second replica. Newer servers undo a chain by themselves.
	chain := func(t *testing.T) (x trio, data []testbed.Strings, middle, last *testbed.Server, chained bool) {
		x = newTrio(t, testbed.Shape{Config: testbed.Config{NodeTimeout: quickFailover}, Empty: 2})
		data, middle, last = x.Fill(slot.Of(1), 20), x.Servers[3], x.Servers[4]
		last.Do("CLUSTER", "REPLICATE", middle.ID())
		x.Settle()
		middle.Do("CLUSTER", "REPLICATE", x.a.ID())
		testbed.Until(t, "the last replica has the keys", func() bool { return last.Try("DBSIZE").Val() == int64(20) })
		x.Settle()
		ctl(t, "info", x.Addr()).exits(0, last.Addr())
		chained = string(last.View().Me().Primary) == middle.ID()
		equal(t, "the chain stands, or the server is a newer one", chained || last.Build.AtLeast(8, 0), true)
		return x, data, middle, last, chained
	}
	parallel(t, "attached", func(t *testing.T) {
		x, _, _, last, chained := chain(t)
		if chained {
			x.mendAsAdvised(health.ChainedReplica)
		}
		equal(t, "its primary", string(last.View().Me().Primary), x.a.ID())
	})
	parallel(t, "promoted", func(t *testing.T) {
		x, data, middle, last, chained := chain(t)
		middle.Kill()
		x.a.Kill()
		if chained {
			testbed.Until(t, "the cluster notices", func() bool { return x.b.Info("cluster_state") == "fail" })
			ctl(t, "check", x.Addr()).exits(1, "--force-failover")
			o := ctl(t, x.fix("--force-failover")...)
			equal(t, o.String(), last.IsPrimary(), true)
		}
		testbed.Until(t, "it has the slots", func() bool { return last.Slots().Equal(slotsOfA) })
		equal(t, "slots with keys missing", x.Missing(data...).String(), slot.Set{}.String())
	})
}

func TestCheckTruthAboutAddresses(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	x.b.Kill()
	file := filepath.Join(x.b.Dir, "nodes.conf")
	content, err := os.ReadFile(file)
	must(t, err)
	must(t, os.WriteFile(file, regexp.MustCompile(`127\.0\.0\.1(\S+ myself)`).ReplaceAll(content, []byte("127.0.0.77$1")), 0o600))
	x.b.Start()
	testbed.Until(t, "it serves", func() bool { return x.b.Info("cluster_state") == "ok" })
	equal(t, "clients are sent to the former IP", strings.Contains(x.b.Do("CLUSTER", "SLOTS"), "127.0.0.77"), true)
	x.mendAsAdvised(health.WrongAddress)
	equal(t, "its own IP", x.b.View().Me().Addr.Host, x.b.Host)

	announce := func(port int) {
		x.b.Do("CONFIG", "SET", "cluster-announce-bus-port", x.b.View().Me().Bus)
		x.b.Do("CONFIG", "SET", "cluster-announce-port", port)
		for _, s := range []*testbed.Server{x.a, x.c} {
			testbed.Until(t, "the port is known", func() bool { return s.View().Member(x.b.View().Self).Addr.Port == port })
		}
	}
	announce(testbed.ReservePort(t))
	finding(t, x.b.Addr(), health.WrongAddress)
	announce(x.a.Port)
	finding(t, x.b.Addr(), health.SharedAddress)
}
