package topology_test

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

var expand = strings.NewReplacer("<a>", strings.Repeat("a", 40), "<b>", strings.Repeat("b", 40), " T", " 1700000000000").Replace

func describe(m *topology.Member) string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s@%d %s %s %v %s e%d %s open:%s", m.Addr, m.Bus, m.Hostname, m.Zone, m.Flags, m.Primary.Short(), m.Epoch, m.Slots, m.Marked())), " ")
}

func TestParseViewShapes(t *testing.T) {
	for line, want := range map[string]string{
		"<a> 127.0.2.1:7000 myself,master - 0 0 4 connected 0-16383":                                     "127.0.2.1:7000@0 [myself master] e4 0-16383 open:",
		"<a> :7000@17000 myself,master - 0 0 0 connected":                                                ":7000@17000 [myself master] e0 open:",
		"<a> 127.0.2.2:7001 handshake - T 0 0 disconnected":                                              "127.0.2.2:7001@0 [handshake] e0 open:",
		"<a> :0@0 master,fail?,noaddr - T T 3 disconnected 10923-16383":                                  ":0@0 [master fail? noaddr] e3 10923-16383 open:",
		"<a> :0@0 slave,fail,noaddr <b> T T 4 disconnected":                                              ":0@0 [slave fail noaddr] bbbbbbbb e4 open:",
		"<a> 127.0.2.1:6379 myself,master - 0 0 1 connected 0-5460 [1->-<b>]":                            "127.0.2.1:6379@0 [myself master] e1 0-5460 open:1",
		"<a> 127.0.2.4:7000@17000 myself,slave <b> 0 0 9 connected [8168-<-<b>]":                         "127.0.2.4:7000@17000 [myself slave] bbbbbbbb e9 open:8168",
		"<a> 127.0.2.5:7006 slave <b> 0 T 4 connected 0":                                                 "127.0.2.5:7006@0 [slave] bbbbbbbb e4 0 open:",
		"<a> 127.0.2.1:7000@1 master,nofailover,new - 0 T 8 connected 4096 12288-16383":                  "127.0.2.1:7000@1 [master nofailover new] e8 4096,12288-16383 open:",
		"<a> 127.0.2.1:6379@16379,n0.example.test master - 0 0 1 connected":                              "127.0.2.1:6379@16379 n0.example.test [master] e1 open:",
		"<a> 127.0.2.1:6379@16379, master - 0 0 1 connected":                                             "127.0.2.1:6379@16379 [master] e1 open:",
		"<a> n1-svc:6379@16379 master - 0 T 2 connected":                                                 "n1-svc:6379@16379 [master] e2 open:",
		"<a> 127.0.2.1:0@17000,,availability-zone=z,tls-port=7000,shard-id=<b> master - 0 T 1 connected": "127.0.2.1:7000@17000 z [master] e1 open:",
		"<a> 2001:db8::8d:3:6382@16382 master - 0 T 16 connected":                                        "[2001:db8::8d:3]:6382@16382 [master] e16 open:",
	} {
		if view, err := topology.ParseView(expand(line)); err != nil || describe(view.Members[0]) != want {
			t.Errorf("%s: got %v, want %s", line, cmp.Or[any](err, view), want)
		}
	}
}

const listing = `<a> 127.0.2.1:7000@17000 myself,master - 0 0 1 connected 0-8191
<b> 127.0.2.2:7000@17000 master - 0 T 2 connected 8192-16383
`

func TestParseViewOfPastes(t *testing.T) {
	clean := expand(listing)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	for name, pasted := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":  "\uFEFF" + clean,
		"UTF-16":           utf16,
		"indented":         "\n\t" + strings.ReplaceAll(clean, "\n", " \n\n    "),
		"no-break spaces":  strings.ReplaceAll(clean, " ", "\u00a0"),
		"nodes.conf":       clean + "vars currentEpoch 2 lastVoteEpoch 0\n",
		"redis-cli prompt": "127.0.2.1:7000> CLUSTER NODES\n" + clean + "127.0.2.1:7000> ",
		"kubectl":          "Defaulted container \"redis\" out of: redis, metrics, init (init)\n" + clean,
		"shell prompt":     "op@db1:~$ redis-cli -a x cluster nodes\nWarning: Using a password with '-a' may not be safe.\n" + clean + "op@db1:~$",
		"code fence":       "```text\n" + clean + "```",
	} {
		content, err := text.Read(strings.NewReader(pasted), topology.MaxListingBytes)
		if err != nil {
			t.Fatal(err)
		}
		want, _ := topology.ParseView(clean)
		if got, err := topology.ParseView(content); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v and %v", name, got, err)
		}
	}
}

