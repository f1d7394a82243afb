// Package slot holds hash slots, sets of them, and the mapping from keys to slots.
package slot

import (
	"fmt"
	"strconv"
	"strings"
)

// Count is the number of slots in a cluster.
const Count = 16384

// Slot is a hash slot, from 0 to Count-1.
type Slot uint16

// Parse reads a decimal slot number.
func Parse(s string) (Slot, error) {
	n, err := strconv.ParseUint(s, 10, 16)
	if err != nil || n >= Count {
		return 0, fmt.Errorf("%.40q is not a slot from 0 to %d", s, Count-1)
	}
	return Slot(n), nil
}

// Range is a run of slots with both ends included.
type Range struct{ First, Last Slot }

// ParseRange reads "7" or "0-99".
func ParseRange(s string) (Range, error) {
	first, last, isRun := strings.Cut(s, "-")
	if !isRun {
		last = first
	}
	a, errFirst := Parse(strings.TrimSpace(first))
	b, errLast := Parse(strings.TrimSpace(last))
	if errFirst != nil || errLast != nil {
		return Range{}, fmt.Errorf("%.40q is not a slot or a range within 0-%d", s, Count-1)
	}
	if a > b {
		return Range{}, fmt.Errorf("range %q runs backwards", s)
	}
	return Range{a, b}, nil
}

// Len is the number of slots in r.
func (r Range) Len() int { return int(r.Last) - int(r.First) + 1 }

func (r Range) String() string {
	if r.First == r.Last {
		return strconv.Itoa(int(r.First))
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}
