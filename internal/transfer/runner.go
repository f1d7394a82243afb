package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/destination"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/server/usage"
	"github.com/ctl/ctl/internal/system/pace"
	"github.com/ctl/ctl/internal/system/wait"
)

type runner struct {
	*Job
	Result
	owners  *[slot.Count]topology.NodeID
	watcher destination.Watcher
	added   map[topology.NodeID]int64 // keys written to each primary
}

func (r *runner) importDB(ctx context.Context, db topology.DB, progress func(int64)) error {
	const keysPerScan, bytesPerKey = 500, 1 << 10
	source := r.source.DB(db)
	reader := usage.NewReader(pace.DefaultStall, 0, r.from.Memory)
	batches := pace.Pacer{Target: 5 * pace.DefaultStall, Floor: 256 << 10, Ceiling: 4 << 20}
	steady := context.WithoutCancel(ctx)
	for cursor := node.Cursor(0); ctx.Err() == nil; {
		keys, next, err := source.Scan(steady, cursor, keysPerScan, "")
		if err == nil {
			_, err = r.requireSameSource(steady)
		}
		if err == nil {
			if err = reader.Measure(steady, source, keys); node.IsDenied(err) || node.IsUnsupported(err) {
				err = nil // hosted servers often withhold MEMORY; the batches then go by count alone
			}
		}
		if err == nil {
			err = pace.Each(&batches, keys, func(k node.Key) int64 { return k.Bytes + bytesPerKey }, func(keys []node.Key) error {
				return r.importBatch(steady, db, keys)
			})
		}
		if err == nil && next == 0 { // no later scan would notice a restart while the last values were read
			_, err = r.requireSameSource(steady)
		}
		progress(r.Imported + r.Present + r.LeftKeys)
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
	return context.Cause(ctx)
}

// fate is what became of one key.
type fate struct {
	written bool      // by this run
	present bool      // the cluster had the same value
	refusal string    // why the cluster does not have it
	expires time.Time // of the value that was copied; zero for never
}

func (r *runner) importBatch(ctx context.Context, db topology.DB, keys []node.Key) (err error) {
	source, fates := r.source.DB(db), make([]fate, len(keys))
	if r.Move {
		err = r.moveBatch(ctx, db, keys, fates)
	} else if values, dumpErr := source.Dump(ctx, node.AsOwner, keys); dumpErr != nil {
		err = dumpErr
	} else {
		err = r.store(ctx, db, keys, values, fates)
	}
	const mostNamed = 20
	for i, f := range fates {
		switch {
		case f.refusal != "":
			if r.LeftKeys++; r.LeftKeys <= mostNamed {
				r.Left = append(r.Left, fmt.Sprintf("key %s: %s", text.Key(keys[i].Name), f.refusal))
			}
		case f.written:
			r.Imported++
			r.added[r.owners[slot.ForKey(keys[i].Name)]]++
		case f.present:
			r.Present++
		}
	}
	return err
}

// moveBatch deletes keys from the source only if no client has changed them since they were read.
func (r *runner) moveBatch(ctx context.Context, db topology.DB, keys []node.Key, fates []fate) error {
	const attemptsPerKey = 5
	for range attemptsPerKey {
		err := r.source.DB(db).DeleteIf(ctx, node.AsOwner, keys, func(values []node.Value) (stored []node.Key, err error) {
			err = r.store(ctx, db, keys, values, fates)
			for i, f := range fates {
				const inTransit = time.Second
				expired := !f.expires.IsZero() && time.Until(f.expires) < inTransit
				if !values[i].Exists() && (f.written || f.present) && !expired {
					fates[i].refusal = "a client deleted it from the source after it was copied, and the cluster still has it"
				} else if values[i].Exists() && f.refusal == "" {
					stored = append(stored, keys[i])
				}
			}
			if err == nil {
				err = r.requireReplicated(ctx, stored)
			}
			return stored, err
		})
		if !errors.Is(err, node.ErrChanged) {
			return err
		}
		if half := len(keys) / 2; half > 0 {
			if err := r.moveBatch(ctx, db, keys[:half], fates[:half]); err != nil {
				return err
			}
			return r.moveBatch(ctx, db, keys[half:], fates[half:])
		}
	}
	fates[0].refusal = "clients keep changing it on the source, so the cluster's copy may be stale"
	return nil
}

// store writes each value to its slot's owner, all owners at once.
func (r *runner) store(ctx context.Context, db topology.DB, keys []node.Key, values []node.Value, fates []fate) error {
	type group struct {
		owner   topology.NodeID
		replace bool
	}
	groups := map[group][]int{}
	for i, k := range keys {
		if values[i].Exists() {
			// A key that this run has seen in the cluster is the source's own, so its newer value replaces it.
			g := group{r.owners[slot.ForKey(k.Name)], r.Replace || fates[i].written || fates[i].present}
			groups[g] = append(groups[g], i)
		}
	}
	return errors.Join(wait.All(slices.Collect(maps.Keys(groups)), func(g group) error {
		var ownKeys []node.Key
		var ownValues []node.Value
		for _, i := range groups[g] {
			ownKeys, ownValues = append(ownKeys, keys[i]), append(ownValues, values[i])
		}
		outcomes, err := r.storeOn(ctx, r.snap.Node(g.owner), db, ownKeys, ownValues, g.replace)
		for j, outcome := range outcomes {
			if ttl := ownValues[j].TTL; ttl > 0 {
				outcome.expires = time.Now().Add(ttl)
			}
			fates[groups[g][j]] = outcome
		}
		return err
	})...)
}

func (r *runner) storeOn(ctx context.Context, n *topology.Node, db topology.DB, keys []node.Key, values []node.Value, replace bool) ([]fate, error) {
	conn := r.pool.To(n).DB(db)
	for _, limited := range guard.LimitedCopies(r.snap, n) {
		if err := requireRoom(ctx, r.pool.To(limited), limited, keys, values); err != nil {
			return nil, err
		}
	}
	outcomes, err := conn.Restore(ctx, keys, values, replace)
	if err != nil {
		return nil, err
	}
	var existing []node.Value
	if slices.ContainsFunc(outcomes, node.IsBusyKey) {
		if existing, err = conn.Dump(ctx, node.AsOwner, keys); err != nil {
			return nil, err
		}
	}
	fates := make([]fate, len(keys))
	for i, outcome := range outcomes {
		switch {
		case outcome == nil:
			fates[i].written = true
		case node.IsBusyKey(outcome) && existing[i].Same(values[i]) && expireTogether(existing[i], values[i]):
			fates[i].present = true
		case node.IsBusyKey(outcome):
			fates[i].refusal = "the cluster has another value or expiry under that name"
		case node.IsPassing(outcome) || node.IsOutOfMemory(outcome) || node.IsDenied(outcome):
			return nil, outcome
		default:
			fates[i].refusal = node.Cause(outcome)
		}
	}
	return fates, nil
}

// expireTogether allows for the time that an earlier copy took.
func expireTogether(a, b node.Value) bool {
	const slack = 5 * time.Second
	return (a.TTL == 0) == (b.TTL == 0) && (a.TTL-b.TTL).Abs() < slack
}

// requireRoom keeps a node from evicting its own keys to make room for imported ones.
func requireRoom(ctx context.Context, conn *node.Conn, n *topology.Node, keys []node.Key, values []node.Value) error {
	if n.Memory.Max == 0 {
		return nil
	}
	vitals, err := conn.Vitals(ctx)
	needed := node.TotalBytes(keys)
	for _, v := range values {
		needed += 2 * int64(len(v.Payload))
	}
	if err == nil && needed > vitals.Memory.RoomBelow(guard.FullWhenOpening) {
		return fmt.Errorf("%s is near its maxmemory of %s", n, text.Bytes(vitals.Memory.Max))
	}
	return err
}
