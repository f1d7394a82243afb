package explorer

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/model/handover"
)

var requestFaults = flag.Int("request-faults", 1, "how many requests may fail in one history")

func TestOnlyTheDocumentedLimitsBreakAnInvariant(t *testing.T) {
	reached := map[Limit]bool{}
	for name, servers := range map[string]handover.Servers{"Redis": handover.Redis, "Valkey 8": handover.Valkey, "Valkey 9": handover.ValkeyThatTrims} {
		t.Run(name, func(t *testing.T) {
			result := Explore(Options{Servers: servers, RequestFaults: *requestFaults})
			if result.Unexplained != nil {
				t.Fatalf("no limit explains this:\n%s", result.Unexplained)
			}
			if result.Finished == 0 {
				t.Error("the move never ends well")
			}
			t.Logf("%d states", result.States)
			for limit, example := range result.Limits {
				reached[limit] = true
				t.Logf("%s:\n%s", limit, example)
			}
		})
	}
	for _, limit := range Limits() {
		if !reached[limit] {
			t.Errorf("%s excuses nothing", limit)
		}
	}
}

func TestEveryLimitIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/safety.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Limits\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, limit := range Limits() {
		if !strings.Contains(section, "\n### "+string(limit)+"\n") {
			t.Errorf("%s is not a heading under Limits", limit)
		}
	}
}

// Run with -v to read the counterexamples.
func TestEverySafeguardIsNeeded(t *testing.T) {
	var covered handover.Safeguards
	for _, c := range []struct {
		name    string
		omitted handover.Safeguards
		servers handover.Servers
		want    Violation
	}{
		{"MarkTargetFirst", handover.MarkTargetFirst, handover.Redis, ClientsBounced},
		{"CloseSource", handover.CloseSource, handover.Redis, KeyLost},
		{"CheckMarks", handover.CheckMarks, handover.Redis, KeyLost},
		{"ReplicateKeys", handover.ReplicateKeys, handover.Redis, KeyLost},
		{"ProbeBeforeListing", handover.ProbeBeforeListing, handover.Redis, KeyLost},
		{"ListAgain", handover.ListAgain, handover.Redis, KeyLost},
		{"QueueClaim", handover.QueueClaim, handover.Redis, ShardTakenBack},
		{"AvoidReplicatedClaim", handover.AvoidReplicatedClaim, handover.ValkeyThatTrims, KeyLost},
		{"Outrank", handover.Outrank, handover.ValkeyThatTrims, KeyLost},
		{"ProbeBeforeClaim", handover.ProbeBeforeClaim, handover.ValkeyThatTrims, KeyLost},
		{"TellTargetFirst", handover.TellTargetFirst, handover.Redis, ClientsBounced},
		{"ConfirmReplicas", handover.ConfirmReplicas, handover.Redis, NoLastingOwner},
		{"LetSourceHear", handover.LetSourceHear, handover.Redis, OwnerInDoubt},
	} {
		covered |= c.omitted
		t.Run(c.name, func(t *testing.T) {
			found := Explore(Options{Servers: c.servers, Omitted: c.omitted, Only: c.want}).Unexplained
			if found == nil {
				t.Fatalf("there is no history in which %s", c.want)
			}
			t.Logf("\n%s", found)
		})
	}
	if covered != handover.AllSafeguards {
		t.Errorf("safeguards %b have no case", handover.AllSafeguards&^covered)
	}
}
