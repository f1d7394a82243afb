package explorer

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/model/handover"
)

var (
	thorough      = flag.Bool("thorough", false, "explore larger scenarios, which takes minutes and gigabytes")
	requestFaults = flag.Int("request-faults", 1, "how many requests may fail in one history")
	racing        bool
)

func isBrief() bool { return testing.Short() || racing }

var serverNames = [...]string{
	handover.Redis:           "Redis",
	handover.Valkey:          "Valkey 8",
	handover.ValkeyThatTrims: "Valkey 9",
}

type namedScenario struct {
	name string
	Scenario
}

func scenarios() []namedScenario {
	faults := *requestFaults
	deletes := namedScenario{"a delete and a failed request", Scenario{RequestFaults: faults, Deletes: true}}
	replica := namedScenario{"a delete and a failed replica", Scenario{Deletes: true, ReplicaFaults: true}}
	switch {
	case *thorough:
		return []namedScenario{
			{"clients and a failed request", Scenario{RequestFaults: faults, Creates: true, Deletes: true}},
			{"a delete and every fault", Scenario{RequestFaults: faults, Deletes: true, ReplicaFaults: true}},
			{"a write and every fault", Scenario{RequestFaults: faults, Creates: true, ReplicaFaults: true}},
			{"a delete and any failed replica", Scenario{Deletes: true, ReplicaFaults: true, AcrossShards: true}},
			{"a write and any failed replica", Scenario{Creates: true, ReplicaFaults: true, AcrossShards: true}},
		}
	case racing:
		return []namedScenario{replica}
	case testing.Short():
		return []namedScenario{deletes, replica}
	}
	return []namedScenario{
		deletes,
		{"a write and a failed request", Scenario{RequestFaults: faults, Creates: true}},
		{"clients and a failed replica", Scenario{Creates: true, Deletes: true, ReplicaFaults: true}},
	}
}

func requireExplained(t *testing.T, options Options) Result {
	t.Helper()
	result := Explore(options)
	if result.Unexplained != nil {
		t.Fatalf("nothing explains this:\n%s", result.Unexplained)
	}
	if result.Finished == 0 {
		t.Error("the move never ends well")
	}
	t.Logf("%d states", result.States)
	return result
}

// Run with -v to read a history of each limit.
func TestOnlyTheDocumentedLimitsBreakAnInvariant(t *testing.T) {
	examples, decisions := map[Limit]Counterexample{}, map[Decision]bool{}
	for _, scenario := range scenarios() {
		for servers, name := range serverNames {
			t.Run(fmt.Sprintf("%s/%s", scenario.name, name), func(t *testing.T) {
				result := requireExplained(t, Options{
					Servers:  handover.Servers(servers),
					Scenario: scenario.Scenario,
				})
				maps.Copy(examples, result.Limits)
				maps.Copy(decisions, result.Decisions)
			})
		}
	}
	if racing || t.Failed() {
		return
	}
	for _, limit := range Limits() {
		example, reached := examples[limit]
		if !reached {
			t.Errorf("%s excuses nothing", limit)
		}
		t.Logf("%s:\n%s", limit, example)
	}
	// No history with one failed primary leads to Disown, Gather or Undecided.
	for _, d := range []Decision{Blocked, Inform, Unmark, Adopt, Discard, Finish, Move, Verify, Stop} {
		if !decisions[d] {
			t.Errorf("no round decides to %s", d)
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
