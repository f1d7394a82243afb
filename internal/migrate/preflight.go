package migrate

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/discover"
	"github.com/ctl/ctl/internal/failure"
	"github.com/ctl/ctl/internal/health"
	"github.com/ctl/ctl/internal/node"
	"github.com/ctl/ctl/internal/plan"
	"github.com/ctl/ctl/internal/slot"
	"github.com/ctl/ctl/internal/text"
	"github.com/ctl/ctl/internal/topology"
)

// planWhenHealthy gives faults that may pass a little time, such as a node that has only just joined.
func (m Mover) planWhenHealthy(ctx context.Context, planner Planner) (*Prepared, error) {
	const forGossip, forStartup = 2 * time.Second, 10 * time.Second
	for start := time.Now(); ; {
		snap, err := m.Cluster.Snapshot(ctx, m.Depth())
		if err != nil {
			return nil, err
		}
		findings := health.Examine(snap)
		p := &Prepared{Snapshot: snap, taken: time.Now()}
		var patience time.Duration
		if p.Plan, err = planner(snap, slot.Set{}); err != nil {
			if failure.KindOf(err) == failure.Refused && len(findings.With(health.UncoveredSlot, health.DoubleOwner)) > 0 {
				patience = forGossip
			}
		} else if blockers := blockersOf(snap, findings, p.Plan); len(blockers) == 0 {
			return p, requireChecksAllowed(snap, p.Plan)
		} else {
			first := blockers[0]
			err = refusal(first)
			starting := first.Code == health.ClusterDown && len(findings.With(health.NodeDown, health.NodeFrozen, health.UncoveredSlot)) == 0
			if starting || first.Code == health.ReplicaLinkDown || first.Code == health.NodeLoading {
				patience = forStartup
			} else if first.Code.MayPass() {
				patience = forGossip
			}
		}
		if time.Since(start) >= patience {
			return nil, err
		}
		m.Events.Waiting(err.Error())
		if err := discover.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func refusal(f health.Finding) error {
	return failure.Refused.Errorf("%s", f.Message).Next("%s", f.Advice)
}

// blockersOf is the errors that touch a plan and that running it would not mend.
func blockersOf(snap *topology.Snapshot, findings health.Findings, p plan.Plan) health.Findings {
	ends, targets := map[topology.NodeID]bool{}, map[topology.NodeID]bool{}
	for _, move := range p.Moves {
		ends[move.From], ends[move.To], targets[move.To] = true, true, true
	}
	isEnd := func(id topology.NodeID) bool { return ends[id] }
	moving := p.Moved().Minus(p.Repair)
	return findings.Where(func(f health.Finding) bool {
		switch f.Code {
		case health.NodeDown, health.NodeFrozen, health.NodeLoading, health.NodeAuth, health.WrongNode, health.ReplicaLinkDown:
			n := snap.Node(f.Nodes[0])
			return ends[n.ID] || (n.IsReplica() && ends[n.Primary])
		case health.GhostNode, health.PeerUnseen:
			return ends[f.Nodes[0]]
		case health.ClusterDown: // an importer can be down only for not knowing that its source has failed over
			return slices.ContainsFunc(f.Nodes, func(id topology.NodeID) bool {
				n := snap.Node(id)
				return ends[id] && (len(n.Importing) == 0 || !slices.ContainsFunc(snap.Nodes, func(o *topology.Node) bool { return o.StateOK }))
			})
		case health.OpenSlot, health.DoubleOwner, health.ViewsDisagree:
			return slices.ContainsFunc(f.Nodes, isEnd) && !f.Slots.Minus(p.Repair).Empty()
		case health.StrandedKeys: // they would come back to life, or crash a Valkey target
			return f.Slots.Overlaps(moving) || (targets[f.Nodes[0]] && snap.Node(f.Nodes[0]).Hidden > 0 && p.Repair.Empty())
		}
		return false
	})
}

func requireChecksAllowed(snap *topology.Snapshot, p plan.Plan) error {
	for _, move := range p.Moves {
		for _, n := range []*topology.Node{snap.Node(move.From), snap.Node(move.To)} {
			for _, check := range []topology.Check{topology.CheckState, topology.CheckVitals, topology.CheckKeys} {
				if !n.Allowed(check) {
					return failure.Refused.Errorf("%s does not let this user read %s", n, check).Next("allow the user those commands")
				}
			}
		}
	}
	return nil
}

// requireCompatible refuses a target that could not load the source's keys.
func requireCompatible(from, to *topology.Node) error {
	// Valkey numbers its own formats from 80, and reads Redis's only up to where the two parted.
	const lastShared, firstValkey = 11, 80
	v := from.PayloadVersion
	foreign := to.Server.Flavor == topology.Valkey && v > lastShared && v < firstValkey
	if to.PayloadVersion > 0 && (v > to.PayloadVersion || foreign) {
		return failure.Refused.Errorf("%s (%s) cannot read the keys of %s (%s, payload version %d)", to, to.Server, from, from.Server, v).
			Next("run the target on the same server as the source, or a newer one")
	}
	return requireDatabases(from, to, from.Keys)
}

// requireDatabases matters because a target that cannot SELECT restores the keys into database 0.
func requireDatabases(from, to *topology.Node, keys topology.Keyspace) error {
	unknown := int64(1)
	if !to.Allowed(topology.CheckSettings) && to.Server == from.Server {
		unknown = math.MaxInt64
	}
	if highest := slices.Max(keys.DBs()); int64(highest) >= to.Settings.Int(topology.Databases, unknown) {
		return failure.Refused.Errorf("%s has keys in database %d, which %s does not have", from, highest, to).
			Next("start the target with the same cluster-databases")
	}
	return nil
}

func requireSameLibraries(from, to *topology.Node) error {
	if from.Libraries != nil && to.Libraries != nil && !maps.Equal(from.Libraries, to.Libraries) {
		return failure.Refused.Errorf("function libraries differ: %s has %s, and %s has %s",
			from, health.DescribeLibraries(from.Libraries), to, health.DescribeLibraries(to.Libraries)).
			Next("load the same libraries on both; for a new node, running ctl add-node again copies them")
	}
	return nil
}

func requireRoom(snap *topology.Snapshot, routes []Route, full topology.Percent) error {
	needed := map[topology.NodeID]int64{}
	for _, r := range routes {
		needed[r.To] += withOverhead(r.Keys, r.Bytes)
	}
	for _, r := range routes {
		if to := snap.Node(r.To); needed[r.To] > 0 && needed[r.To] > to.Memory.RoomBelow(full) {
			return noRoomError(failure.Refused, to, to.Memory, needed[r.To], full)
		}
	}
	return nil
}

// rehearse has each source reach its target and log in, with a key that the target must turn down.
func (m Mover) rehearse(ctx context.Context, p *Prepared) error {
	if m.ReadOnly {
		return nil
	}
	for _, route := range p.Routes {
		from, to := p.Snapshot.Node(route.From), p.Snapshot.Node(route.To)
		if route.Engine != Classic || from.Keys.Total() == 0 {
			continue
		}
		db, key, err := m.smallKey(ctx, from, from.Slots.Minus(p.Snapshot.Open()))
		if err == nil && key.Bytes > 0 {
			transfer := node.Transfer{To: migrateAddr(from, to, m.Cluster.TLS != nil), Timeout: min(p.Snapshot.NodeTimeout()/2, time.Second)}
			if err = m.Cluster.To(from).DB(db).Rehearse(ctx, transfer, key); err != nil {
				return failure.Refused.Errorf("%s cannot send keys to %s: %w", from, transfer.To, err).
					Next("check that the source can reach that address, and that the user may MIGRATE on it and RESTORE-ASKING and SELECT on the target")
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// smallKey finds a key that is cheap to send, or else returns one of no size.
func (m Mover) smallKey(ctx context.Context, n *topology.Node, slots slot.Set) (topology.DB, node.Key, error) {
	const slotsTried, keysPerSlot, small = 16, 4, 1 << 20
	filled := slots.Intersect(slot.KeysOf(n.SlotKeys)).Head(slotsTried).List()
	for _, db := range n.Keys.DBs() {
		conn := m.Cluster.To(n).DB(db)
		lists, err := conn.ListKeys(ctx, filled, keysPerSlot)
		keys := slices.Concat(lists...)
		if err == nil {
			err = conn.Measure(ctx, node.AsOwner, keys, keysPerSlot)
		}
		if err != nil {
			return 0, node.Key{}, fmt.Errorf("sampling %s: %w", text.Count(len(filled), "slot"), err)
		}
		if i := slices.IndexFunc(keys, func(k node.Key) bool { return k.Bytes > 0 && k.Bytes < small }); i >= 0 {
			return db, keys[i], nil
		}
	}
	return 0, node.Key{}, nil
}

// migrateAddr is the target as the source knows it. Listings give the port that matches ctl's own
// connection, while MIGRATE uses TLS exactly if the cluster bus does.
func migrateAddr(from, to *topology.Node, ctlUsesTLS bool) topology.Addr {
	addr := to.Addr
	if from.View.Sees(to) {
		addr = from.View.Member(to.ID).Addr
	}
	switch bus := from.Settings[topology.TLSCluster]; {
	case bus == "yes" && !ctlUsesTLS:
		addr.Port = int(to.Settings.Int(topology.TLSPort, int64(addr.Port)))
	case bus == "no" && ctlUsesTLS:
		addr.Port = int(to.Settings.Int(topology.PlainPort, int64(addr.Port)))
	}
	return addr
}
