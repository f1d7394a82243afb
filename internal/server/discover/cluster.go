// Package discover reads a cluster: concurrent snapshots, and waiting for it to reach a state.
package discover

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// Depth is how much a snapshot asks of each node.
type Depth int

// Each depth includes the ones before it.
const (
	Views    Depth = iota // CLUSTER NODES, INFO and settings
	Full                  // libraries, atomic migrations, and keys by slot
	Revealed              // the slots of hidden keys too, which takes commands that count as writes
)

// Cluster is the cluster that some addresses lead to.
type Cluster struct {
	*node.Pool
	seeds []topology.Addr
	watch *Watch // nil unless snapshots are a Watch's

	mu        sync.Mutex
	last      *topology.Snapshot
	silent    map[topology.Addr]silence
	seedsOf   map[topology.NodeID][]topology.Addr // the seeds that led to a node which is now dialled elsewhere
	forgotten []topology.Addr                     // seeds that are kept out of snapshots
}

// New connects to nothing until asked.
func New(pool *node.Pool, seeds []topology.Addr) *Cluster {
	return &Cluster{Pool: pool, seeds: seeds, silent: map[topology.Addr]silence{}, seedsOf: map[topology.NodeID][]topology.Addr{}}
}

// Snapshot asks every member about itself: first the seeds, then all that they list at once.
// After the first time it starts from the members it found, so the seeds may die or leave.
func (c *Cluster) Snapshot(ctx context.Context, depth Depth) (*topology.Snapshot, error) {
	w := &walk{answers: map[topology.Addr]answer{}, members: map[topology.NodeID]bool{}}
	targets, isFirst := c.startingPoints(w)
	const mostRounds = 5 // each finds the members that only the previous round's nodes list
	for round := 0; round < mostRounds && len(targets) > 0; round++ {
		w.record(targets, c.askAll(ctx, targets, depth))
		if round == 0 && isFirst {
			w.trustFirstOf(c.seeds)
		}
		targets = w.admit()
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if len(targets) > 0 {
		return nil, failure.Refused.Errorf("the members keep listing further members, such as %s", targets[0].addr).Next("wait until the nodes know each other")
	}
	if len(w.nodes) == 0 {
		return nil, w.unreachable(c.TLS != nil)
	}
	if isFirst {
		forgotten := w.setAsideForgotten(c.seeds)
		c.mu.Lock()
		c.forgotten = forgotten
		c.mu.Unlock()
		if err := w.checkOneCluster(c.seeds, forgotten); err != nil {
			return nil, err
		}
	}
	snap := topology.Assemble(w.nodes, w.faultOf)
	c.addAliases(snap.Nodes)
	c.mu.Lock()
	c.last = snap
	c.mu.Unlock()
	return snap, nil
}

func (c *Cluster) startingPoints(w *walk) (targets []target, isFirst bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil {
		for _, addr := range c.seeds {
			targets = append(targets, target{addr: addr, isSeed: true})
		}
		return targets, true
	}
	for _, n := range c.last.Where(func(n *topology.Node) bool { return n.Dial.Known() }) {
		w.members[n.ID] = true
		if t := (target{addr: n.Dial, hostname: n.Hostname}); !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets, false
}

// Examine asks the given addresses only, each of which must answer. They need not know each other.
func (c *Cluster) Examine(ctx context.Context, addrs []topology.Addr, depth Depth) ([]*topology.Node, error) {
	targets := make([]target, len(addrs))
	for i, addr := range addrs {
		targets[i].addr = addr
	}
	var nodes []*topology.Node
	var faults []addrFault
	for i, a := range c.askAll(ctx, targets, depth) {
		if a.fault != nil {
			faults = append(faults, addrFault{addrs[i], a.fault})
		}
		nodes = append(nodes, a.node)
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if len(faults) > 0 {
		return nil, unreachable(faults, c.TLS != nil)
	}
	topology.Assemble(nodes, func(*topology.Member) *topology.Fault { return &topology.Fault{} }) // settles their addresses
	c.addAliases(nodes)
	return nodes, nil
}

// Admit counts nodes as members from now on, though the others may not know them yet.
func (c *Cluster) Admit(nodes ...*topology.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last != nil {
		nodes = slices.Concat(nodes, c.last.Nodes)
	}
	c.last = topology.NewSnapshot(nodes)
}

type addrFault struct {
	addr topology.Addr
	*topology.Fault
}

func unreachable(faults []addrFault, usesTLS bool) error {
	const shown = 5
	var causes []string
	advice := "check the address and that the server runs; add --tls if it uses TLS"
	if usesTLS {
		advice = "check the address and that the server runs; if it does not use TLS, leave out --tls, the certificate flags and rediss://"
	}
	for _, f := range faults[:min(len(faults), shown)] {
		causes = append(causes, f.addr.String()+" "+f.Detail)
		switch {
		case f.Kind == topology.LockedOut && strings.Contains(f.Detail, "TLS"):
			advice = "check --cacert, --cert and --key; --sni gives the name that the certificate carries"
		case f.Kind == topology.LockedOut && strings.Contains(f.Detail, "NOPERM"):
			advice = "allow the user that command; the manual's page on connecting lists all that ctl needs"
		case f.Kind == topology.LockedOut:
			advice = "give --user, and the password with --pass-file, --askpass or REDISCLI_AUTH"
		case strings.Contains(f.Detail, "the proxy at"):
			advice = "check --proxy, and that the proxy can reach that address"
		case f.Kind == topology.Replaced:
			advice = "start the server with cluster-enabled yes"
		}
	}
	if len(faults) > shown {
		causes = append(causes, "and more")
	}
	return failure.Unreachable.Errorf("%s", strings.Join(causes, "; ")).Next("%s", advice)
}
