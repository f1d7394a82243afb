package plan

import (
	"cmp"
	"math/big"
	"slices"
)

// Apportion splits total in proportion to the weights, of which one must be positive. Each share
// is its exact quota rounded down or up, except that a positive weight gets at least one. Rounding
// up goes first to those that already hold that many, so that the least has to move.
func Apportion(total int, weights []float64, held []int) []int {
	shares := make([]int, len(weights))
	var open []int
	for i, w := range weights {
		if w > 0 {
			open = append(open, i)
		}
	}
	remainders := make([]*big.Rat, len(weights))
	for settled := false; !settled && len(open) > 0; {
		sum := new(big.Rat) // exact, because weights can be as far apart as floats allow
		for _, i := range open {
			sum.Add(sum, new(big.Rat).SetFloat64(weights[i]))
		}
		perWeight := sum.Quo(big.NewRat(int64(total), 1), sum)
		for _, i := range open {
			quota := new(big.Rat).SetFloat64(weights[i])
			quota.Mul(quota, perWeight)
			whole := new(big.Int).Quo(quota.Num(), quota.Denom())
			shares[i], remainders[i] = int(whole.Int64()), quota.Sub(quota, new(big.Rat).SetInt(whole))
		}
		settled = true
		open = slices.DeleteFunc(open, func(i int) bool {
			if shares[i] > 0 {
				return false
			}
			shares[i], total, settled = 1, total-1, false
			return true
		})
	}

	fractions := make([]float64, len(weights))
	for _, i := range open {
		total -= shares[i]
		fractions[i], _ = remainders[i].Float64()
	}
	open = slices.DeleteFunc(open, func(i int) bool { return remainders[i].Sign() == 0 })
	spare := func(i int) int { return min(max(held[i]-shares[i], 0), 1) }
	slices.SortStableFunc(open, func(a, b int) int {
		return cmp.Or(cmp.Compare(spare(b), spare(a)), cmp.Compare(fractions[b], fractions[a]))
	})
	for _, i := range open[:min(max(total, 0), len(open))] {
		shares[i]++
	}
	return shares
}
