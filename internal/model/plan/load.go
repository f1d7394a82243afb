package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/ctl/ctl/internal/model/slot"
)

// Metric is a way to weigh slots.
type Metric string

// The metrics.
const (
	BySlots   Metric = "slots"
	ByKeys    Metric = "keys"
	ByMemory  Metric = "memory"  // bytes
	ByCPU     Metric = "cpu"     // microseconds per second
	ByNetwork Metric = "network" // bytes per second, in and out
)

// IsRate reports whether the metric measures traffic, which says nothing about how much data a slot holds.
func (m Metric) IsRate() bool { return m == ByCPU || m == ByNetwork }

// Load is each slot's cost under one metric.
type Load struct {
	Metric    Metric
	Cost      [slot.Count]float64
	Variance  [slot.Count]float64 // of a cost that was sampled
	Estimated bool
}

// Of adds up the slots' costs.
func (l *Load) Of(slots slot.Set) (total float64) {
	for s := range slots.Each() {
		total += l.Cost[s]
	}
	return total
}

// NoiseOf is how far the slots' measured total could be from the true one: three standard errors.
func (l *Load) NoiseOf(slots slot.Set) float64 {
	variance := 0.0
	for s := range slots.Each() {
		variance += l.Variance[s]
	}
	return 3 * math.Sqrt(variance)
}

// HeaviestFirst orders the slots that have any cost.
func (l *Load) HeaviestFirst(slots slot.Set) []slot.Slot {
	list := slices.DeleteFunc(slots.List(), func(s slot.Slot) bool { return l.Cost[s] <= 0 })
	slices.SortStableFunc(list, func(a, b slot.Slot) int { return cmp.Compare(l.Cost[b], l.Cost[a]) })
	return list
}
