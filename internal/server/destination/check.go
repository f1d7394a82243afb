// Package destination makes sure that a shard can store keys before any are sent, and that its
// replicas have them afterwards.
package destination

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// Checker asks nodes what a snapshot does not show.
type Checker struct {
	Pool     *node.Pool
	Snapshot *topology.Snapshot
	ReadOnly bool // leave out the check that takes a write command
}

// RequireStorage refuses a shard in which any node could not store the source's keys.
func (c Checker) RequireStorage(ctx context.Context, from, to *topology.Node) error {
	for _, n := range c.Snapshot.LiveShardOf(to) {
		if err := guard.RequireAllowed(n, topology.CheckVitals); err != nil {
			return err
		}
		if err := guard.RequireCompatible(from, n); err != nil {
			return err
		}
		if err := c.RequireWritable(ctx, n); err != nil {
			return err
		}
		if err := c.RequireDatabases(ctx, from, n, from.Keys); err != nil {
			return err
		}
	}
	return nil
}

// RequireWritable goes by the node's state and settings, and tries a write if those are hidden.
func (c Checker) RequireWritable(ctx context.Context, n *topology.Node) error {
	if err := guard.RequireWritable(n); err != nil || c.ReadOnly || !n.IsPrimary() || n.Allowed(topology.CheckSettings) {
		return err
	}
	if err := c.Pool.To(n).TryWrite(ctx, n.Slots.Minus(n.Marked())); err != nil {
		return failure.Refused.Errorf("%s refuses writes: %s", n, node.Cause(err)).Next("correct that on the node")
	}
	return nil
}

// RequireDatabases matters because a node that cannot SELECT restores the keys into database 0.
func (c Checker) RequireDatabases(ctx context.Context, from fmt.Stringer, to *topology.Node, keys topology.Keyspace) error {
	highest := slices.Max(keys.DBs())
	if highest == 0 {
		return nil
	}
	_, err := c.Pool.To(to).DB(highest).Stream(ctx)
	if node.IsReply(err) && !node.IsPassing(err) {
		return failure.Refused.Errorf("%s has keys in database %d, which %s does not have (%s)", from, highest, to, node.Cause(err)).
			Next("start %s with the same cluster-databases", to)
	}
	return err
}

// RequireCommands refuses a shard in which any node lacks one of the commands. A replica only logs
// a command that it does not know.
func (c Checker) RequireCommands(ctx context.Context, to *topology.Node, names ...string) error {
	for _, n := range c.Snapshot.LiveShardOf(to) {
		kinds, err := c.Pool.To(n).Commands(ctx, names)
		if node.IsUnavailable(err) {
			return failure.Refused.Errorf("cannot tell whether %s has the commands that ctl needs to send it keys: %s", n, node.Cause(err)).Next("allow the user COMMAND INFO")
		}
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(names, func(name string) bool { return kinds[name] == node.Unknown }); i >= 0 {
			return failure.Refused.Errorf("%s lacks the command %s, which the transfer uses", n, strings.ToUpper(names[i])).
				Next("start %s without renaming that command", n)
		}
	}
	return nil
}
