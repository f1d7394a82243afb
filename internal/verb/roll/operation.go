package roll

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/health"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/system/wait"
)

// Options is the command line of a roll.
type Options struct {
	Command        Command
	AcceptDowntime bool
	StartedBefore  time.Time // zero for every node
	Primaries      []string
}

// Action is the whole roll.
type Action struct {
	Snapshot *topology.Snapshot
	Command  Command
	Steps    []Step
	Skipped  []topology.NodeID
	// Cutoff is the --started-before of a run that continues this one.
	Cutoff time.Time
	// Rest is the command of that run.
	Rest advice.Advice

	due Due
}

// Operation restarts the nodes that are due, and gives the primaries their slots back.
func Operation(o Options) operation.Once {
	return func(ctx context.Context, s *operation.Session) (*operation.Change, error) {
		snap, due, err := readHealthy(ctx, s, o.StartedBefore)
		if err != nil {
			return nil, err
		}
		goal := Goal{Due: due, AcceptDowntime: o.AcceptDowntime}
		for _, name := range o.Primaries {
			n, err := snap.Resolve(name)
			if err != nil {
				return nil, err
			}
			goal.Primaries = append(goal.Primaries, n.ID)
		}
		a := &Action{Snapshot: snap, Command: o.Command, Cutoff: time.Now(), due: due}
		if a.Steps, err = Plan(snap, goal); err != nil {
			return nil, err
		}
		if !o.StartedBefore.IsZero() && o.StartedBefore.Before(a.Cutoff) {
			a.Cutoff = o.StartedBefore
		}
		a.Skipped = topology.IDs(snap.Where(func(n *topology.Node) bool { return !due[n.ID] }))
		var primaries []string
		for _, primary := range snap.Owners() {
			primaries = append(primaries, finalPrimary(snap, primary, goal).ID.Short())
		}
		a.Rest = advice.Run("roll", append(s.Given.Except("started-before", "primaries"),
			"--started-before", a.Cutoff.UTC().Format(time.RFC3339Nano), "--primaries", strings.Join(primaries, ","))...)
		return &operation.Change{Actions: []operation.Action{a}, Risks: Risks(snap, a.Steps)}, nil
	}
}

// readHealthy gives a second run a little time, as the last node of the first may still be on its way back.
func readHealthy(ctx context.Context, s *operation.Session, cutoff time.Time) (snap *topology.Snapshot, due Due, err error) {
	patience := 2 * time.Second
	if !cutoff.IsZero() {
		patience = min(s.Wait, 15*time.Second)
	}
	err = wait.Poll(ctx, patience, func() error {
		asked := time.Now()
		if snap, err = s.Snapshot(ctx, discover.Full); err != nil {
			return err
		}
		due = DueAt(snap, asked, cutoff)
		if err := requireHealthy(snap, health.Examine(snap), due); err != nil {
			return cmp.Or[error](wait.Sleep(ctx, lookInterval), failure.Refused.Errorf("the cluster is not healthy: %w", err).Run("check"))
		}
		return nil
	})
	return snap, due, err
}

// Effect is Informs if every node is done.
func (a *Action) Effect() operation.Effect {
	if len(a.Steps) == 0 {
		return operation.Informs
	}
	return operation.Writes
}

// Matches compares the steps.
func (a *Action) Matches(shown operation.Action) bool {
	o, ok := shown.(*Action)
	return ok && slices.Equal(a.Steps, o.Steps)
}

// Run does the steps, and stops at the first that fails.
func (a *Action) Run(ctx context.Context, s *operation.Session) (changed bool, err error) {
	if len(a.Steps) == 0 {
		return false, nil
	}
	r := &run{action: a, session: s}
	if err := r.all(ctx); err != nil {
		return r.changed, operation.Stopped(err, a.Rest)
	}
	return true, nil
}
