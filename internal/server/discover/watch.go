package discover

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

const (
	// settingsLast is how long a Watch goes by the settings that it has read.
	settingsLast = 30 * time.Second
	// A snapshot waits this long for a node, plus the time that the first answer took.
	patience           = 300 * time.Millisecond
	patienceToConnect  = time.Second
	patienceWithSilent = 20 * time.Millisecond // its last request timed out
	// lateAnswerLasts is how long an answer that missed its snapshot may stand in for the next.
	lateAnswerLasts = 2 * time.Second
)

// Watch takes one snapshot after another, cheaply, and without waiting for a node that is slow.
// A node has at most one request in flight, which may outlive the snapshot that sent it.
type Watch struct {
	cluster *Cluster
	start   time.Time
	reached chan struct{} // closed at the first answer

	mu       sync.Mutex
	distance time.Duration // how long the first answer took
	probes   map[topology.Addr]*probe
}

// probe is the state of asking one address, under the Watch's lock.
type probe struct {
	done     chan struct{} // of the request in flight, or nil
	asked    time.Time     // when the oldest unanswered request was sent; zero if there is none
	unused   *answer       // the latest answer, until a snapshot takes it
	answered time.Time

	earlier *topology.Node // the latest node that answered, as it answered
	period  int            // the period of settingsLast in which its settings were read
}

// Watch makes all further snapshots of c those of a Watch.
func (c *Cluster) Watch() *Watch {
	c.watch = &Watch{cluster: c, start: time.Now(), reached: make(chan struct{}), probes: map[topology.Addr]*probe{}}
	return c.watch
}

// Snapshot has the views, the vitals and the atomic migrations. Members come and go as they do in the cluster.
func (w *Watch) Snapshot(ctx context.Context) (*topology.Snapshot, error) {
	c := w.cluster
	all, err := c.Snapshot(ctx, Views)
	if err != nil {
		return nil, err
	}
	snap := topology.NewSnapshot(all.Where(func(n *topology.Node) bool { return !hasLeft(all, n) }))
	snap.Handshakes = all.Handshakes
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = snap
	return snap, nil
}

// hasLeft reports whether n still answers with its old id, though it has no slots and the owners have forgotten it.
func hasLeft(snap *topology.Snapshot, n *topology.Node) bool {
	return n.Live() && n.Slots.Empty() && slices.ContainsFunc(snap.Owners(), (*topology.Node).Live) &&
		!slices.ContainsFunc(snap.Nodes, func(o *topology.Node) bool { return o != n && o.Live() && o.View.Knows(n.ID) })
}

func (w *Watch) ask(ctx context.Context, t target) answer {
	w.mu.Lock()
	p, wait := w.probes[t.addr], patience
	if p == nil {
		p, wait = &probe{}, patienceToConnect
		w.probes[t.addr] = p
	}
	switch {
	case p.asked.IsZero():
		p.asked = time.Now()
	case p.done == nil:
		wait = patienceWithSilent
	default:
		wait = 0
	}
	if p.done == nil {
		p.done = make(chan struct{})
		go w.request(ctx, t, p)
	}
	done := p.done
	w.mu.Unlock()

	if wait > 0 {
		w.await(ctx, done, wait)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	a := p.unused
	if p.unused = nil; a != nil && time.Since(p.answered) < lateAnswerLasts {
		return *a
	}
	silent := time.Since(p.asked)
	return answer{fault: &topology.Fault{
		Kind: topology.Frozen, TimedOut: true, Unanswered: silent, Detail: fmt.Sprintf("has not answered for %s", silent.Round(100*time.Millisecond)),
	}}
}

// await starts its clock only once some node has answered, since there is nothing to show before that.
func (w *Watch) await(ctx context.Context, done <-chan struct{}, wait time.Duration) {
	select {
	case <-w.reached:
	case <-done:
		return
	case <-ctx.Done():
		return
	}
	w.mu.Lock()
	wait += w.distance
	w.mu.Unlock()
	select {
	case <-time.After(wait):
	case <-done:
	case <-ctx.Done():
	}
}

func (w *Watch) request(ctx context.Context, t target, p *probe) {
	// All nodes read their settings in the same snapshot, so that a change does not look like a difference.
	period := int(time.Since(w.start) / settingsLast)
	w.mu.Lock()
	earlier := p.earlier
	if p.period != period {
		earlier = nil
	}
	w.mu.Unlock()

	n, err := w.observe(ctx, t, earlier)

	w.mu.Lock()
	defer w.mu.Unlock()
	close(p.done)
	p.done = nil
	if err == nil {
		p.earlier, p.period = new(*n), period // a copy, since a snapshot changes its nodes
		p.unused, p.answered, p.asked = &answer{node: n}, time.Now(), time.Time{}
		if w.distance == 0 {
			w.distance = min(time.Since(w.start), time.Second)
			close(w.reached)
		}
	} else if !node.IsTimeout(err) {
		p.unused, p.answered, p.asked = &answer{fault: w.cluster.FaultOf(err)}, time.Now(), time.Time{}
	}
}

func (w *Watch) observe(ctx context.Context, t target, earlier *topology.Node) (n *topology.Node, err error) {
	c := w.cluster
	if earlier == nil {
		n, err = c.ask(ctx, c.At(t.addr, t.hostname), t.isSeed, Views)
	}
	ctx, cancel := context.WithTimeout(ctx, c.ConnectTimeout)
	defer cancel()
	if earlier != nil {
		n, err = c.At(t.addr, t.hostname).ObserveAgain(ctx, earlier)
	}
	if err != nil {
		return nil, err
	}
	conn := c.At(n.Dial, t.hostname)
	switch {
	case earlier == nil || earlier.RunID != n.RunID:
		n.Dialect = conn.Dialect(ctx)
	case !earlier.Allowed(topology.CheckJobs): // asking again would only fill the node's ACL log
		n.Denied = append(n.Denied, topology.CheckJobs)
	default:
		n.Dialect = earlier.Dialect
	}
	if err = conn.ReadJobs(ctx, n); node.IsReply(err) {
		n.Denied, err = append(n.Denied, topology.CheckJobs), nil
	}
	return n, err
}
