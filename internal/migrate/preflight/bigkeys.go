package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ctl/ctl/internal/migrate/bigkey"
	"github.com/ctl/ctl/internal/model/engine"
	"github.com/ctl/ctl/internal/model/guard"
	"github.com/ctl/ctl/internal/model/text"
)

// bigKeys is what becomes of the big keys on the classic routes.
func (rp *routePlanner) bigKeys(ctx context.Context, routes []Route) (all bigkey.Verdict, err error) {
	for _, r := range routes {
		judge := bigkey.Judge{
			Cluster: rp.checker.Cluster, Snapshot: rp.snap, From: rp.snap.Node(r.From), To: rp.snap.Node(r.To),
			MaxStall: rp.checker.Options.MaxKeyStall, ReadOnly: rp.checker.ReadOnly,
		}
		limit := guard.KeyLimit(rp.snap, judge.To)
		for s := range r.Slots.Each() {
			keys := bigkey.Among(rp.survey[s].Large, limit)
			if r.Engine != engine.Classic || len(keys) == 0 {
				continue
			}
			v, err := judge.Decide(ctx, s, keys, "")
			if err != nil {
				return all, fmt.Errorf("looking at the big keys of slot %d: %w", s, err)
			}
			all.Pieces, all.Whole, all.Blocked = append(all.Pieces, v.Pieces...), append(all.Whole, v.Whole...), append(all.Blocked, v.Blocked...)
		}
	}
	return all, nil
}

func bigKeyNotes(v bigkey.Verdict) (notes []string) {
	if len(v.Pieces) > 0 {
		notes = append(notes, text.Count(len(v.Pieces), "big key")+" will be copied in pieces")
	}
	if len(v.Whole) > 0 {
		worst := slices.MaxFunc(v.Whole, func(a, b guard.Oversized) int { return cmp.Compare(a.Stall, b.Stall) })
		notes = append(notes, fmt.Sprintf("%s will move whole; the longest stall will be about %s, for key %s in slot %d, which cannot be copied in pieces (%s)",
			text.Count(len(v.Whole), "big key"), worst.Stall, text.Key(worst.Key), worst.Slot, worst.WhyWhole))
	}
	return notes
}
