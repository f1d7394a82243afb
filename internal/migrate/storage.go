package migrate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/wait"
)

// What each engine's transfer runs on the target and its replicas, whatever the keys are.
var (
	classicCommands = []string{"restore-asking", "select"}
	atomicCommands  = strings.Fields("select multi exec del unlink set pexpireat rpush sadd zadd hmset xadd xsetid xgroup xclaim")
	dialectCommands = map[topology.Dialect][]string{topology.RedisAtomic: {"restore", "function", "hpexpireat"}, topology.ValkeyAtomic: {"hsetex"}}
)

func (m Mover) checker(snap *topology.Snapshot) destination.Checker {
	return destination.Checker{Pool: m.Cluster.Pool, Snapshot: snap, ReadOnly: m.ReadOnly}
}

// requireClassic refuses ends between which MIGRATE would fail, or whose replicas would drop the keys.
func (s *surveyor) requireClassic(ctx context.Context, from, to *topology.Node) error {
	if err := s.checker(s.snap).RequireWritable(ctx, from); err != nil {
		return err
	}
	return s.checker(s.snap).RequireCommands(ctx, to, classicCommands...)
}

// whyAtomicDropsKeys is "" if the target's shard can run all that a job would send it: the
// commands that rebuild keys, and those with which the source's clients write.
func (s *surveyor) whyAtomicDropsKeys(ctx context.Context, from, to *topology.Node) (string, error) {
	if s.Engine == Auto && to.Dialect == topology.RedisAtomic && to.Replication.NeedsReplicas {
		return "the target has min-replicas-to-write, and would drop a job's keys if a replica fell behind", nil
	}
	names := slices.Concat(atomicCommands, dialectCommands[from.Dialect])
	used := slices.DeleteFunc(slices.Sorted(maps.Keys(from.Calls)), func(name string) bool { return strings.Contains(name, "|") })
	kinds, err := s.Cluster.To(from).Commands(ctx, append(used, "ping")) // with no name, it would list them all
	if err != nil {
		return "", err
	}
	for _, name := range used {
		if kinds[name] == node.WritesKeys && name != "migrate" { // which is passed on as DEL
			names = append(names, name)
		}
	}
	if err = s.checker(s.snap).RequireCommands(ctx, to, names...); failure.KindOf(err) == failure.Refused {
		return err.Error(), nil
	}
	return "", err
}

// requireUsers asks each source once who is connected to it.
func (m Mover) requireUsers(ctx context.Context, snap *topology.Snapshot, routes []Route) error {
	return cmp.Or(wait.All(bySource(routes), func(own []*Route) error {
		from := snap.Node(own[0].From)
		users, err := m.checker(snap).Users(ctx, from)
		for _, r := range own {
			if err == nil {
				err = m.checker(snap).RequireUsers(ctx, from, snap.Node(r.To), users)
			}
		}
		return err
	})...)
}
