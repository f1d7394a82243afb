package compare

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

const (
	// largestDump is the size above which a key is read in pieces, so as not to hold its server.
	largestDump = 512 << 10
	// largestWhole is the limit for a module's value, which cannot be read in pieces.
	largestWhole = 16 << 20
	// mostBytesHeld bounds the values in memory from each side, however many shards there are.
	mostBytesHeld = 16 << 20
	digestsAtOnce = 8
)

// pair compares keys of one database that are on the same two servers.
type pair struct {
	source, target *server
	db             topology.DB
	tally          *tally
	memory         *semaphore.Weighted // of mostBytesHeld
}

// both asks the two servers at once.
func both[T any](p pair, ask func(*server) (T, error)) (source, target T, err error) {
	var group errgroup.Group
	group.Go(func() (err error) { source, err = ask(p.source); return err })
	group.Go(func() (err error) { target, err = ask(p.target); return err })
	err = group.Wait()
	return source, target, err
}

// compareValues is for keys that the source has listed.
func (p pair) compareValues(ctx context.Context, keys []node.Key) error {
	ours, theirs, err := both(p, func(s *server) ([]node.Key, error) { return s.measure(ctx, p.db, keys) })
	if err != nil {
		return err
	}
	var batch, undecided []node.Key
	var bytes int64
	for i, k := range ours {
		if k.Bytes = max(k.Bytes, theirs[i].Bytes); k.Bytes > largestDump {
			undecided = append(undecided, k)
		} else {
			batch, bytes = append(batch, k), bytes+k.Bytes
		}
		if bytes >= mostBytesAtOnce || i == len(ours)-1 {
			unlike, err := p.compareDumps(ctx, batch)
			if err != nil {
				return err
			}
			undecided, batch, bytes = append(undecided, unlike...), nil, 0
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(digestsAtOnce)
	for _, k := range undecided {
		group.Go(func() error { return p.compareDigests(ctx, k) })
	}
	if err = group.Wait(); err == nil {
		p.tally.addCompared(len(keys))
	}
	return err
}

// compareDumps returns the keys whose bytes differ, as those of equal values may.
func (p pair) compareDumps(ctx context.Context, keys []node.Key) (unlike []node.Key, err error) {
	bytes := node.TotalBytes(keys)
	if err := p.memory.Acquire(ctx, bytes); err != nil {
		return nil, err
	}
	defer p.memory.Release(bytes)
	source, target, err := both(p, func(s *server) ([]reading, error) { return s.dump(ctx, p.db, keys) })
	if err != nil {
		return nil, err
	}
	now := time.Now()
	for i, k := range keys {
		if kind := judge(source[i].life, target[i].life, rdb.SameValue(source[i].payload, target[i].payload), now); kind == OtherValue {
			unlike = append(unlike, k)
		} else {
			p.tally.add(kind, Key{p.db, k.Name})
		}
	}
	return unlike, nil
}

// compareDigests looks twice before it calls values different, as the key or one of its fields may
// have expired between the two servers' answers.
func (p pair) compareDigests(ctx context.Context, k node.Key) error {
	bytes := min(k.Bytes, node.DigestBytes)
	if err := p.memory.Acquire(ctx, bytes); err != nil {
		return err
	}
	defer p.memory.Release(bytes)
	var kind Kind
	var err error
	for range 2 {
		if kind, err = p.judgeDigests(ctx, k); !errors.Is(err, node.ErrChanged) && (err != nil || kind != OtherValue) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("key %s: %w", text.Key(k.Name), err)
	}
	p.tally.add(kind, Key{p.db, k.Name})
	return nil
}

func (p pair) judgeDigests(ctx context.Context, k node.Key) (Kind, error) {
	source, target, err := p.lives(ctx, []node.Key{k})
	if err != nil {
		return same, err
	}
	var ours, theirs node.Digest
	if source[0].exists && target[0].exists {
		if tooBig, err := p.isTooBig(ctx, k); tooBig || err != nil {
			return TooBig, err
		}
		ours, theirs, err = both(p, func(s *server) (node.Digest, error) { return s.conn.DB(p.db).Digest(ctx, k.Name) })
		source[0].exists, target[0].exists = ours.Exists(), theirs.Exists()
	}
	return judge(source[0], target[0], ours == theirs, time.Now()), err
}

func (p pair) isTooBig(ctx context.Context, k node.Key) (bool, error) {
	if k.Bytes <= largestWhole {
		return false, nil
	}
	source, target, err := both(p, func(s *server) (bool, error) { return s.conn.DB(p.db).DigestsWhole(ctx, k.Name) })
	return source || target, err
}

func (p pair) lives(ctx context.Context, keys []node.Key) (source, target []life, err error) {
	return both(p, func(s *server) ([]life, error) { return s.lives(ctx, p.db, keys) })
}

// findExtra is for keys that the cluster has listed. Those that the source has too are left to compareValues.
func (p pair) findExtra(ctx context.Context, keys []node.Key) error {
	source, err := p.source.lives(ctx, p.db, keys)
	if err != nil {
		return err
	}
	var absent []node.Key
	for i, k := range keys {
		if !source[i].exists {
			absent = append(absent, k)
		}
	}
	target, err := p.target.lives(ctx, p.db, absent)
	if err != nil {
		return err
	}
	for i, k := range absent {
		p.tally.add(judge(life{skew: p.source.skew}, target[i], false, time.Now()), Key{p.db, k.Name})
	}
	return nil
}
