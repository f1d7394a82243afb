package reshard

import (
	"slices"
	"testing"
)

func TestRedisCLIParts(t *testing.T) {
	for _, c := range []struct {
		count      int
		held, want []int
	}{
		{1, []int{5461, 5462}, []int{0, 1}},
		{100, []int{5461, 5462}, []int{49, 51}},
		{2, []int{5461, 5462, 5460}, []int{1, 1, 0}},
		{10, []int{3, 0, 7}, []int{3, 0, 7}},
	} {
		if got := redisCLIParts(c.count, c.held); !slices.Equal(got, c.want) {
			t.Errorf("%d of %v: got %v, want %v", c.count, c.held, got, c.want)
		}
	}
}
