package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// documentedRules reads the ACL rules of the docs, so that the tests use exactly what they say.
func documentedRules(t *testing.T, build testbed.Build) (reading, changing string) {
	t.Helper()
	page, err := os.ReadFile("../../../docs/connecting.md")
	must(t, err)
	applies := map[string]bool{
		"all": true, "7.0 on": build.AtLeast(7, 0), "Redis 8.4": build.HasAtomic() && !build.IsValkey, "Valkey 9": build.HasAtomic() && build.IsValkey,
	}
	rulesIn := func(text string) (rules string) {
		for line := range strings.Lines(text) {
			if servers, some, _ := strings.Cut(line, ":  "); applies[servers] {
				rules += " " + strings.TrimSpace(some)
			}
		}
		return rules
	}
	before, _, _ := strings.Cut(string(page), "\nChanging:\n")
	return rulesIn(before), rulesIn(string(page))
}

func TestEveryCommandWithTLSAndTheDocumentedACL(t *testing.T) {
	t.Parallel()
	build, certificates := testbed.DefaultBuild(t), testbed.NewCertificates(t)
	reading, changing := documentedRules(t, build)
	const password = "s3cret-of-ctl"
	config := testbed.Config{TLS: certificates, User: "admin", Password: "root", NodeTimeout: quickFailover, Lines: []string{
		"user default off", "user admin on >root ~* &* +@all", "masteruser admin", "masterauth root",
		"user reader on >" + password + reading, "user changer on >" + password + changing,
	}}
	c := testbed.StartAll(t, config, 5)
	a, b, extra, replica := c.Servers[0], c.Servers[1], c.Servers[3], c.Servers[4]
	dir := t.TempDir()
	passFile := filepath.Join(dir, "password")
	must(t, os.WriteFile(passFile, []byte("\uFEFF"+password+"\r\n"), 0o600))
	tls := []string{"--tls", "--cacert", certificates.CA, "--cert", certificates.Cert, "--key", certificates.Key}
	as := func(user string, args ...string) outcome {
		t.Helper()
		o := ctl(t, slices.Concat(args, tls, []string{"--user", user, "--pass-file", passFile})...)
		if strings.Contains(o.stdout+o.stderr, password) {
			t.Fatalf("the password is in %s", o)
		}
		return o
	}
	change := func(args ...string) outcome {
		t.Helper()
		return as("changer", append(args, "--yes", "--json")...).exits(0)
	}

	change("create", a.Addr(), b.Addr(), c.Servers[2].Addr())
	for _, s := range c.Servers[:3] {
		if build.AtLeast(7, 0) {
			s.Do("FUNCTION", "LOAD", library)
		}
	}
	change("add-node", extra.Addr(), a.Addr())
	change("add-node", replica.Addr(), a.Addr(), "--replica-of", b.Addr())
	data := c.Fill(slot.Span(0, 99), 10)
	app := c.Write(testbed.Workload{Slots: slot.Span(0, 49).Union(slot.Span(5000, 5999))})
	change("reshard", a.Addr(), "--to", extra.ID(), "--range", "0-19", "--engine", "classic")
	engine := change("reshard", a.Addr(), "--to", extra.ID(), "--range", "20-39").json().Moves[0].Engine
	equal(t, "the atomic engine is used", engine == "atomic", build.HasAtomic())
	change("rebalance", a.Addr(), "--weight", extra.ID()+"=0.01", "--simulate", "--save-plan", filepath.Join(dir, "plan"))
	change("apply", filepath.Join(dir, "plan"))
	change("failover", a.Addr(), replica.ID())
	change("set-timeout", a.Addr(), "4s")
	change("config", "set", a.Addr(), "maxmemory", "1gb")
	change("call", a.Addr(), "CONFIG", "SET", "maxmemory-samples", "6")
	change("backup", a.Addr(), filepath.Join(dir, "backup"))
	app.Verify()

	// A duplicate, and a gap in the coverage.
	auth := []any{"COPY", "AUTH2", "admin", "root"}
	strand(a, replica, 50, 3, auth...)
	a.Do("CLUSTER", "DELSLOTS", 60)
	change("fix", a.Addr(), "--rescue-dir", dir, "--stray-keys", "keep")

	source := testbed.Start(t, testbed.Config{Standalone: true, TLS: certificates, Password: "other", Lines: []string{"requirepass other"}})
	source.Do("SET", "imported", "value")
	change("import", a.Addr(), "--from", source.Addr(), "--from-pass", "other")
	equal(t, "the imported key", c.OwnerOf(slot.ForKey("imported")).Do("GET", "imported"), "value")

	for _, args := range [][]string{
		{"info", a.Addr()}, {"info", a.Addr(), "--wide"}, {"top", a.Addr(), "--count", "2", "--interval", "100ms"},
		{"slots", a.Addr(), "--by", "memory"}, {"keyslot", "k", "--addr", a.Addr()}, {"call", a.Addr(), "DBSIZE"},
		{"rebalance", a.Addr(), "--by", "memory", "--simulate"}, {"fix", a.Addr(), "--simulate"},
	} {
		as("reader", args...).exits(0)
	}
	skipped := as("reader", "check", a.Addr(), "--json").exits(0).json().Skipped
	equal(t, "checks that a reader may not make", len(skipped) > 0, build.HasAtomic() && !build.IsValkey)
	as("reader", "reshard", a.Addr(), "--to", b.ID(), "--slots", "1", "--yes").exits(3)

	url := fmt.Sprintf("rediss://reader:%s@localhost:%d", password, a.Port)
	ctl(t, append([]string{"info", url}, tls[1:]...)...).exits(0)
	ctl(t, "info", url).exits(3, "fails the TLS handshake (the certificate is signed by an authority that ctl does not trust)")
	ctl(t, append([]string{"info", a.Addr()}, tls...)...).exits(3, "NOAUTH")
	ctl(t, "info", a.Addr()).exits(3, "--tls")
	for _, w := range []*wire{{env: map[string]string{"VALKEYCLI_AUTH": password}}, {env: map[string]string{"REDISCLI_AUTH": password}}} {
		w.run(t, append([]string{"--user", "reader", "--cluster", "info", a.Addr()}, tls...)...).exits(0)
	}
	(&wire{stdin: password + "\n"}).run(t, append([]string{"info", a.Addr(), "--user", "reader", "--askpass"}, tls...)...).exits(0)

	change("del-node", a.Addr(), extra.ID(), "--drain")
	extra.Kill()
	c.RequireIntact(data...)
}

