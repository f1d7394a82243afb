package e2e

import (
	"crypto/x509"
	"fmt"
	"slices"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

func create(c *testbed.Cluster, flags ...string) []string {
	return slices.Concat([]string{"create", "--yes"}, c.Addrs(), flags)
}

// requireUsable allows no waiting: the cluster must be ready the moment that ctl returns.
func requireUsable(t *testing.T, c *testbed.Cluster, primaries int) {
	t.Helper()
	c.RequireWhole()
	for _, s := range c.Running() {
		equal(t, "cluster_state", s.Info("cluster_state"), "ok")
		equal(t, "a link is down", s.Info("master_link_status") == "down", false)
	}
	equal(t, "primaries", len(c.Primaries()), primaries)
}

func TestCreateSpreadsOverHosts(t *testing.T) {
	t.Parallel()
	c := testbed.StartAll(t, testbed.Config{}, 6, "127.0.0.2", "127.0.0.2", "127.0.0.3", "127.0.0.3", "127.0.0.4", "127.0.0.4")
	readOnly(t).run(t, create(c, "--replicas", "1", "--simulate")...).exits(0)
	ctl(t, create(c, "--replicas", "1")...).exits(0)
	requireUsable(t, c, 3)
	ctl(t, "check", c.Addr(), "--strict").exits(0)
	equal(t, "the first share", c.Servers[0].Slots().String(), "0-5460")

	data := c.Load(testbed.Strings{Prefix: "key:", Count: 100, Size: 10})
	c.FailOver(c.ReplicaOf(c.Servers[0]))
	c.Settle()
	readOnly(t).run(t, create(c, "--replicas", "1")...).exits(0)
	ctl(t, create(c)...).exits(4, "already form a cluster")
	c.RequireIntact(data)
}

func TestCreateWithEachKindOfAddress(t *testing.T) {
	t.Parallel()
	for name, spell := range map[string]func(i int, s *testbed.Server) string{
		"names": func(_ int, s *testbed.Server) string { return fmt.Sprint("localhost:", s.Port) },
		"IPv6": func(i int, s *testbed.Server) string {
			return fmt.Sprintf([]string{"[::1]:%d", "::1:%d", "redis://[::1]:%d"}[i], s.Port)
		},
	} {
		parallel(t, name, func(t *testing.T) {
			c := testbed.StartAll(t, testbed.Config{Host: map[string]string{"IPv6": "::1"}[name]}, 3)
			if s := c.Servers[1]; s.Build.AtLeast(7, 0) {
				s.Kill()
				s.Lines = []string{fmt.Sprint("cluster-port ", testbed.ReservePort(t))}
				s.Start()
			}
			args := []string{"create", "--yes"}
			for i, s := range c.Servers {
				args = append(args, spell(i, s))
			}
			ctl(t, args...).exits(0)
			requireUsable(t, c, 3)
			data := c.Fill(slot.Of(1), 10)
			ctl(t, "reshard", spell(0, c.Servers[0]), "--to", spell(1, c.Servers[1]), "--range", "1", "--engine", "classic", "--yes").exits(0)
			c.RequireIntact(data...)
		})
	}
}

func TestCreateExaminesEveryNodeFirst(t *testing.T) {
	t.Parallel()
	c, used := testbed.StartAll(t, testbed.Config{}, 2), newTrio(t, testbed.Shape{})
	standalone, dead := testbed.Start(t, testbed.Config{Standalone: true}), testbed.Start(t, testbed.Config{})
	dead.Kill()
	readOnly(t).run(t, create(c, used.Addr())...).exits(4, "already in a cluster")
	readOnly(t).run(t, create(c, standalone.Addr())...).exits(3, "not in cluster mode")
	readOnly(t).run(t, create(c, dead.Addr())...).exits(3, dead.Addr())
	readOnly(t).run(t, create(c, fmt.Sprint("localhost:", c.Servers[0].Port))...).exits(2, "the same node")
	readOnly(t).run(t, create(c, "--replicas", "2")...).exits(2, "cannot form")
	ctl(t, create(c)...).exits(0, "fewer than 3 primaries")
	requireUsable(t, c, 2)
}

func TestCreateContinuesWhereItWasCut(t *testing.T) {
	t.Parallel()
	for _, at := range []string{"CLUSTER SET-CONFIG-EPOCH", "CLUSTER ADDSLOTS", "CLUSTER MEET", "CLUSTER REPLICATE"} {
		parallel(t, at, func(t *testing.T) {
			c := testbed.StartAll(t, testbed.Config{NodeTimeout: quickFailover}, 6)
			killedAt(2, loseReply, func(r request) bool { return r.is(at) }).run(t, create(c, "--replicas", "1")...)
			ctl(t, create(c, "--replicas", "1")...).exits(0)
			requireUsable(t, c, 3)
			equal(t, "the second share", c.Servers[1].Slots().String(), "5461-10922")
		})
	}
}

func TestCreateGivesUpAtItsDeadline(t *testing.T) {
	t.Parallel()
	parallel(t, "closed bus port", func(t *testing.T) {
		c := testbed.StartAll(t, testbed.Config{NodeTimeout: quickFailover}, 2)
		hidden := c.Add(testbed.Config{NodeTimeout: quickFailover, Lines: []string{fmt.Sprint("cluster-announce-bus-port ", testbed.ReservePort(t))}})
		ctl(t, create(c, "--wait", "2s")...).exits(1, "cannot see "+hidden.Addr(), "bus port")
		hidden.Kill()
		hidden.Lines = nil
		hidden.Start()
		ctl(t, create(c)...).exits(0)
		requireUsable(t, c, 3)
	})
	parallel(t, "certificates for servers only", func(t *testing.T) {
		certificates := testbed.NewCertificates(t, x509.ExtKeyUsageServerAuth)
		c := testbed.StartAll(t, testbed.Config{TLS: certificates, Lines: []string{"tls-auth-clients no"}}, 3)
		ctl(t, create(c, "--wait", "2s", "--tls", "--cacert", certificates.CA)...).exits(1, "cannot see", "TLS")
	})
}
