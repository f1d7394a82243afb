package preflight

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// What each engine's transfer runs on the target and its replicas, whatever the keys are.
var (
	classicCommands = []string{"restore-asking", "select"}
	atomicCommands  = strings.Fields("select multi exec del unlink set pexpireat rpush sadd zadd hmset xadd xsetid xgroup xclaim")
	dialectCommands = map[topology.Dialect][]string{topology.RedisAtomic: {"restore", "function", "hpexpireat"}, topology.ValkeyAtomic: {"hsetex"}}
)

// requireClassic refuses ends between which MIGRATE would fail, or whose replicas would drop the keys.
func (rp *routePlanner) requireClassic(ctx context.Context, from, to *topology.Node) error {
	if err := rp.checker.destinations(rp.snap).RequireWritable(ctx, from); err != nil {
		return err
	}
	return rp.checker.destinations(rp.snap).RequireCommands(ctx, to, classicCommands...)
}

// whyAtomicDropsKeys is no reason if the target's shard can run all that a job would send it: the
// commands that rebuild keys, and those with which the source's clients write.
func (rp *routePlanner) whyAtomicDropsKeys(ctx context.Context, from, to *topology.Node) (engine.Reason, error) {
	names := slices.Concat(atomicCommands, dialectCommands[from.Dialect])
	used := slices.DeleteFunc(slices.Sorted(maps.Keys(from.Calls)), func(name string) bool { return strings.Contains(name, "|") })
	kinds, err := rp.checker.Cluster.To(from).Commands(ctx, append(used, "ping")) // with no name, it would list them all
	if err != nil {
		return engine.Reason{}, err
	}
	for _, name := range used {
		if kinds[name] == node.WritesKeys && name != "migrate" { // which is passed on as DEL
			names = append(names, name)
		}
	}
	if err = rp.checker.destinations(rp.snap).RequireCommands(ctx, to, names...); failure.KindOf(err) == failure.Refused {
		return engine.Reason{Cause: engine.CommandsRefused, Refusal: err}, nil
	}
	return engine.Reason{}, err
}

// requireUsers asks each source once who is connected to it.
func (c Checker) requireUsers(ctx context.Context, snap *topology.Snapshot, routes []Route) error {
	return cmp.Or(wait.All(bySource(routes), func(own []*Route) error {
		from := snap.Node(own[0].From)
		users, err := c.destinations(snap).Users(ctx, from)
		for _, r := range own {
			if err == nil {
				err = c.destinations(snap).RequireUsers(ctx, from, snap.Node(r.To), users)
			}
		}
		return err
	})...)
}
