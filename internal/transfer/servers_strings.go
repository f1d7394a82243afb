package transfer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ctl/ctl/internal/server/node"
)

// copyShortStrings returns the other keys. It tries only where most keys are strings, since the
// server counts each of the others as an error.
func (r *serverReader) copyShortStrings(ctx context.Context, keys []node.Key) (others []node.Key, err error) {
	const sampled = 8
	if r.onlyDumps.Load() || r.node.MayHaveKeyMetadata() {
		return keys, nil
	}
	sample, err := r.conn().Types(ctx, keys[:min(len(keys), sampled)])
	if notStrings := slices.DeleteFunc(sample, func(k node.TypedKey) bool { return k.Type == node.String }); err != nil || len(notStrings) > 1 {
		return keys, cmp.Or(context.Cause(ctx), err)
	}
	_, mostBytes := r.batchSize()
	values, err := r.conn().ShortStrings(ctx, keys, max(int(mostBytes)/len(keys), 1))
	if node.IsUnavailable(err) {
		r.onlyDumps.Store(true)
		return keys, nil
	} else if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if r.node.Expiring > 0 { // an expiry that is set later is a write, and is reported as one
		lifetimes, err := r.conn().Lifetimes(ctx, keys)
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		for i, life := range lifetimes {
			if values[i].TTL = life.TTL; !life.Exists {
				values[i] = node.Value{}
			}
		}
	}
	items, read := make([]item, 0, len(keys)), time.Now()
	for i, k := range keys {
		if k.Bytes = int64(len(k.Name) + len(values[i].Payload)); values[i].Exists() {
			items = append(items, item{key: k, value: values[i], read: read})
		} else {
			others = append(others, keys[i])
		}
	}
	return others, r.to.put(ctx, r.db, items)
}
