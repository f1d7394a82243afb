package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/dev/explorer"
	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/handover"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
)

// replay does each thing both to the explorer's model and to real servers, and compares the two.
type replay struct {
	trio
	kind    handover.Servers
	servers [len(explorer.IDs)]*testbed.Server
	ids     []string
	model   explorer.Cluster
	slot    slot.Slot
}

// The model's old key is one real key and its new key is two, so that a count says which a server
// has. Redis 8 hides the names of keys in slots that a node does not serve.
var realKeys = map[explorer.Keys][]string{explorer.OldKey: {"a"}, explorer.NewKey: {"b1", "b2"}}

func newReplay(t *testing.T) *replay {
	r := &replay{trio: newTrio(t, withReplicas())}
	r.servers = [...]*testbed.Server{r.a, r.ReplicaOf(r.a), r.b, r.ReplicaOf(r.b)}
	for _, server := range r.servers {
		r.ids = append(r.ids, server.ID())
	}
	switch build := r.a.Build; {
	case build.IsValkey && build.AtLeast(9, 0):
		r.kind = handover.ValkeyThatTrims
	case build.IsValkey && build.AtLeast(8, 0):
		r.kind = handover.Valkey
	}
	return r
}

// begin takes a fresh slot of the source, and gives one primary the highest epoch.
func (r *replay) begin(scenario string, highest explorer.ID) {
	r.t.Log(scenario)
	r.slot++
	r.a.Do("FLUSHALL")
	r.b.Do("FLUSHALL")
	r.a.Do("SET", r.keys(explorer.OldKey)[0], "value")
	first := r.servers[highest]
	testbed.Until(r.t, "every node knows who has the highest epoch", func() bool {
		first.Do("CLUSTER", "BUMPEPOCH")
		own := first.View().Me().Epoch
		return !slices.ContainsFunc(r.Servers, func(s *testbed.Server) bool {
			return s.Number("cluster_current_epoch") != int64(own) || s.View().Member(topology.NodeID(r.ids[highest])).Epoch != own
		})
	})
	r.model = explorer.NewCluster(r.kind, highest)
	r.compare()
}

func (r *replay) keys(set explorer.Keys) (names []any) {
	for key, suffixes := range realKeys {
		for _, suffix := range suffixes {
			if set&key != 0 {
				names = append(names, testbed.Tag(r.slot)+suffix)
			}
		}
	}
	return names
}

// run sends the requests without waiting for gossip, and requires the same replies of both.
func (r *replay) run(requests ...handover.Request) {
	r.t.Helper()
	for _, request := range requests {
		command := explorer.Command{Request: request, Source: explorer.Source, Target: explorer.Target}
		if request == handover.CopyKeys {
			command.Keys = r.model.Nodes[explorer.Source].Keys
		}
		if err, accepted := r.send(command), r.model.Run(command); accepted != (err == nil) {
			r.t.Fatalf("%s: the model accepts it: %t, and the server says: %v", request, accepted, err)
		}
	}
}

func (r *replay) send(m explorer.Command) error {
	receiver := r.servers[m.Receiver()]
	setSlot := func(state string, peer explorer.ID) error {
		return receiver.Try("CLUSTER", "SETSLOT", int(r.slot), state, r.ids[peer]).Err()
	}
	migrate := func(keys ...any) []any {
		return append([]any{"MIGRATE", r.b.Host, r.b.Port, "", 0, 5000, "KEYS"}, keys...)
	}
	idleWrite := migrate(testbed.Tag(r.slot) + "missing")
	switch m.Request {
	case handover.MarkTarget:
		return setSlot("IMPORTING", m.Source)
	case handover.MarkSource:
		return setSlot("MIGRATING", m.Target)
	case handover.CopyKeys:
		return receiver.Try(migrate(r.keys(m.Keys)...)...).Err()
	case handover.ProbeSource:
		return receiver.Try(idleWrite...).Err()
	case handover.OutrankTarget:
		testbed.Until(r.t, "the target is outranked", func() bool {
			r.c.Do("CLUSTER", "BUMPEPOCH")
			return receiver.Number("cluster_current_epoch") > receiver.Number("cluster_my_epoch")
		})
		return nil
	case handover.ClaimInTransaction:
		receiver.Pipe([][]any{
			{"ASKING"}, {"MULTI"}, idleWrite, {"CLUSTER", "BUMPEPOCH"},
			{"CLUSTER", "DELSLOTS", int(r.slot)}, {"CLUSTER", "ADDSLOTS", int(r.slot)}, {"EXEC"},
		})
		return nil
	}
	return setSlot("NODE", m.Target)
}

