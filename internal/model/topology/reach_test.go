package topology

import (
	"strings"
	"testing"
)

func TestMigrateAddr(t *testing.T) {
	source, target := strings.Repeat("a", 40), strings.Repeat("b", 40)
	const answering, failed = " 10.1.0.2:7000@17000 master - 0 1 2 connected", " 10.1.0.2:7000@17000 master,fail - 5 1 2 disconnected"
	for _, tc := range []struct {
		name, listed, busTLS string
		ctlUsesTLS           bool
		want                 string
	}{
		{"the source's own view wins", answering, "", false, "10.1.0.2:7000"},
		{"unless it has lost the target", failed, "", false, "10.0.0.2:7000"},
		{"or has never met it", "", "", false, "10.0.0.2:7000"},
		{"only the bus has TLS", answering, "yes", false, "10.1.0.2:7443"},
		{"only ctl has TLS", answering, "no", true, "10.1.0.2:7080"},
		{"both have TLS", answering, "yes", true, "10.1.0.2:7000"},
		{"neither has TLS", answering, "no", false, "10.1.0.2:7000"},
	} {
		listing := source + " 10.0.0.1:7000@17000 myself,master - 0 0 1 connected\n"
		if tc.listed != "" {
			listing += target + tc.listed + "\n"
		}
		view, err := ParseView(listing)
		if err != nil {
			t.Fatal(err)
		}
		from := &Node{View: view, Facts: Facts{Settings: Settings{TLSCluster: tc.busTLS}}}
		to := &Node{
			Member: Member{ID: NodeID(target), Addr: Addr{"10.0.0.2", 7000}}, Dial: Addr{"localhost", 1},
			Facts: Facts{Settings: Settings{TLSPort: "7443", PlainPort: "7080"}},
		}
		if got := MigrateAddr(from, to, tc.ctlUsesTLS).String(); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestMeetAndDialAddr(t *testing.T) {
	for host, want := range map[string]string{"10.0.0.2": "10.0.0.2:7000", "fd00::2": "[fd00::2]:7000", "cache.internal": "10.9.9.9:7000"} {
		n := &Node{Member: Member{Addr: Addr{host, 7000}}, Dial: Addr{"localhost", 1}, IP: "10.9.9.9"}
		if got := MeetAddr(n).String(); got != want {
			t.Errorf("%s: met at %s, want %s", host, got, want)
		}
		if got := DialAddr(&n.Member); got != n.Addr {
			t.Errorf("%s: dialled at %s", host, got)
		}
	}
}

func TestAddrMap(t *testing.T) {
	m, err := ParseAddrMap([]string{"10.0.0.1=gate", "10.0.0.1:7000=127.0.0.1:1", "fd00::2=[::1]", "10.0.0.3=shared", "10.0.0.4=shared"})
	if err != nil {
		t.Fatal(err)
	}
	for announced, dialled := range map[Addr]Addr{
		{"10.0.0.1", 7000}: {"127.0.0.1", 1}, {"10.0.0.1", 7001}: {"gate", 7001}, {"fd00::2", 5}: {"::1", 5}, {"other", 5}: {"other", 5},
	} {
		if back, _ := m.Announced(dialled); m.Dialled(announced) != dialled || back != announced {
			t.Errorf("%s goes to %s, and %s comes from %s", announced, m.Dialled(announced), dialled, back)
		}
	}
	if back, isMapped := m.Announced(Addr{"shared", 5}); back.Known() || !isMapped {
		t.Errorf("an address with two origins comes from %s", back)
	}
	for _, bad := range []string{"a", "a=", "=b", "a:0=b", "a=b:x", "a=b=c", "a=b a=c"} {
		if _, err := ParseAddrMap(strings.Fields(bad)); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}