func TestParseViewNamesTheDamagedLine(t *testing.T) {
	third := strings.Repeat("c", 40)
	for _, line := range []string{
		"cccccccc:0@0 fail? - T 0 0 disconnected",
		third[1:] + " 127.0.2.3:6379@16379 master - 0 T 2 connected 5461-10922",
		"# " + third + " 127.0.2.3:6379@16379 master - 0 T 2 connected",
		third + " 127.0.2.3:6379@16379 master - 0 T 2 connecte 5461-10922",
		third + " 127.0.2.3:7002@17002 slave,fail",
		third + " 127.0.2.3:7002 mastr - 0 0 1 connected",
		third + " 127.0.2.3:7002 master - 0 0 1 connected 5461-109",
		third + " 127.0.2.3:7002 master - 0 0 1 connected 16384",
		third + " 127.0.2.3:7002 master - 0 0 1 connected [1->-abc]",
		third + " 127.0.2.3:7002 myself,master - 0 0 1 connected",
		"<a> 127.0.2.3:7002 master - 0 0 1 connected",
		"12288-16383",
		"connected 0-5460 >",
		"[1->",
	} {
		if _, err := topology.ParseView(expand(listing + line)); err == nil || !strings.HasPrefix(err.Error(), "line 3: ") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestParseSeeds(t *testing.T) {
	for input, want := range map[string]string{
		"h:1":                       "[{h:1   false}]",
		"h:1@2, g:3":                "[{h:1   false} {g:3   false}]",
		"[::1]:7,::1:8":             "[{[::1]:7   false} {[::1]:8   false}]",
		"redis://h":                 "[{h:6379   false}]",
		"valkeys://u:p%40@[::1]:7/": "[{[::1]:7 u p@ true}]",
		"redis://secret@h:1,g:2":    "[{h:1  secret false} {g:2   false}]",
		"g:2@9,redis://:a,b@h:1":    "[{g:2   false} {h:1  a,b false}]",
	} {
		if seeds, err := topology.ParseSeeds(input); err != nil || fmt.Sprint(seeds) != want {
			t.Errorf("%s: got %v and %v, want %s", input, seeds, err, want)
		}
	}
	for _, input := range []string{
		"", ",", "h", "h:", ":1", "h:0", "h:65536", "h h:1", "h;rm:1", "http://h", "redis://h/3", "redis://h?x=1",
		"redis://:secret@", "redis://:secret%zz@h", "redis://:secret/x@h", "redis://u:secret,x/y@h", "user:secret@h:1",
	} {
		if _, err := topology.ParseSeeds(input); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", input, err)
		}
	}
}

func FuzzParseView(f *testing.F) {
	f.Add(expand(listing + "vars currentEpoch 2\n"))
	f.Add(expand("<a> ::1:0@1,h,tls-port=2 myself,slave <b> 0 0 9 connected 1 [8168-<-<b>]"))
	f.Fuzz(func(t *testing.T, input string) {
		view, err := topology.ParseView(input)
		if err != nil {
			return
		}
		for _, m := range view.Members {
			if !m.ID.Valid() || !strings.Contains(input, string(m.ID)) {
				t.Fatalf("node %q from %q", m.ID, input)
			}
		}
		health.Examine(topology.FromListing(view))
	})
}

func FuzzParseSeeds(f *testing.F) {
	f.Add("h:1@2,[::1]:7,rediss://u:p@h")
	f.Fuzz(func(t *testing.T, input string) {
		seeds, _ := topology.ParseSeeds(input)
		for _, seed := range seeds {
			if again, err := topology.ParseSeed(seed.Addr.String()); err != nil || again.Addr != seed.Addr {
				t.Fatalf("%q reads as %v, and that as %v, %v", input, seed.Addr, again.Addr, err)
			}
		}
	})
}