// write has a client create the new key on a node, if the node lets it.
func (r *replay) write(id explorer.ID) {
	r.t.Helper()
	conn := r.servers[id].NewClient(0, quickFailover).Conn()
	defer conn.Close()
	accepted := r.model.Write(id)
	for _, key := range r.keys(explorer.NewKey) {
		conn.Do(r.t.Context(), "ASKING")
		if err := conn.Do(r.t.Context(), "SET", key, "value").Err(); accepted != (err == nil) {
			r.t.Fatalf("a write on %s: the model accepts it: %t, and the server says: %v", id, accepted, err)
		}
	}
}

// remove has a client delete the old key on a node, if the node lets it.
func (r *replay) remove(id explorer.ID) {
	r.t.Helper()
	conn := r.servers[id].NewClient(0, quickFailover).Conn()
	defer conn.Close()
	accepted := r.model.Delete(id, explorer.OldKey)
	conn.Do(r.t.Context(), "ASKING")
	if err := conn.Do(r.t.Context(), "DEL", r.keys(explorer.OldKey)[0]).Err(); accepted != (err == nil) {
		r.t.Fatalf("a delete on %s: the model accepts it: %t, and the server says: %v", id, accepted, err)
	}
}

func (r *replay) kill(id explorer.ID) {
	r.servers[id].Kill()
	r.model.Stop(id)
}

func (r *replay) takeOver(replica explorer.ID) {
	r.servers[replica].Do("CLUSTER", "FAILOVER", "TAKEOVER")
	r.model.Promote(replica)
}

func (r *replay) failOver(replica explorer.ID) {
	r.FailOver(r.servers[replica])
	r.model.Hold(replica.Peer())
	r.model.Promote(replica)
}

// compare lets gossip and replication finish, and requires each running server to be as predicted.
func (r *replay) compare() {
	r.t.Helper()
	r.model.Gossip()
	r.model.Replicate()
	const format = "primary: %t, owner: %s, migrating: %t, importing: %t, holds %s"
	testbed.Eventually(r.t, func() error {
		for id, n := range r.model.Nodes {
			if n.Health != explorer.Up {
				continue
			}
			view, count := r.servers[id].View(), 0
			owner := slices.IndexFunc(r.ids, func(id string) bool { return view.SlotsOf(topology.NodeID(id)).Has(r.slot) })
			switch {
			case owner >= 0:
			case n.Importing != explorer.Nobody && n.Owner == explorer.SourceReplica && !r.a.Build.AtLeast(7, 4):
				owner = int(n.Owner) // older importers forget an owner that steps down, and name no other
			default:
				owner = int(explorer.Nobody)
			}
			_, _ = fmt.Fscanf(strings.NewReader(r.servers[id].Info("db0")), "keys=%d", &count) // an empty database has no line
			// Redis 6.2 does not replicate the deletion of a lost slot's keys. The model takes the
			// worse case, in which no copy survives.
			if lost := n.Owner != explorer.ID(id).Peer() && !n.Primary; lost && !r.a.Build.AtLeast(7, 0) {
				count &= int(n.Keys)
			}
			me := view.Me()
			got := fmt.Sprintf(format, me.IsPrimary(), explorer.ID(owner), me.Migrating[r.slot] != "", me.Importing[r.slot] != "", explorer.Keys(count))
			if want := fmt.Sprintf(format, n.Primary, n.Owner, n.Migrating, n.Importing != explorer.Nobody, n.Keys); got != want {
				return fmt.Errorf("%s\n     is %s\nand not %s", explorer.ID(id), got, want)
			}
		}
		return nil
	})
}

// require keeps a scenario from passing without showing what it is named for.
func (r *replay) require(owner explorer.ID, keys explorer.Keys) {
	r.t.Helper()
	r.compare()
	if n := r.model.Nodes[owner]; n.Owner != owner || n.Keys != keys {
		r.t.Fatalf("%s holds %s and takes %s for the owner; want it to own the slot, with %s", owner, n.Keys, n.Owner, keys)
	}
}

func (r *replay) openAndCopy() {
	r.t.Helper()
	r.run(handover.MarkTarget, handover.MarkSource, handover.CopyKeys)
	r.compare()
}

