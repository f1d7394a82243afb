package ledger

import "github.com/ctl/ctl/internal/model/topology"

// Position is a point in the stream of writes of one server process.
type Position struct {
	Node  topology.NodeID
	RunID string
	topology.Replication
}

// PositionOf is where a primary stood when its vitals were read.
func PositionOf(id topology.NodeID, v topology.Vitals) Position {
	return Position{id, v.RunID, v.Replication}
}

// Continues reports whether p is the same process as earlier, and has been a primary ever since.
// A node that follows another takes that one's history, and a backlog.
func (p Position) Continues(earlier Position) bool {
	sameHistory := p.History == earlier.History || !p.Backlog || (!earlier.Backlog && p.PreviousEnd < 0)
	return p.Node == earlier.Node && p.RunID == earlier.RunID && p.IsPrimary && sameHistory
}

// Includes reports whether the node at p is shown to have every write up to earlier.
func (p Position) Includes(earlier Position) bool {
	return p.Continues(earlier) || (earlier.Backlog && p.Previous == earlier.History && p.PreviousEnd > earlier.Offset)
}

// tookOverAllOf reports whether a former primary has gone on as a replica of p without a full sync,
// which a server allows only if it has no write that p lacks.
func (p Position) tookOverAllOf(earlier Position, former *topology.Node) bool {
	return former != nil && former.InSync() && former.RunID == earlier.RunID && p.Previous == earlier.History &&
		former.Replication.History == p.History && former.Replication.Previous == earlier.History
}

// carriedTo restates p for a successor that includes it, since a server remembers only one earlier history.
func (p Position) carriedTo(successor Position) Position {
	if p.Backlog && successor.Backlog {
		successor.Offset = p.Offset
	}
	return successor
}
