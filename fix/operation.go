package fix

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
)

// Operation repairs in rounds, until one finds nothing to do. That one is the check at the end.
type Operation struct {
	Options
	rounds []Round // one for each action
}

// Repair brings slots back to one owner that holds all their keys.
type Repair struct {
	operation.Moves
	Repairs plan.Repairs
	Undone  []migrate.Obstacle
}

// Matches compares the repairs.
func (r *Repair) Matches(shown operation.Action) bool {
	o, ok := shown.(*Repair)
	return ok && reflect.DeepEqual(r.Repairs, o.Repairs)
}

// Verdict is the state in which fix leaves the cluster.
type Verdict struct {
	Check   check.Report
	Changed bool
	err     error
}

// Succeeded is true even beside an error, if that is only that a replaced primary is still down.
func (v *Verdict) Succeeded() bool { return v.err == nil }

// Effect is Informs.
func (*Verdict) Effect() operation.Effect { return operation.Informs }

// Matches is false, as nobody is asked about a verdict.
func (*Verdict) Matches(operation.Action) bool { return false }

// Run fails if an error remains.
func (v *Verdict) Run(context.Context, *operation.Session) (bool, error) { return false, v.err }

// Next is the next round.
func (o *Operation) Next(ctx context.Context, s *operation.Session, done []operation.Action) (*operation.Change, error) {
	const mostRounds = 8
	if s.Moves.Engine == migrate.Atomic {
		return nil, failure.Usage.Errorf("fix cannot use the atomic engine, which servers refuse for half-moved slots").Next("leave out --engine")
	}
	var earlier Round
	if len(done) > 0 {
		if _, ended := done[len(done)-1].(*Verdict); ended {
			return nil, nil
		}
		if err := settle(ctx, s); err != nil {
			return nil, operation.Stopped(err, s.Again("fix"))
		}
		earlier = o.rounds[len(done)-1]
	}
	p, err := o.propose(ctx, s, earlier)
	if err != nil {
		return nil, err
	}
	o.rounds = append(o.rounds[:len(done)], p.Round)
	if actions := p.actions(s.Again("fix")); len(actions) > 0 && len(done) < mostRounds {
		return &operation.Change{Actions: actions, Diagnosis: &operation.Diagnosis{Snapshot: p.Snapshot, Findings: p.Findings}}, nil
	}
	report, err := check.Judge(p.Snapshot, p.Findings, check.Options{Zones: s.Zones, SetupOnlyWarns: o.RedisCLI})
	report.Findings = withoutRepeats(report.Findings, s.Given)
	p.Findings = report.Findings.Where(func(f health.Finding) bool { return !o.isReplaced(p.Snapshot, f) })
	return operation.Of(&Verdict{report, len(done) > 0, p.remaining(len(done) > 0)}), err
}

// isReplaced reports whether a finding is only that a primary, whose replacement the operator has
// asked for, is still down. That is no failure of the repair.
func (o Options) isReplaced(snap *topology.Snapshot, f health.Finding) bool {
	down := f.Code == health.NodeDown || f.Code == health.NodeFrozen
	return down && (o.ForceFailover || o.AcceptDataLoss) && snap.Node(f.Nodes[0]).IsPrimary() && health.HoldsNothing(snap, snap.Node(f.Nodes[0]))
}

// proposal is a round that has passed the checks on moving keys.
type proposal struct {
	Round
	Snapshot     *topology.Snapshot
	Findings     health.Findings
	Prepared     *migrate.Prepared // nil if the round repairs no slot
	Undone, Held []migrate.Obstacle
	OnlyLooked   bool // the slots of hidden keys were not sought, as that takes a write
}

func (p *proposal) actions(again advice.Advice) (actions []operation.Action) {
	addSteps := func(steps []plan.Step, oneAtATime bool) {
		if len(steps) > 0 {
			actions = append(actions, &operation.Steps{Snapshot: p.Snapshot, List: steps, OneAtATime: oneAtATime, Rest: again})
		}
	}
	addSteps(p.Before, false)
	if p.Prepared != nil {
		moves := operation.Moves{Plan: p.Prepared, Rest: func(migrate.Result) advice.Advice { return again }}
		actions = append(actions, &Repair{moves, p.Repairs, p.Undone})
	}
	addSteps(p.After, slices.ContainsFunc(p.After, func(s plan.Step) bool { return s.Action != plan.Remove }))
	return actions
}

func (o Options) propose(ctx context.Context, s *operation.Session, earlier Round) (*proposal, error) {
	snap, findings, err := o.diagnose(ctx, s)
	if err != nil {
		return nil, err
	}
	if !o.RedisCLI && len(snap.Nodes) == 1 && len(snap.Owners()) == 0 && snap.Nodes[0].Keys.Total() == 0 {
		return nil, failure.Refused.Errorf("%s is in no cluster", snap.Nodes[0]).Next("give a member's address, or use ctl create or ctl add-node")
	}
	if err := cmp.Or(s.Zones.Apply(snap), s.Mover().RequireStill(ctx, snap)); err != nil {
		return nil, err
	}
	p := &proposal{Round: Plan(snap, findings, o, earlier), Snapshot: snap, Findings: findings, OnlyLooked: s.Mover().Depth() < discover.Revealed}
	if !p.canRepair(snap) {
		p.Repairs = plan.Repairs{Blocked: p.Repairs.Blocked, Undecided: p.Repairs.Undecided}
		return p, nil
	}
	for _, n := range snap.LivePrimaries() {
		if !n.Allowed(topology.CheckKeys) {
			return nil, failure.Refused.Errorf("%s does not let this user check for %s", n, topology.CheckKeys).Next("allow the user those commands")
		}
	}
	r, err := s.Mover().PrepareRepair(ctx, snap, p.Repair, o.RollBack)
	p.Prepared, p.Repairs, p.Undone, p.Held = r.Prepared, r.Repairs, r.Undone, r.Held
	return p, err
}
