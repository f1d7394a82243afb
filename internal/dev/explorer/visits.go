package explorer

import "hash/maphash"

const noParent = -1

type visit struct {
	world  world
	event  event
	parent int32
	// canEnd says that what is bound to happen can lead to a final state, or to a violation.
	canEnd bool
}

// visits is the states found so far, in order. There are millions, so each is stored only once,
// in pages that never move.
type visits struct {
	pages []*[pageSize]visit
	count int32
	seed  maphash.Seed
	index map[uint64]int32 // by the hash of the world, or the next free number after it
}

const pageSize = 1 << 12

func newVisits() visits { return visits{seed: maphash.MakeSeed(), index: map[uint64]int32{}} }

func (v *visits) at(i int32) *visit { return &v.pages[i/pageSize][i%pageSize] }

// add returns the index of the world, or of the same one with more faults to come, which covers it.
func (v *visits) add(w *world, e event, parent int32) int32 {
	key := *w
	key.requestFaults = 0
	hash := maphash.Comparable(v.seed, key)
	for ; ; hash++ {
		i, taken := v.index[hash]
		if !taken {
			break
		}
		known := &v.at(i).world
		key.requestFaults = known.requestFaults
		if key != *known {
			continue
		}
		if known.requestFaults <= w.requestFaults {
			return i
		}
		break
	}
	i := v.count
	if i%pageSize == 0 {
		v.pages = append(v.pages, new([pageSize]visit))
	}
	v.count++
	v.index[hash] = i
	*v.at(i) = visit{world: *w, event: e, parent: parent}
	return i
}
