package ui

import (
	"github.com/ctl/ctl/create"
	"github.com/ctl/ctl/fix"
	"github.com/ctl/ctl/internal/migrate/rescue"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/transfer"
	"github.com/ctl/ctl/internal/transfer/folder"
	"github.com/ctl/ctl/internal/verb/addnode"
	"github.com/ctl/ctl/internal/verb/backup"
	"github.com/ctl/ctl/internal/verb/call"
	"github.com/ctl/ctl/internal/verb/config"
	"github.com/ctl/ctl/internal/verb/ensure"
	"github.com/ctl/ctl/internal/verb/importer"
	"github.com/ctl/ctl/internal/verb/roll"
	"github.com/ctl/ctl/rebalance"
)

// changesJSON has the fields of every command that changes a cluster. Those that its actions do
// not set are left out.
type changesJSON struct {
	Changed   bool          `json:"changed"`
	Simulated bool          `json:"simulated"`
	Risks     []advice.Risk `json:"risks,omitempty"`

	Steps    []plan.Step       `json:"steps,omitzero"`
	Node     topology.NodeID   `json:"node,omitempty"`
	Nodes    any               `json:"nodes,omitempty"` // of a formation, or of a plan
	Unlisted []topology.NodeID `json:"unlisted,omitempty"`
	Repairs  []repairJSON      `json:"repairs,omitzero"`
	*findingsJSON

	*planJSON
	*resultJSON
	Rescued  []rescue.File     `json:"rescued,omitempty"`
	LeftOut  []topology.NodeID `json:"left_out,omitempty"`
	Dominant slot.Set          `json:"dominant_slots,omitzero"`

	Results    []call.Outcome `json:"results,omitzero"`
	Setting    *updateJSON    `json:"setting,omitempty"`
	Files      []folder.Shard `json:"files,omitzero"`
	SourceKeys *int64         `json:"source_keys,omitempty"`
	*transfer.Result

	// Moves and loads both have these.
	Evicted    *int64 `json:"evicted,omitempty"`
	Unverified *int64 `json:"unverified,omitempty"`

	Roll *rollJSON `json:"roll,omitempty"`
}

// Changes gives the report of an operation to JSON. Its text has been printed as it went.
func (u *UI) Changes(r operation.Report) {
	doc := &changesJSON{Changed: r.Changed, Simulated: r.Simulated, Risks: r.Risks}
	if r.Diagnosis != nil {
		doc.setFindings(u.findingsJSON(r.Diagnosis.Findings, nil))
	}
	for _, action := range r.Actions {
		u.addAction(doc, action)
	}
	u.setReport(doc)
}

// setFindings is for fix, which has steps and repairs even if they are empty.
func (doc *changesJSON) setFindings(findings *findingsJSON) {
	doc.findingsJSON, doc.Steps, doc.Repairs = findings, append([]plan.Step{}, doc.Steps...), append([]repairJSON{}, doc.Repairs...)
}

func (doc *changesJSON) addCounts(evicted, unverified int64) {
	if doc.Evicted == nil {
		doc.Evicted, doc.Unverified = new(int64), new(int64)
	}
	*doc.Evicted += evicted
	*doc.Unverified += unverified
}

func (u *UI) addAction(doc *changesJSON, action operation.Action) {
	if steps := operation.StepsOf(action); steps != nil {
		doc.Steps = append(append([]plan.Step{}, doc.Steps...), steps.List...)
	}
	moves := operation.MovesOf(action)
	if moves != nil && moves.Result != nil {
		doc.resultJSON, doc.Rescued = resultJSONOf(moves.Result), append(doc.Rescued, moves.Result.Rescued...)
		doc.addCounts(moves.Result.Evicted, moves.Result.Unverified)
	}
	switch a := action.(type) {
	case *fix.Repair:
		listed, _ := listRepairs(a.Plan.Snapshot, a.Repairs)
		doc.Repairs = append(doc.Repairs, listed...)
		return
	case *fix.Verdict:
		doc.setFindings(u.findingsJSON(a.Check.Findings, a.Check.Skipped))
	case *ensure.Verdict:
		doc.setFindings(u.findingsJSON(a.Check.Findings, a.Check.Skipped))
		doc.Unlisted = topology.IDs(a.Others)
	case *create.Action:
		doc.Nodes = formationJSON(a.Formation)
	case *addnode.Join:
		doc.Node = a.Node.ID
	case *rebalance.Moves:
		doc.LeftOut, doc.Dominant = topology.IDs(a.Outcome.LeftOut), slot.Of(a.Outcome.Dominant...)
	case *call.Command:
		doc.Results = a.Outcomes
	case *call.Timeout:
		doc.Results = a.Outcomes
	case *roll.Action:
		doc.Roll = rollJSONOf(a)
	case *config.Update:
		doc.Setting = updateJSONOf(a)
	case *backup.Action:
		doc.Files = a.Shards
	case *importer.Action:
		doc.SourceKeys, doc.Result = &a.Job.Keys, a.Result
		if a.Result != nil {
			doc.addCounts(a.Result.Evicted, a.Result.Unverified)
		}
	}
	if moves != nil {
		doc.planJSON = new(planJSONOf(moves.Plan, moves.Load))
		doc.Nodes = doc.planJSON.Nodes
	}
}