func TestModelPredictsMovesBetweenHealthyServers(t *testing.T) {
	t.Parallel()
	r := newReplay(t)

	r.begin("the state machine's own order", explorer.Target)
	for state, requests := handover.Start(r.kind); len(requests) > 0; {
		if !explorer.IsRead(requests[0]) {
			r.run(requests...)
		}
		r.compare()
		state, requests = state.Next(handover.Observation{Outcome: handover.Succeeded, MarksStand: true, TargetFeedsReplicas: true, Keys: handover.NoKeys})
	}
	r.require(explorer.Target, explorer.OldKey)

	r.begin("a claim while the source has a key", explorer.Source)
	r.run(handover.CopyKeys, handover.MarkTarget, handover.CopyKeys)
	r.write(explorer.Source)
	r.run(handover.MarkSource, handover.Claim, handover.MarkTarget)
	r.require(explorer.Target, explorer.OldKey)

	r.begin("the source is told first", explorer.Source)
	r.openAndCopy()
	r.write(explorer.Source)
	r.write(explorer.Target)
	r.run(handover.TellSource)
	r.compare()
	r.run(handover.Claim)
	r.require(explorer.Target, explorer.OldKey|explorer.NewKey)

	r.begin("a claim that arrives after the source's failover", explorer.Source)
	r.openAndCopy()
	r.failOver(explorer.SourceReplica)
	r.compare()
	r.write(explorer.SourceReplica)
	testbed.Until(t, "the target has heard of the election", func() bool {
		return r.b.Number("cluster_current_epoch") >= r.servers[explorer.SourceReplica].Number("cluster_my_epoch")
	})
	r.run(handover.Claim)
	r.require(explorer.Target, explorer.OldKey)
}

func TestModelPredictsDeletes(t *testing.T) {
	t.Parallel()
	r := newReplay(t)

	r.begin("a delete follows its key to the target", explorer.Source)
	r.openAndCopy()
	r.remove(explorer.Source)
	r.remove(explorer.Target)
	r.run(handover.Claim)
	r.compare()
	r.run(handover.TellSource)
	r.require(explorer.Target, 0)

	r.begin("a promoted source redirects a delete only if it has the mark", explorer.Source)
	r.openAndCopy()
	r.failOver(explorer.SourceReplica)
	r.compare()
	r.remove(explorer.SourceReplica)
	r.require(explorer.SourceReplica, 0)
	if keys := r.model.Nodes[explorer.Target].Keys; keys != explorer.OldKey {
		t.Errorf("the target has %s", keys)
	}
}

func TestModelPredictsTargetCrash(t *testing.T) {
	t.Parallel()
	r := newReplay(t)
	r.begin("the target is lost before its replica has the key", explorer.Source)
	r.run(handover.MarkTarget, handover.MarkSource)
	replica := r.servers[explorer.TargetReplica]
	replica.Freeze()
	r.b.Do("CLIENT", "KILL", "TYPE", "replica")
	r.run(handover.CopyKeys)
	r.kill(explorer.Target)
	replica.Thaw()
	r.takeOver(explorer.TargetReplica)
	r.require(explorer.Source, 0)
	if keys := r.model.Nodes[explorer.TargetReplica].Keys; keys != 0 {
		t.Errorf("the promoted replica has %s", keys)
	}
}

func TestModelPredictsWhatAPromotedTargetKeeps(t *testing.T) {
	t.Parallel()
	for name, marked := range map[string]bool{"with its mark": true, "without its mark": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReplay(t)
			r.begin("the target fails over with a key of the source's slot", explorer.Source)
			r.openAndCopy()
			if !marked {
				stabilise(r.slot, r.b)
				r.model.ClearMarks(explorer.Target)
			}
			r.failOver(explorer.TargetReplica)
			r.require(explorer.Source, 0)
		})
	}
}

func TestModelPredictsTakenBack(t *testing.T) {
	t.Parallel()
	r := newReplay(t)
	r.begin("the source's replica is promoted without having heard the claim", explorer.Target)
	r.openAndCopy()
	r.kill(explorer.SourceReplica)
	r.run(handover.Claim)
	r.require(explorer.Target, explorer.OldKey)
	r.kill(explorer.Source)
	informed := r.Running()
	for _, server := range informed {
		server.Freeze()
	}
	r.servers[explorer.SourceReplica].Start()
	r.model.Restart(explorer.SourceReplica)
	r.takeOver(explorer.SourceReplica)
	for _, server := range informed {
		server.Thaw()
	}
	r.require(explorer.SourceReplica, 0)
}
