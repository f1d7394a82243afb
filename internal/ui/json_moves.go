package ui

import (
	"time"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
)

type savedNode struct {
	plan.SavedNode
	LoadBefore *float64 `json:"load_before,omitempty"`
	LoadAfter  *float64 `json:"load_after,omitempty"`
}

type savedMove struct {
	plan.SavedMove
	Keys   *int64         `json:"keys,omitempty"`
	Bytes  *int64         `json:"bytes,omitempty"`
	Engine migrate.Engine `json:"engine,omitempty"`
	Why    string         `json:"engine_reason,omitempty"`
}

// planJSON is a plan in its saved format, with the estimates beside it.
type planJSON struct {
	plan.Saved
	Nodes    []savedNode `json:"nodes"`
	Moves    []savedMove `json:"moves"`
	Metric   plan.Metric `json:"metric,omitempty"`
	Notes    []string    `json:"notes,omitempty"`
	Expected int64       `json:"expected_seconds,omitempty"`
	Eviction int64       `json:"expected_evictions,omitempty"`
}

// planJSONOf describes a plan. load is nil unless the plan balances one.
func planJSONOf(p *migrate.Prepared, load *plan.Load) planJSON {
	doc := planJSON{Saved: p.Saved(), Nodes: []savedNode{}, Moves: []savedMove{}, Notes: p.Notes, Expected: int64(p.Expected.Round(time.Second).Seconds())}
	doc.Eviction = p.Eviction.Keys
	for i, n := range doc.Saved.Nodes {
		doc.Nodes = append(doc.Nodes, savedNode{SavedNode: n})
		if load != nil {
			doc.Metric, doc.Nodes[i].LoadBefore, doc.Nodes[i].LoadAfter = load.Metric, new(load.Of(p.Nodes[i].Before)), new(load.Of(p.Nodes[i].After))
		}
	}
	for i, m := range doc.Saved.Moves {
		doc.Moves = append(doc.Moves, savedMove{SavedMove: m})
		if p.Routes != nil {
			r := p.Routes[i]
			doc.Moves[i] = savedMove{m, &r.Keys, &r.Bytes, r.Engine, r.Why.String()}
		}
	}
	return doc
}

type resultJSON struct {
	Done        slot.Set `json:"done"`
	Open        slot.Set `json:"open"`
	Left        slot.Set `json:"left"`
	Unaccounted slot.Set `json:"unaccounted"`
	KeysBefore  int64    `json:"keys_before"`
	Keys        int64    `json:"keys_moved"`
	Seconds     float64  `json:"seconds"`
}

func resultJSONOf(r *migrate.Result) *resultJSON {
	return &resultJSON{r.Done, r.Open, r.Left, r.Unaccounted, r.KeysBefore, r.Keys, r.Took.Seconds()}
}
