package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/transfer/folder"
)

func (f *Files) examine(ctx context.Context, j *Job) (contents, error) {
	held := contents{keys: topology.Keyspace{}}
	if err := f.surveyAll(ctx, j.clock()); err != nil {
		return held, err
	}
	var globalData []string
	for _, s := range f.surveys {
		if err := cmp.Or(s.requireReadable(j.Snapshot), s.requireModules(ctx, j)); err != nil {
			return held, err
		}
		for db, keys := range s.keys {
			held.keys[db] += keys
		}
		held.bytes += s.bytesIn(slot.All())
		digests := map[string]string{}
		for name, code := range s.header.Libraries {
			digests[name] = node.LibraryDigest(code)
		}
		held.libraries = append(held.libraries, libraries{digests, s.header.LibraryDump()})
		globalData = append(globalData, s.header.ModuleAux...)
	}
	if slices.Sort(globalData); len(globalData) > 0 {
		j.Risks = append(j.Risks, fmt.Sprintf("module data that is not stored in keys, such as search indexes, is not restored (%s)", text.List(slices.Compact(globalData))))
	}
	if err := f.checkBigValues(j); err != nil {
		return held, err
	}
	return held, f.requireRoom(ctx, j)
}

// surveyAll reads no file again that is as it was before a prompt.
func (f *Files) surveyAll(ctx context.Context, clock topology.UnixMilli) error {
	files, err := folder.Open(f.Paths)
	if err != nil {
		return err
	}
	earlier, surveys := f.surveys, make([]*survey, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		if info, err := os.Stat(file.Path); err == nil && i < len(earlier) && reflect.DeepEqual(earlier[i].file, file) && earlier[i].isCurrent(info) {
			surveys[i] = earlier[i]
			continue
		}
		group.Go(func() (err error) {
			surveys[i], err = surveyOf(ctx, file, clock)
			return err
		})
	}
	if err = group.Wait(); err == nil {
		f.surveys = surveys
	}
	return err
}

func (s *survey) bytesIn(slots slot.Set) (bytes int64) {
	for x := range slots.Each() {
		bytes += s.bytes[x]
	}
	return bytes
}

func (s *survey) requireReadable(snap *topology.Snapshot) error {
	writer := &topology.Node{}
	writer.Server, writer.PayloadVersion = s.header.Server, s.header.Version
	for _, primary := range snap.Owners() {
		for _, n := range snap.LiveShardOf(primary) {
			if !topology.CanRead(writer, n) {
				return failure.Refused.Errorf("%s (%s) cannot read %s, which has RDB version %d (%s)", n, n.Server, text.Escape(s.file.Path), s.header.Version, text.Escape(s.header.Server.String())).
					Next("restore into a cluster that runs the server version that wrote the file, or a newer one")
			}
		}
	}
	return nil
}

// requireModules tries a value of each module's type, since a file names types and a server names modules.
func (s *survey) requireModules(ctx context.Context, j *Job) error {
	for _, name := range slices.Sorted(maps.Keys(s.modules)) {
		for _, n := range j.Snapshot.Owners() {
			var err error
			if len(n.Modules) == 0 {
				err = errors.New("it has no module")
			} else if !j.Options.ReadOnly {
				err = j.cluster.To(n).TryPayload(ctx, n.Slots, s.modules[name].Payload)
			}
			if err != nil {
				return failure.Refused.Errorf("%s cannot load key %s, of the module type %s: %s", n, text.Key(s.modules[name].Key), name, node.Cause(err)).
					Next("load that module on every node")
			}
		}
	}
	return nil
}

func (f *Files) checkBigValues(j *Job) error {
	const noticeable = 50 * time.Millisecond
	var blocked []guard.Oversized
	var longest guard.Oversized
	for _, s := range f.surveys {
		for _, e := range s.big {
			if big := j.bigValue(keyOf(e), e.IsString || e.IsStream); big.IsBlocked() {
				blocked = append(blocked, big)
			} else if big.Stall > longest.Stall {
				longest = big
			}
		}
	}
	if len(blocked) > 0 {
		return guard.OversizedError(failure.Refused, blocked)
	}
	if longest.Stall >= noticeable {
		j.Risks = append(j.Risks, fmt.Sprintf("the biggest key, %s, takes %s and will stall its server for about %s", text.Key(longest.Key), text.Bytes(longest.Bytes), longest.Stall))
	}
	return nil
}

// requireRoom looks for keys that the cluster has already only where it matters, as it does when a
// restore is repeated.
func (f *Files) requireRoom(ctx context.Context, j *Job) error {
	for _, primary := range j.Snapshot.Owners() {
		var needed int64
		for _, s := range f.surveys {
			needed += s.bytesIn(primary.Slots)
		}
		discounted := primary.Keys.Total() == 0
		for _, n := range guard.LimitedCopies(j.Snapshot, primary) {
			if n.Memory.IsCache {
				continue
			}
			room := max(n.Memory.RoomBelow(guard.FullWhenPlanning), 0)
			if needed > room && !discounted {
				there, err := f.bytesOn(ctx, j, primary)
				if err != nil {
					return err
				}
				needed, discounted = needed-there, true
			}
			if needed > room {
				return guard.NoRoom(failure.Refused, n, n.Memory, needed, guard.FullWhenPlanning).
					Advise(guard.OrCache(n.Memory, "raise maxmemory, or restore into more shards"))
			}
		}
	}
	return nil
}

// bytesOn is the memory of the files' keys that a primary has under the same names.
func (f *Files) bytesOn(ctx context.Context, j *Job, n *topology.Node) (bytes int64, err error) {
	pending, clock := map[topology.DB][]node.Key{}, j.clock()
	ask := func(db topology.DB) error {
		found, err := j.cluster.To(n).DB(db).Lifetimes(ctx, pending[db])
		for i := range found {
			if found[i].Exists {
				bytes += guard.WithOverhead(1, pending[db][i].Bytes)
			}
		}
		delete(pending, db)
		return err
	}
	for _, s := range f.surveys {
		if !s.file.Slots.Overlaps(n.Slots) {
			continue
		}
		if _, err := s.read(ctx, forNames, func(e rdb.Entry, x slot.Slot) error {
			if !n.Slots.Has(x) || n.Keys[e.DB] == 0 || hasExpired(e, clock) {
				return nil
			}
			if pending[e.DB] = append(pending[e.DB], keyOf(e)); len(pending[e.DB]) < mostScanned {
				return nil
			}
			return ask(e.DB)
		}); err != nil {
			return 0, err
		}
	}
	for db := range pending {
		err = cmp.Or(err, ask(db))
	}
	return bytes, err
}
