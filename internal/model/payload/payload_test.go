package payload

import (
	"slices"
	"strings"
	"testing"
)

const (
	typeString, typeList, typeSet, typeHash = "\x00", "\x01", "\x02", "\x04"

	version12   = "\x0c\x00checksum"
	int8Of7     = "\xc0\x07"
	twoByteInt  = "\xc1\x01\x02"
	fourByteInt = "\xc2\x01\x02\x03\x04"
	lzf         = "\xc3\x05\x40\x64" + "\x00a\xe0\x5a\x00" // five stored bytes for a hundred
)

func short(s string) string { return string([]byte{byte(len(s))}) + s }

func dump(kind string, count byte, parts ...string) string {
	return kind + string([]byte{count}) + strings.Join(parts, "") + version12
}

func TestSame(t *testing.T) {
	a, b, c, d := short("a"), short("b"), short("c"), short("d")
	medium := "\x41\x2c" + strings.Repeat("m", 300)
	long := "\x80\x00\x01\x00\x00" + strings.Repeat("l", 1<<16)
	for _, tc := range []struct {
		name, first, second string
		want                bool
	}{
		{"equal strings", typeString + a + version12, typeString + a + version12, true},
		{"another version and checksum", typeString + a + version12, typeString + a + "\x0b\x00CHECKSUM", true},
		{"different strings", typeString + a + version12, typeString + b + version12, false},
		{"two missing keys", "", "", false},
		{"one missing key", typeString + a + version12, "", false},
		{"nothing but trailers", version12, version12, false},
		{"reordered set", dump(typeSet, 3, a, b, c), dump(typeSet, 3, c, a, b), true},
		{"another member", dump(typeSet, 2, a, b), dump(typeSet, 2, c, a), false},
		{"members cut differently", dump(typeSet, 2, short("ab"), c), dump(typeSet, 2, a, short("bc")), false},
		{"reordered hash", dump(typeHash, 2, a, b, c, d), dump(typeHash, 2, c, d, a, b), true},
		{"values swapped between fields", dump(typeHash, 2, a, b, c, d), dump(typeHash, 2, a, d, c, b), false},
		{"field and value swapped", dump(typeHash, 1, a, b), dump(typeHash, 1, b, a), false},
		{"reordered list", dump(typeList, 2, a, b), dump(typeList, 2, b, a), false},
		{"a set and a list", dump(typeSet, 2, a, b), dump(typeList, 2, a, b), false},
		{"a set and a hash", dump(typeSet, 2, a, b), dump(typeHash, 1, a, b), false},
		{"integers", dump(typeSet, 3, int8Of7, twoByteInt, fourByteInt), dump(typeSet, 3, fourByteInt, int8Of7, twoByteInt), true},
		{"an integer and its digits", dump(typeSet, 2, int8Of7, a), dump(typeSet, 2, a, short("7")), false},
		{"compressed", dump(typeSet, 2, lzf, a), dump(typeSet, 2, a, lzf), true},
		{"compressed differently", dump(typeSet, 2, lzf, a), dump(typeSet, 2, a, strings.Replace(lzf, "a", "b", 1)), false},
		{"longer lengths", dump(typeSet, 3, medium, long, a), dump(typeSet, 3, a, long, medium), true},
		{"a length of 64 bits", dump(typeSet, 2, a, "\x81b"), dump(typeSet, 2, "\x81b", a), false},
		{"truncated", dump(typeSet, 3, a, b, "\x05c"), dump(typeSet, 3, b, a, "\x05c"), false},
		{"count too high", dump(typeSet, 3, a, b), dump(typeSet, 3, b, a), false},
		{"count too low", dump(typeSet, 2, a, b, c), dump(typeSet, 2, b, a, d), false},
		{"count of billions", dump(typeSet, 0x80, "\x7f\xff\xff\xff", a, b), dump(typeSet, 0x80, "\x7f\xff\xff\xff", b, a), false},
	} {
		if forth, back := Same(tc.first, tc.second), Same(tc.second, tc.first); forth != tc.want || back != tc.want {
			t.Errorf("%s: got %t and, the other way round, %t", tc.name, forth, back)
		}
	}
}

func TestVersion(t *testing.T) {
	for payload, want := range map[string]int{"": 0, "short": 0, dump(typeSet, 0): 12, "x\x50\x01checksum": 336} {
		if got := Version(payload); got != want {
			t.Errorf("%q: got %d, want %d", payload, got, want)
		}
	}
}

func FuzzSame(f *testing.F) {
	f.Add(dump(typeSet, 2, lzf, twoByteInt), dump(typeSet, 2, twoByteInt, lzf))
	f.Add(dump(typeHash, 2, short("a"), fourByteInt, int8Of7, short("")), dump(typeHash, 2, int8Of7, short(""), short("a"), fourByteInt))
	// The bytes after the type and the count, which only change places between equal values.
	entries := func(payload string) []byte {
		r := reader{rest: payload[1 : len(payload)-trailer]}
		r.length()
		return slices.Sorted(slices.Values([]byte(r.rest)))
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		same := Same(first, second)
		if same != Same(second, first) {
			t.Fatal("the order of the two matters")
		}
		if Same(first, first) != (len(first) > trailer) {
			t.Fatal("a payload must equal itself, unless it holds no value")
		}
		if same && (first[0] != second[0] || !slices.Equal(entries(first), entries(second))) {
			t.Fatal("payloads with different contents count as the same")
		}
	})
}
