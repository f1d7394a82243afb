package transfer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// compareWithExisting decides about items whose names the cluster has already.
func (s *sink) compareWithExisting(ctx context.Context, conn *node.Conn, n *topology.Node, items []*item) error {
	if len(items) == 0 {
		return nil
	}
	keys := make([]node.Key, len(items))
	for i, it := range items {
		keys[i] = it.key
	}
	ctx, cancel := withTimeFor(ctx, keys)
	defer cancel()
	existing, err := conn.Dump(ctx, node.AsOwner, keys)
	if err != nil {
		return err
	}
	var unsure []*item
	var theirs []node.Value
	var gone error
	for i, it := range items {
		switch {
		case !existing[i].Exists():
			gone = it.hasJustLeft(n)
		case !s.expireTogether(it, existing[i]):
			it.fate, it.refusal = conflicts, "the cluster has another value or expiry under that name"
		case existing[i].Same(it.value):
			it.fate, it.primary = present, n
		default:
			unsure, theirs = append(unsure, it), append(theirs, existing[i])
		}
	}
	return cmp.Or(s.compareByTrial(ctx, conn, n, unsure, theirs), gone)
}

// expireTogether allows for the time that an earlier copy took.
func (s *sink) expireTogether(it *item, existing node.Value) bool {
	const slack = 5 * time.Second
	at, expires := it.expiry(s.job.clockAhead)
	return expires == (existing.TTL != 0) && (!expires || at.Sub(existing.TTL.After(time.Now())).Abs() < slack)
}

// compareByTrial is for payloads that differ, as those of one value do in another encoding or
// version. The node loads each under a temporary name, where it can be read like the existing one.
func (s *sink) compareByTrial(ctx context.Context, conn *node.Conn, n *topology.Node, items []*item, existing []node.Value) (err error) {
	if len(items) == 0 {
		return nil
	}
	const trialLifetime node.TTL = 60_000
	trials, values := make([]node.Key, len(items)), make([]node.Value, len(items))
	for i, it := range items {
		trials[i], values[i] = node.TrialKey(it.key), node.Value{Payload: it.value.Payload, TTL: trialLifetime}
	}
	defer func() {
		err = cmp.Or(err, conn.DropTrials(context.WithoutCancel(ctx), trials))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.own[n.ID] = s.own[n.ID].Plus(conn.TakeOwnCalls())
	}()
	outcomes, err := conn.Restore(ctx, trials, values, node.Restoring{})
	if err = cmp.Or(err, cmp.Or(outcomes...)); err == nil {
		values, err = conn.Dump(ctx, node.AsOwner, trials)
	}
	for i := 0; i < len(items) && err == nil; i++ {
		same := values[i].Same(existing[i])
		if !same && !rdb.IsStringPayload(existing[i].Payload) {
			same, err = sameDigest(context.WithoutCancel(ctx), conn, trials[i], items[i].key)
		}
		if same {
			items[i].fate, items[i].primary = present, n
		} else if err == nil {
			items[i].fate, items[i].refusal = conflicts, "the cluster has another value under that name"
		}
	}
	return err
}

func sameDigest(ctx context.Context, conn *node.Conn, a, b node.Key) (bool, error) {
	first, err := conn.Digest(ctx, a.Name)
	if err != nil {
		return false, err
	}
	second, err := conn.Digest(ctx, b.Name)
	if errors.Is(err, node.ErrChanged) {
		return false, nil
	}
	return err == nil && first.Exists() && first == second, err
}
