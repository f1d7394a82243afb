package compare

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/system/pace"
)

const (
	mostKeysAtOnce  = 2000
	mostBytesAtOnce = 4 << 20
	keyOverhead     = 512 // what a key costs a server beyond its bytes
)

// server is a primary or a standalone server. It is sent one batch at a time, however many of the
// other side's servers have keys to look up on it.
type server struct {
	conn   *node.Conn
	vitals topology.Vitals // at the start
	skew   time.Duration

	mu                    sync.Mutex
	scans, lookups, dumps pace.Pacer
}

func openServer(ctx context.Context, conn *node.Conn) (*server, error) {
	vitals, err := conn.Vitals(ctx)
	if err != nil {
		return nil, err
	}
	s := &server{conn: conn, vitals: vitals}
	if vitals.Clock > 0 {
		s.skew = time.Until(time.UnixMilli(int64(vitals.Clock)))
	}
	s.scans = pace.Pacer{Target: pace.DefaultStall, Delay: conn.Delay(ctx), Floor: 64, Ceiling: mostKeysAtOnce}
	s.lookups, s.dumps = s.scans, s.scans
	s.dumps.Floor, s.dumps.Ceiling = 64*keyOverhead, mostBytesAtOnce
	return s, nil
}

// uses is false of an empty database, which the server need not even have.
func (s *server) uses(db topology.DB) bool { return slices.Contains(s.vitals.Keys.DBs(), db) }

func (s *server) requireUnchanged(ctx context.Context) error {
	now, err := s.conn.Vitals(ctx)
	if err != nil {
		return err
	}
	switch change := (continuity.Mark{Vitals: now}).Since(continuity.Mark{Vitals: s.vitals}); {
	case change.Restarted:
		return fmt.Errorf("%s restarted", s.conn.Addr())
	case change.Evicted > 0 && !now.Memory.IsCache:
		return failure.Incomplete.Errorf("%s evicted keys, as it is at its maxmemory", s.conn.Addr()).
			Advise(guard.OrCache(now.Memory, "raise its maxmemory"))
	case change.Replaced:
		return fmt.Errorf("%s failed over", s.conn.Addr())
	case slices.ContainsFunc(now.Keys.DBs(), func(db topology.DB) bool { return !s.uses(db) }):
		return fmt.Errorf("%s got keys in a database that was empty", s.conn.Addr())
	}
	return nil
}

// scan also says how many keys it looked at, which is about all that is known with a pattern.
func (s *server) scan(ctx context.Context, db topology.DB, from node.Cursor, match string) (keys []node.Key, next node.Cursor, looked int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	start, looked := time.Now(), s.scans.Size()
	keys, next, err = s.conn.DB(db).Scan(ctx, from, int(looked), match)
	s.scans.Record(looked, time.Since(start))
	return keys, next, looked, err
}

// measure returns the keys with their sizes here. On a server that has no MEMORY, any key may be big.
func (s *server) measure(ctx context.Context, db topology.DB, keys []node.Key) ([]node.Key, error) {
	measured := make([]node.Key, len(keys))
	for i, k := range keys {
		measured[i].Name = k.Name
	}
	if !s.uses(db) {
		return measured, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	const elements = 5
	err := pace.Each(&s.lookups, measured, pace.One, func(keys []node.Key) error { return s.conn.DB(db).Measure(ctx, node.AsOwner, keys, elements) })
	if node.IsUnsupported(err) {
		for i := range measured {
			measured[i].Bytes = largestDump + 1
		}
		return measured, nil
	}
	return measured, err
}

func (s *server) lifeOf(exists bool, ttl node.TTL, asked, answered time.Time) life {
	if ttl == 0 {
		return life{exists: exists, skew: s.skew}
	}
	return life{exists, ttl.After(asked), ttl.After(answered), s.skew}
}

func (s *server) lives(ctx context.Context, db topology.DB, keys []node.Key) (lives []life, err error) {
	if !s.uses(db) {
		return make([]life, len(keys)), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err = pace.Each(&s.lookups, keys, pace.One, func(keys []node.Key) error {
		asked := time.Now()
		lifetimes, err := s.conn.DB(db).Lifetimes(ctx, keys)
		answered := time.Now()
		for _, l := range lifetimes {
			lives = append(lives, s.lifeOf(l.Exists, l.TTL, asked, answered))
		}
		return err
	})
	return lives, err
}

// reading is a key as one server has it.
type reading struct {
	life    life
	payload string
}

func (s *server) dump(ctx context.Context, db topology.DB, keys []node.Key) (readings []reading, err error) {
	if !s.uses(db) {
		return make([]reading, len(keys)), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err = pace.Each(&s.dumps, keys, func(k node.Key) int64 { return k.Bytes + keyOverhead }, func(keys []node.Key) error {
		asked := time.Now()
		values, err := s.conn.DB(db).Dump(ctx, node.AsOwner, keys)
		answered := time.Now()
		for _, v := range values {
			readings = append(readings, reading{s.lifeOf(v.Exists(), v.TTL, asked, answered), v.Payload})
		}
		return err
	})
	return readings, err
}
