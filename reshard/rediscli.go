package reshard

import (
	"cmp"
	"math"
	"slices"
)

// redisCLIParts splits count among sources that have at least that many slots, as redis-cli does:
// the largest rounds up and the others down. It would leave out the rest, which here they give in turn.
func redisCLIParts(count int, held []int) []int {
	order, total := make([]int, len(held)), 0
	for i, n := range held {
		order[i], total = i, total+n
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(held[b], held[a]) })
	parts, left, round := make([]int, len(held)), count, math.Ceil
	for _, i := range order {
		quota := float32(count) / float32(total) * float32(held[i]) // its precision decides the rounding
		parts[i] = min(int(round(float64(quota))), held[i], left)
		left, round = left-parts[i], math.Floor
	}
	for left > 0 {
		for _, i := range slices.Concat(order[1:], order[:1]) {
			if left > 0 && parts[i] < held[i] {
				parts[i], left = parts[i]+1, left-1
			}
		}
	}
	return parts
}
