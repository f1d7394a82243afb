package ledger

import (
	"github.com/ctl/ctl/internal/model/continuity"
	"github.com/ctl/ctl/internal/model/topology"
)

// process is what the run has seen of one server process. Only its time as a primary counts: as a
// replica it repeats what its primary did.
type process struct {
	shard topology.NodeID // its primary at the start
	last  continuity.Mark // without own
	own   continuity.Own

	ended continuity.Activity // in the terms as a primary that are over
	term  *continuity.Mark    // where the present one began, or nil
	gone  topology.UnixMilli  // when it was found to have died or restarted, or 0
}

func (p *process) activity() continuity.Activity {
	if p.term == nil {
		return p.ended
	}
	total := p.ended.Plus(p.last.Since(*p.term).Activity)
	if p.gone != 0 {
		total = total.Plus(continuity.Unseen(*p.term, p.last, p.gone))
	}
	return total
}

func (l *Ledger) processOf(m continuity.Mark) *process {
	p := l.processes[m.RunID]
	if p != nil {
		return p
	}
	p = &process{last: m.Birth()}
	if first := l.start.PrimaryOf(m.Node); first != nil {
		p.shard = first.ID
	}
	if was := l.start.Node(m.Node); was != nil && was.Live() && was.RunID == m.RunID {
		p.last = continuity.Of(was)
	} else if was != nil && was.Live() {
		p.ended.Expired = max(m.Since(continuity.Of(was)).Expired-m.Expired, 0) // while it was down
	}
	if p.last.Replication.IsPrimary {
		p.term = new(p.last)
	}
	l.processes[m.RunID] = p
	return p
}

// See records a reading of a node, and returns it without the run's own work.
func (l *Ledger) See(m continuity.Mark) continuity.Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.processOf(m)
	m = m.Without(p.own)
	if m.Clock < p.last.Clock { // another pair has read it since
		return m
	}
	switch isPrimary := m.Replication.IsPrimary; {
	case isPrimary && p.term == nil:
		p.term = new(p.last)
	case !isPrimary && p.term != nil:
		p.ended, p.term = p.ended.Plus(m.Since(*p.term).Activity), nil
	}
	p.last, p.gone = m, 0
	return m
}

// seeAll also notes the processes that the snapshot lacks.
func (l *Ledger) seeAll(snap *topology.Snapshot) {
	var now topology.UnixMilli
	for _, n := range snap.Live() {
		l.See(continuity.Of(n))
		now = max(now, n.Clock)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for runID, p := range l.processes {
		n := snap.Node(p.last.Node)
		if isThere := n != nil && n.Live() && n.RunID == runID; !isThere && p.gone == 0 {
			p.gone = max(now, p.last.Clock)
		}
	}
}

// Ran records commands of the run's own, which must not excuse a shortfall as a client's would.
func (l *Ledger) Ran(n *topology.Node, own continuity.Own) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.processOf(continuity.Of(n))
	p.own = p.own.Plus(own)
}

// Activity is what else has changed the keys of the run's shards since it began.
func (l *Ledger) Activity() (total continuity.Activity) {
	for _, sh := range l.shards {
		a := l.ActivityOf(sh.first.ID)
		if !l.OpenedTowards(sh.first.ID).Empty() {
			a = a.AsDestination()
		}
		total = total.Plus(a)
	}
	return total
}

// ActivityOf is the same for one shard, named by its primary at the start.
func (l *Ledger) ActivityOf(shard topology.NodeID) (total continuity.Activity) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.processes {
		if p.shard == shard {
			total = total.Plus(p.activity())
		}
	}
	return total
}

// EvictedByTargets counts the keys that the shards which were sent keys have evicted during the run.
func (l *Ledger) EvictedByTargets() (keys int64) {
	for _, sh := range l.shards {
		if !l.OpenedTowards(sh.first.ID).Empty() {
			keys += l.ActivityOf(sh.first.ID).Evicted
		}
	}
	return keys
}
