package operation

import (
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/placement"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/admin"
	"github.com/ctl/ctl/internal/server/discover"
)

// Session is one command's access to a cluster, and the settings that all verbs share.
type Session struct {
	Cluster *discover.Cluster  // nil when working from a Listing
	Listing *topology.Snapshot // nil when working on a Cluster
	// Unformed is true of nodes that are in no cluster yet. Examining them takes the lease.
	Unformed bool
	Events   event.Observer

	Simulate bool
	Moves    migrate.Options
	Wait     time.Duration // for the nodes to agree at each step
	Zones    placement.Zones
	Weights  placement.Weights
	Given    advice.Flags // the command's own flags, for advice that repeats it
}

// Snapshot reads the cluster, and gives the nodes their zones.
func (s *Session) Snapshot(ctx context.Context, depth discover.Depth) (snap *topology.Snapshot, err error) {
	if snap = s.Listing; snap == nil {
		if snap, err = s.Cluster.Snapshot(ctx, depth); err != nil {
			return nil, err
		}
	}
	return snap, s.Zones.Apply(snap)
}

// Examine reads nodes that need not be members, under the lease if the run takes one.
func (s *Session) Examine(ctx context.Context, addrs ...topology.Addr) ([]*topology.Node, error) {
	if s.takesLease() {
		nodes, err := s.Cluster.Examine(ctx, addrs, discover.Views)
		if err == nil {
			err = s.Cluster.Lease(ctx, nodes)
		}
		if err != nil {
			return nil, err
		}
	}
	nodes, err := s.Cluster.Examine(ctx, addrs, discover.Full)
	for _, n := range nodes {
		if !n.Allowed(topology.CheckVitals) {
			return nil, failure.Refused.Errorf("%s does not let this user see whether it is empty", n).Next("allow the user INFO")
		}
	}
	return nodes, err
}

// Enter makes the session one for the cluster that an examined node is in, and takes its lease.
func (s *Session) Enter(ctx context.Context, member *topology.Node) error {
	s.Cluster.Admit(member)
	s.Unformed = false
	return s.takeLease(ctx)
}

// Mover moves slots.
func (s *Session) Mover() migrate.Mover {
	return migrate.Mover{Cluster: s.Cluster, Events: s.Events, Options: s.Moves, ReadOnly: s.Simulate}
}

// Admin changes membership and roles.
func (s *Session) Admin() admin.Admin {
	limited := slices.ContainsFunc(s.Given, func(f advice.Flag) bool { return f.Name == "wait" })
	return admin.Admin{Cluster: s.Cluster, Wait: s.Wait, ExtendsWait: !limited, Waiting: s.Events.Waiting}
}

// Again is advice to repeat the command, with its own flags after the arguments.
func (s *Session) Again(verb string, args ...string) advice.Advice {
	return advice.Run(verb, append(args, s.Given.Except()...)...)
}

func (s *Session) takesLease() bool { return s.Cluster != nil && s.Cluster.ClientName != "" }

func (s *Session) takeLease(ctx context.Context) error {
	if !s.takesLease() || s.Unformed {
		return nil
	}
	snap, err := s.Cluster.Snapshot(ctx, discover.Views)
	if err != nil {
		return err
	}
	return s.Cluster.Lease(ctx, snap.Live())
}
