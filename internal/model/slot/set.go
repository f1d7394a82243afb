package slot

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Set is an immutable set of slots. The zero value is empty.
type Set struct {
	ranges []Range // sorted, and never touching each other
}

// All is the set of every slot.
func All() Set { return Span(0, Count-1) }

// Span is the set from first to last, both included.
func Span(first, last Slot) Set { return Set{[]Range{{first, last}}} }

// Of is the set of the given slots.
func Of(slots ...Slot) Set {
	ranges := make([]Range, len(slots))
	for i, s := range slots {
		ranges[i] = Range{s, s}
	}
	return merge(ranges)
}

// KeysOf is the set of slots that m has an entry for.
func KeysOf[V any](m map[Slot]V) Set { return Of(slices.Collect(maps.Keys(m))...) }

// FromRanges is the union of the given ranges.
func FromRanges(ranges ...Range) Set { return merge(slices.Clone(ranges)) }

// ParseSet reads a list such as "0-99,200".
func ParseSet(s string) (Set, error) {
	var ranges []Range
	for part := range strings.SplitSeq(s, ",") {
		r, err := ParseRange(strings.TrimSpace(part))
		if err != nil {
			return Set{}, err
		}
		ranges = append(ranges, r)
	}
	return merge(ranges), nil
}

// merge takes ownership of its argument.
func merge(ranges []Range) Set {
	if len(ranges) == 0 {
		return Set{}
	}
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	out := ranges[:1]
	for _, r := range ranges[1:] {
		if last := &out[len(out)-1]; r.First <= last.Last+1 {
			last.Last = max(last.Last, r.Last)
		} else {
			out = append(out, r)
		}
	}
	return Set{out}
}

// Ranges lists the maximal runs in ascending order. The caller must not change it.
func (s Set) Ranges() []Range { return s.ranges }

// Empty reports whether s has no slot.
func (s Set) Empty() bool { return len(s.ranges) == 0 }

// Len is the number of slots in s.
func (s Set) Len() int {
	n := 0
	for _, r := range s.ranges {
		n += r.Len()
	}
	return n
}

// Equal reports whether both sets hold the same slots.
func (s Set) Equal(o Set) bool { return slices.Equal(s.ranges, o.ranges) }

// Has reports whether x is in s.
func (s Set) Has(x Slot) bool {
	i, _ := slices.BinarySearchFunc(s.ranges, x, func(r Range, x Slot) int { return cmp.Compare(r.Last, x) })
	return i < len(s.ranges) && s.ranges[i].First <= x
}

// Each yields the slots in ascending order.
func (s Set) Each() iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		for _, r := range s.ranges {
			for x := r.First; x <= r.Last; x++ {
				if !yield(x) {
					return
				}
			}
		}
	}
}

// List is the slots in ascending order.
func (s Set) List() []Slot { return slices.Collect(s.Each()) }

// Filter is the slots of s for which keep is true.
func (s Set) Filter(keep func(Slot) bool) Set {
	return Of(slices.DeleteFunc(s.List(), func(x Slot) bool { return !keep(x) })...)
}

// Union is the slots in s or in any of the others.
func (s Set) Union(others ...Set) Set {
	ranges := slices.Clone(s.ranges)
	for _, o := range others {
		ranges = append(ranges, o.ranges...)
	}
	return merge(ranges)
}

// Intersect is the slots in both sets.
func (s Set) Intersect(o Set) Set {
	var out []Range
	for a, b := s.ranges, o.ranges; len(a) > 0 && len(b) > 0; {
		if first, last := max(a[0].First, b[0].First), min(a[0].Last, b[0].Last); first <= last {
			out = append(out, Range{first, last})
		}
		if a[0].Last < b[0].Last {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return Set{out}
}

// Overlaps reports whether the sets share a slot.
func (s Set) Overlaps(o Set) bool { return !s.Intersect(o).Empty() }

// Minus is the slots of s that are not in o.
func (s Set) Minus(o Set) Set {
	var gaps []Range
	next := Slot(0)
	for _, r := range o.ranges {
		if r.First > next {
			gaps = append(gaps, Range{next, r.First - 1})
		}
		next = r.Last + 1
	}
	if next < Count {
		gaps = append(gaps, Range{next, Count - 1})
	}
	return s.Intersect(Set{gaps})
}

// Head is the lowest n slots of s, or all of s if it has fewer.
func (s Set) Head(n int) Set {
	var out []Range
	for _, r := range s.ranges {
		if n <= 0 {
			break
		}
		take := min(n, r.Len())
		out = append(out, Range{r.First, r.First + Slot(take-1)})
		n -= take
	}
	return Set{out}
}

func (s Set) String() string {
	parts := make([]string, len(s.ranges))
	for i, r := range s.ranges {
		parts[i] = r.String()
	}
	return strings.Join(parts, ",")
}

// Brief is String cut to a few ranges, for use in a sentence.
func (s Set) Brief() string {
	const shown = 6
	if len(s.ranges) <= shown {
		return s.String()
	}
	return fmt.Sprintf("%s and %d more", Set{s.ranges[:shown]}, Set{s.ranges[shown:]}.Len())
}

// Phrase is "slot 7" or "slots 0-99".
func (s Set) Phrase() string {
	if s.Len() == 1 {
		return "slot " + s.String()
	}
	return "slots " + s.Brief()
}

// FullPhrase is Phrase with every range, for slots that the operator has to act on.
func (s Set) FullPhrase() string {
	if s.Len() == 1 {
		return s.Phrase()
	}
	return "slots " + s.String()
}

// MarshalText writes the form that ParseSet reads.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s = Set{}
	if len(text) > 0 {
		*s, err = ParseSet(string(text))
	}
	return err
}
