package cmd

import (
	"context"

	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/internal/ui"
)

// open makes a session for the cluster at ADDR, or for the listing that takes its place.
func (a *app) open(where []string, purpose access) (*operation.Session, error) {
	s, err := a.newSession()
	if err != nil {
		return nil, err
	}
	if a.topology != "" {
		return s, a.openListing(s, where)
	}
	addr, err := a.address(where)
	if err != nil {
		return nil, err
	}
	seeds, err := parseSeeds(addr)
	if err != nil {
		return nil, err
	}
	if s.Cluster, err = a.dial(seeds, purpose); err != nil {
		return nil, err
	}
	a.redisCLIStart()
	return s, a.redisCLICheck(s, "add-node", "reshard", "rebalance", "apply")
}

// openNodes makes a session for nodes that need not know each other.
func (a *app) openNodes(args []string) (s *operation.Session, addrs []topology.Addr, err error) {
	var seeds []topology.Seed
	for _, arg := range args {
		more, err := parseSeeds(arg)
		if err != nil {
			return nil, nil, err
		}
		for _, seed := range more {
			seeds, addrs = append(seeds, seed), append(addrs, seed.Addr)
		}
	}
	if s, err = a.newSession(); err == nil {
		s.Unformed = true
		s.Cluster, err = a.dial(seeds, toChange)
	}
	return s, addrs, err
}

func (a *app) newSession() (*operation.Session, error) {
	zones, err := placement.ParseZones(a.zones)
	zones.Stored, zones.Note = a.context.file.Zones, a.noteOnce
	weights := placement.Weights{Stored: a.context.file.Weights, Note: a.noteOnce}
	return &operation.Session{Events: a.ui, Simulate: a.simulate, Moves: a.moves, Wait: a.wait, Zones: zones, Weights: weights, Given: a.givenFlags()}, err
}

// openListing makes the session one that can only simulate.
func (a *app) openListing(s *operation.Session, where []string) (err error) {
	switch {
	case len(where) > 0:
		return usagef("--topology takes the place of the address").Next("give one or the other")
	case a.yes && !a.simulate:
		return usagef("--topology only plans, so --yes has nothing to confirm").Next("use --simulate, with --save-plan to run the plan later")
	}
	s.Simulate = true
	s.Listing, err = a.readListing()
	return err
}

// read runs a verb that only looks.
func read[R any](a *app, where []string, run func(context.Context, *operation.Session) (R, error)) (report R, err error) {
	s, err := a.open(where, toRead)
	if err != nil {
		return report, err
	}
	return run(a.command.Context(), s)
}

func views(ctx context.Context, s *operation.Session) (*topology.Snapshot, error) {
	return s.Snapshot(ctx, discover.Views)
}

// change runs an operation under the lease.
func (a *app) change(where []string, op operation.Operation) error {
	return a.operate(where, toChange, op)
}

func (a *app) operate(where []string, purpose access, op operation.Operation) error {
	s, err := a.open(where, purpose)
	if err != nil {
		return err
	}
	return a.run(s, op)
}

func (a *app) run(s *operation.Session, op operation.Operation) error {
	operator := &ui.Operator{UI: a.ui, Yes: a.yes, Simulate: s.Simulate}
	if a.savePlan != "" {
		operator.SavePlan = a.writePlan
	}
	report, err := operation.Run(a.command.Context(), s, op, operator)
	a.ui.Changes(report)
	return a.redisCLIEnd(s, report, err)
}
