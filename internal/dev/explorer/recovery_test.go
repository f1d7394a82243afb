package explorer

import (
	"testing"

	"github.com/ctl/ctl/internal/model/handover"
)

// A snapshot that misdescribed the model would let an exploration pass on the wrong decisions.
func TestRoundsDecideAsTheProductDoes(t *testing.T) {
	run := func(w *world, requests ...handover.Request) {
		for _, request := range requests {
			w.cluster.Run(Command{Request: request, Source: Source, Target: Target, Keys: OldKey})
		}
		w.cluster.Gossip()
		w.cluster.Replicate()
	}
	open := func(w *world) { run(w, handover.MarkTarget, handover.MarkSource, handover.CopyKeys) }
	move := func(w *world) {
		open(w)
		run(w, handover.Claim)
		run(w, handover.TellSource)
	}
	for _, c := range []struct {
		name    string
		arrange func(*world)
		want    Decision
	}{
		{"untouched", func(*world) {}, Move},
		{"only the target marked", func(w *world) { run(w, handover.MarkTarget) }, Unmark},
		{"half-moved", open, Finish},
		{"moved", move, Verify},
		{"half-moved, with a dead target", func(w *world) {
			open(w)
			w.cluster.Stop(Target)
		}, Blocked},
		{"two claims", func(w *world) { w.cluster.Nodes[Target].Owner = Target }, Disown},
		{"no claim", func(w *world) {
			open(w)
			run(w, handover.TellSource)
		}, Adopt},
		{"old copies on the source", func(w *world) {
			move(w)
			w.cluster.restartWith(Source, OldKey)
		}, Discard},
		{"copies that may be the only ones", func(w *world) {
			move(w)
			w.cluster.restartWith(Source, OldKey)
			w.run.inDoubt = true
		}, Undecided},
	} {
		w := world{cluster: NewCluster(handover.Redis, Source)}
		c.arrange(&w)
		if got := newRecovery(handover.Redis, 0).decide(w.sight()).decision; got != c.want {
			t.Errorf("%s: ctl decides to %s, and not to %s", c.name, got, c.want)
		}
	}
}
