package explorer

import (
	"testing"

	"github.com/ctl/ctl/internal/model/handover"
)

func requireCounterexample(t *testing.T, options Options) {
	t.Helper()
	found := Explore(options).Unexplained
	if found == nil {
		t.Fatalf("there is no history in which %s", options.Only)
	}
	t.Logf("\n%s", found)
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
			requireCounterexample(t, Options{
				Servers:  c.servers,
				Scenario: Scenario{Creates: true},
				Omitted:  c.omitted,
				Only:     c.want,
			})
		})
	}
	if covered != handover.AllSafeguards {
		t.Errorf("safeguards %b have no case", handover.AllSafeguards&^covered)
	}
}

// Run with -v to read the counterexamples.
func TestEveryMeasureIsNeeded(t *testing.T) {
	if isBrief() {
		t.Skip("some of the histories are long")
	}
	deletes := Scenario{Deletes: true}
	failedRequest := Scenario{RequestFaults: 1}
	both := Scenario{RequestFaults: 1, Deletes: true}
	failedReplica := Scenario{Creates: true, ReplicaFaults: true}
	everyClient := Scenario{Creates: true, Deletes: true, ReplicaFaults: true}
	var covered Measures
	for _, c := range []struct {
		name     string
		without  Measures
		servers  handover.Servers
		scenario Scenario
		want     Violation
	}{
		{"ReportDeleteInGap", ReportDeleteInGap, handover.Redis, deletes, DeleteMissed},
		{"RemoveCutOffCopies", RemoveCutOffCopies, handover.Redis, both, KeyRevived},
		{"ReportCutOffBatch", ReportCutOffBatch, handover.Redis, both, KeyRevived},
		{"ReportOldCopies", ReportOldCopies, handover.Redis, deletes, KeyRevived},
		{"ReportDeadImporter", ReportDeadImporter, handover.Valkey, Scenario{}, ShardTakenBack},
		{"ReportDeletedTwin", ReportDeletedTwin, handover.Redis, deletes, KeyRevived},
		{"ReportReplacedSender", ReportReplacedSender, handover.Valkey, deletes, KeyRevived},
		{"ReportUnansweredSource", ReportUnansweredSource, handover.Redis, both, KeyRevived},
		{"ReportUnmarkedValkey", ReportUnmarkedValkey, handover.Valkey, everyClient, DeleteMissed},
		{"ReplicateRemoval", ReplicateRemoval, handover.Redis, both, KeyRevived},
		{"ReportFailoverAtClaim", ReportFailoverAtClaim, handover.Valkey, failedRequest, ShardTakenBack},
		{"AgreeBeforeUnmarking", AgreeBeforeUnmarking, handover.ValkeyThatTrims, failedRequest, KeyLost},
		{"GatherOnlyToSuccessors", GatherOnlyToSuccessors, handover.Valkey, failedRequest, KeyLost},
		{"ExpectLostReplica", ExpectLostReplica, handover.ValkeyThatTrims, failedReplica, KeyLost},
	} {
		covered |= c.without
		t.Run(c.name, func(t *testing.T) {
			options := Options{Servers: c.servers, Scenario: c.scenario, Without: c.without, Only: c.want}
			requireCounterexample(t, options)
		})
	}
	if covered != AllMeasures {
		t.Errorf("measures %b have no case", AllMeasures&^covered)
	}
}
