package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

const (
	// Version is the format that plans are saved in. Fields may be added without changing it.
	Version = 1
	// MaxSavedBytes bounds a saved plan. One that moves each slot on its own takes 3 MiB.
	MaxSavedBytes = 8 << 20
	// mostSavedValues bounds its memory, as two bytes of JSON can decode to a hundred. That plan has under 200,000.
	mostSavedValues = 400_000
)

// Saved is a plan as JSON has it.
type Saved struct {
	Version int         `json:"version"`
	Nodes   []SavedNode `json:"nodes"`
	Moves   []SavedMove `json:"moves"`
	Repair  slot.Set    `json:"repair,omitzero"`
}

// SavedNode is a Share as JSON has it.
type SavedNode struct {
	ID       topology.NodeID   `json:"id"`
	Addr     topology.Addr     `json:"addr"`
	Before   int               `json:"slots_before"`
	After    int               `json:"slots_after"`
	Replicas []topology.NodeID `json:"replicas,omitempty"`
}

// SavedMove is a Move as JSON has it.
type SavedMove struct {
	From  topology.NodeID `json:"from"`
	To    topology.NodeID `json:"to"`
	Slots slot.Set        `json:"slots"`
	Count int             `json:"count"`
}

// Saved is the plan in its stored form.
func (p Plan) Saved() Saved {
	saved := Saved{Version: Version, Nodes: []SavedNode{}, Moves: []SavedMove{}, Repair: p.Repair}
	for _, n := range p.Nodes {
		saved.Nodes = append(saved.Nodes, SavedNode{n.ID, n.Addr, n.Before.Len(), n.After.Len(), n.Replicas})
	}
	for _, m := range p.Moves {
		saved.Moves = append(saved.Moves, SavedMove{m.From, m.To, m.Slots, m.Slots.Len()})
	}
	return saved
}

// ParseSaved reads a stored plan, and checks its figures against each other to find damage.
func ParseSaved(content string) (Saved, error) {
	if strings.Count(content, ",") >= mostSavedValues {
		return Saved{}, fmt.Errorf("it has more than the limit of %s", text.Count(mostSavedValues, "value"))
	}
	var header struct {
		Version *int `json:"version"`
	}
	if err := json.Unmarshal([]byte(content), &header); err != nil {
		return Saved{}, fmt.Errorf("it is not a plan in JSON: %w", err)
	}
	if header.Version == nil {
		return Saved{}, errors.New("it has no version")
	}
	if *header.Version != Version {
		return Saved{}, fmt.Errorf("it has version %d, and this ctl reads version %d", *header.Version, Version)
	}
	var saved Saved
	err := json.Unmarshal([]byte(content), &saved)
	if err == nil {
		err = saved.checkFigures()
	}
	if err != nil {
		return Saved{}, fmt.Errorf("it is damaged: %w", err)
	}
	return saved, nil
}

func (s Saved) checkFigures() error {
	if len(s.Nodes) == 0 || s.Moves == nil {
		return errors.New("it lacks its nodes or its moves")
	}
	change := map[topology.NodeID]int{}
	for _, n := range s.Nodes {
		if _, twice := change[n.ID]; twice || !n.ID.Valid() {
			return fmt.Errorf("node id %.48q is malformed or listed twice", n.ID)
		}
		change[n.ID] = n.After - n.Before
	}
	var moved slot.Set
	for i, m := range s.Moves {
		_, knownFrom := change[m.From]
		_, knownTo := change[m.To]
		switch {
		case !knownFrom || !knownTo || m.From == m.To:
			return fmt.Errorf("move %d is not between two of the plan's nodes", i+1)
		case m.Count != m.Slots.Len() || m.Count == 0:
			return fmt.Errorf("move %d has count %d but names %d slots", i+1, m.Count, m.Slots.Len())
		case moved.Overlaps(m.Slots):
			return fmt.Errorf("move %d repeats %s", i+1, moved.Intersect(m.Slots).Phrase())
		}
		moved = moved.Union(m.Slots)
		change[m.From] += m.Count
		change[m.To] -= m.Count
	}
	for _, n := range s.Nodes {
		// A repair can give a node slots that no move brings.
		if off := change[n.ID]; max(off, -off) > s.Repair.Len() {
			return fmt.Errorf("the moves do not take node %s from %d slots to %d", n.ID.Short(), n.Before, n.After)
		}
	}
	return nil
}