func TestWeightedRebalanceUnderTheApplicationWithTheDocumentedACL(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		_, changing := documentedRules(t, testbed.DefaultBuild(t))
		config := testbed.Config{User: "admin", Password: "root", Lines: []string{
			"user default off", "user admin on >root ~* &* +@all", "masteruser admin", "masterauth root",
			"user changer on >s3cret-of-ctl" + changing,
		}}
		c := testbed.Form(t, testbed.Shape{Config: config, Primaries: 3, Empty: 1, Replicas: 1})
		data := c.Load(testbed.Strings{Prefix: "key:", Count: 20_000, Size: 50})
		app := c.Write(testbed.Workload{Rate: 2000})
		ctl(t, "rebalance", c.Addr(), "--weight", c.Servers[3].Addr()+"=0.5", "--engine", engine, "--yes",
			"--user", "changer", "--pass", "s3cret-of-ctl").exits(0)
		equal(t, "the new primary's share", c.Servers[3].Slots().Len(), 2340)
		app.Verify()
		equal(t, "writes that failed", app.Failed, 0)
		c.RequireIntact(data)
	})
}

func TestCertificateMustNameTheNode(t *testing.T) {
	t.Parallel()
	certificates := testbed.NewCertificates(t)
	s := testbed.Start(t, testbed.Config{TLS: certificates, Host: "127.0.0.2"})
	args := []string{"info", s.Addr(), "--cacertdir", filepath.Dir(certificates.CA), "--cert", certificates.Cert, "--key", certificates.Key}
	ctl(t, args...).exits(3, "handshake (certificate is valid for", "not 127.0.0.2", "--sni")
	ctl(t, append(args, "--sni", "localhost")...).exits(0)
	ctl(t, append(args, "--insecure")...).exits(0)
}
