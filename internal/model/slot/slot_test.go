package slot_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ctl/ctl/internal/dev/property"
	"github.com/ctl/ctl/internal/model/slot"
)

func TestMain(m *testing.M) { property.Main(m) }

func TestForKey(t *testing.T) {
	for key, want := range map[string]slot.Slot{
		"": 0, "123456789": 0x31C3, "foo": 12182, "{foo}bar": 12182, "a{foo}{bar}": 12182, "{{foo}": slot.ForKey("{foo"),
	} {
		if got := slot.ForKey(key); got != want {
			t.Errorf("%q is in slot %d, want %d", key, got, want)
		}
	}
	for _, key := range []string{"{}foo", "foo{", "}foo{", "{}{foo}"} {
		if tag, ok := slot.HashTag(key); ok {
			t.Errorf("%q has tag %q, want none", key, tag)
		}
	}
}

func TestKeyStarting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := slot.Slot(rapid.IntRange(0, slot.Count-1).Draw(t, "slot"))
		if key := slot.Of(want).KeyStarting("p"); key == "" || slot.ForKey(key) != want {
			t.Fatalf("got %q", key)
		}
	})
}

func TestParseSet(t *testing.T) {
	for input, want := range map[string]string{
		"7": "7", "0-99,200": "0-99,200", "5,4,3": "3-5", "0-10, 5-20": "0-20", "16383": "16383",
		"": "", "16384": "", "9-1": "", "1,,2": "", "-1": "", "1-2-3": "", "+1": "", "0x10": "",
	} {
		if got, err := slot.ParseSet(input); got.String() != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v, want %q", input, got, err, want)
		}
	}
}

func TestSetAgreesWithANaiveOne(t *testing.T) {
	// Slots near both ends, so that ranges touch each other and the limits.
	slots := rapid.SliceOf(rapid.Map(rapid.IntRange(-20, 20), func(n int) slot.Slot { return slot.Slot((n + slot.Count) % slot.Count) }))
	rapid.Check(t, func(t *rapid.T) {
		a, b, n := slots.Draw(t, "a"), slots.Draw(t, "b"), rapid.IntRange(0, 50).Draw(t, "n")
		x, y := slot.Of(a...), slot.Of(b...)
		check := func(name string, got slot.Set, want []slot.Slot) {
			if want = slices.Compact(slices.Sorted(slices.Values(want))); !slices.Equal(got.List(), want) || got.Len() != len(want) || !got.Equal(slot.Of(want...)) {
				t.Fatalf("%s: got %v, want %v", name, got, want)
			}
		}
		inB := func(s slot.Slot) bool { return slices.Contains(b, s) }
		check("union", x.Union(y), slices.Concat(a, b))
		check("minus", x.Minus(y), slices.DeleteFunc(slices.Clone(a), inB))
		check("intersect", x.Intersect(y), slices.DeleteFunc(slices.Clone(a), func(s slot.Slot) bool { return !inB(s) }))
		check("has", x.Filter(y.Has), x.Intersect(y).List())
		check("head", x.Head(n), x.List()[:min(n, x.Len())])
	})
}

func FuzzParseSet(f *testing.F) {
	f.Add("0-99,200")
	f.Fuzz(func(t *testing.T, input string) {
		if set, err := slot.ParseSet(input); err == nil {
			if again, err := slot.ParseSet(set.String()); err != nil || !again.Equal(set) || set.Empty() {
				t.Fatalf("%q reads as %v, and that as %v, %v", input, set, again, err)
			}
		}
	})
}
