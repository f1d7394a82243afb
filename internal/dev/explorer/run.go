package explorer

import "github.com/ctl/ctl/internal/model/handover"

type exit uint8

const (
	running exit = iota
	succeeded
	failed
)

// run is what ctl keeps from one round to the next.
type run struct {
	exit            exit
	chores          chores
	cutOff          batch
	confirmed       bool // the target's replica has been shown to have the slot
	inDoubt         bool // the target's successor lacks something that the target was sent
	gaveUpOnReplica bool
	alarmed         bool // the run will exit 1, once it has closed the slot
	signs           signs
}

func (r *run) willFail() bool {
	if r.exit != running {
		return r.exit == failed
	}
	return r.alarmed || r.inDoubt || r.gaveUpOnReplica
}

func (r *run) end(well bool) {
	if well && !r.willFail() {
		r.exit = succeeded
	} else {
		r.exit = failed
	}
}

// follow starts on what a round has decided.
func (w *world) follow(o orders, omitted handover.Safeguards) {
	switch o.decision {
	case Move, Finish:
		w.startHandover(o.from, o.to, omitted)
	case Exit:
		w.run.end(true)
	case Undecided, Stop:
		w.run.end(false)
	default:
		w.run.chores = o.chores
	}
}
