package e2e

import (
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
)

// A replica with replica-ignore-maxmemory off evicts by itself, while its offset keeps up.
func TestAReplicaThatEvictsIsNoCopy(t *testing.T) {
	t.Parallel()
	limit := func(replica *testbed.Server) {
		replica.Do("CONFIG", "SET", "replica-ignore-maxmemory", "no")
		replica.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
		setMaxmemory(replica, 1<<20)
	}
	data := testbed.Strings{Prefix: testbed.Tag(1), Count: 4000, Size: 1000}
	parallel(t, "import", func(t *testing.T) {
		x, source := newTrio(t, testbed.Shape{Replicas: 1}), testbed.Start(t, testbed.Config{Standalone: true})
		var commands [][]any
		for i := range data.Count {
			commands = append(commands, []any{"SET", data.Key(i), data.Value(i), "EX", 86400})
		}
		source.Pipe(commands)
		replica := x.ReplicaOf(x.a)
		limit(replica)
		ctl(t, "import", x.Addr(), "--from", source.Addr(), "--move", "--yes").exits(1, replica.Addr())
		kept, _ := source.Try("DBSIZE").Int()
		copied, _ := replica.Try("DBSIZE").Int()
		equal(t, "the source and the replica have every key between them", kept+copied >= data.Count, true)
	})
	parallel(t, "a limit that is set during a move", func(t *testing.T) {
		x := newTrio(t, testbed.Shape{Replicas: 1})
		x.Load(data)
		replica := x.ReplicaOf(x.b)
		once(1, request.moves, func() { limit(replica) }).run(t, x.reshard(x.b, "1", "--engine", "classic")...).exits(1, "replica "+replica.Addr())
		equal(t, "the owner", x.OwnerOf(1), x.a)
		x.RequireIntact(data)
	})
}

func TestImportFromAReplicaThatNeverSyncedIsRefused(t *testing.T) {
	t.Parallel()
	x, source := newTrio(t, testbed.Shape{}), testbed.Start(t, testbed.Config{Standalone: true})
	source.Do("REPLICAOF", "127.0.0.1", testbed.ReservePort(t))
	readOnly(t).run(t, "import", x.Addr(), "--from", source.Addr(), "--yes").exits(4, "not finished syncing")
}

func TestAReplicaWithAnotherShardsKeysIsNotPromoted(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{Config: testbed.Config{NodeTimeout: quickFailover, Lines: []string{"cluster-replica-no-failover yes"}}, Replicas: 1})
	x.Fill(slot.Of(1, 201), 10)
	moved := x.ReplicaOf(x.a)
	testbed.Until(t, "the replica has the keys", func() bool { return moved.Do("DBSIZE") == "10" })
	x.ReplicaOf(x.b).Kill()
	x.b.Do("ACL", "SETUSER", "default", "-psync", "-sync")
	moved.Do("CLUSTER", "REPLICATE", x.b.ID())
	x.b.Kill()
	ctl(t, x.fix("--force-failover")...).exits(4, "--accept-data-loss")
	equal(t, "it was promoted", moved.IsPrimary(), false)
}
