package rdb

import (
	"slices"
	"strings"
	"testing"
)

const (
	ofString, ofList, ofSet, ofHash = "\x00", "\x01", "\x02", "\x04"

	version12   = "\x0c\x00checksum"
	int8Of7     = "\xc0\x07"
	twoByteInt  = "\xc1\x01\x02"
	fourByteInt = "\xc2\x01\x02\x03\x04"
	lzf         = "\xc3\x05\x40\x64" + "\x00a\xe0\x5a\x00" // five stored bytes for a hundred
)

func short(s string) string { return string([]byte{byte(len(s))}) + s }

func collection(kind string, count byte, parts ...string) string {
	return kind + string([]byte{count}) + strings.Join(parts, "") + version12
}

func TestSameValue(t *testing.T) {
	a, b, c, d := short("a"), short("b"), short("c"), short("d")
	medium := "\x41\x2c" + strings.Repeat("m", 300)
	long := "\x80\x00\x01\x00\x00" + strings.Repeat("l", 1<<16)
	for _, tc := range []struct {
		name, first, second string
		want                bool
	}{
		{"equal strings", ofString + a + version12, ofString + a + version12, true},
		{"another version and checksum", ofString + a + version12, ofString + a + "\x0b\x00CHECKSUM", true},
		{"different strings", ofString + a + version12, ofString + b + version12, false},
		{"two missing keys", "", "", false},
		{"one missing key", ofString + a + version12, "", false},
		{"nothing but trailers", version12, version12, false},
		{"reordered set", collection(ofSet, 3, a, b, c), collection(ofSet, 3, c, a, b), true},
		{"another member", collection(ofSet, 2, a, b), collection(ofSet, 2, c, a), false},
		{"members cut differently", collection(ofSet, 2, short("ab"), c), collection(ofSet, 2, a, short("bc")), false},
		{"reordered hash", collection(ofHash, 2, a, b, c, d), collection(ofHash, 2, c, d, a, b), true},
		{"values swapped between fields", collection(ofHash, 2, a, b, c, d), collection(ofHash, 2, a, d, c, b), false},
		{"field and value swapped", collection(ofHash, 1, a, b), collection(ofHash, 1, b, a), false},
		{"reordered list", collection(ofList, 2, a, b), collection(ofList, 2, b, a), false},
		{"a set and a list", collection(ofSet, 2, a, b), collection(ofList, 2, a, b), false},
		{"a set and a hash", collection(ofSet, 2, a, b), collection(ofHash, 1, a, b), false},
		{"integers", collection(ofSet, 3, int8Of7, twoByteInt, fourByteInt), collection(ofSet, 3, fourByteInt, int8Of7, twoByteInt), true},
		{"an integer and its digits", collection(ofSet, 2, int8Of7, a), collection(ofSet, 2, a, short("7")), false},
		{"compressed", collection(ofSet, 2, lzf, a), collection(ofSet, 2, a, lzf), true},
		{"compressed differently", collection(ofSet, 2, lzf, a), collection(ofSet, 2, a, strings.Replace(lzf, "a", "b", 1)), false},
		{"longer lengths", collection(ofSet, 3, medium, long, a), collection(ofSet, 3, a, long, medium), true},
		{"a length of 64 bits that is cut short", collection(ofSet, 2, a, "\x81b"), collection(ofSet, 2, "\x81b", a), false},
		{"truncated", collection(ofSet, 3, a, b, "\x05c"), collection(ofSet, 3, b, a, "\x05c"), false},
		{"count too high", collection(ofSet, 3, a, b), collection(ofSet, 3, b, a), false},
		{"count too low", collection(ofSet, 2, a, b, c), collection(ofSet, 2, b, a, d), false},
		{"count of billions", collection(ofSet, 0x80, "\x7f\xff\xff\xff", a, b), collection(ofSet, 0x80, "\x7f\xff\xff\xff", b, a), false},
	} {
		if forth, back := SameValue(tc.first, tc.second), SameValue(tc.second, tc.first); forth != tc.want || back != tc.want {
			t.Errorf("%s: got %t and, the other way round, %t", tc.name, forth, back)
		}
	}
}

func TestPayloadVersion(t *testing.T) {
	for payload, want := range map[string]int{"": 0, "short": 0, collection(ofSet, 0): 12, "x\x50\x01checksum": 336} {
		if got := PayloadVersion(payload); got != want {
			t.Errorf("%q: got %d, want %d", payload, got, want)
		}
	}
}

func FuzzSameValue(f *testing.F) {
	f.Add(collection(ofSet, 2, lzf, twoByteInt), collection(ofSet, 2, twoByteInt, lzf))
	f.Add(collection(ofHash, 2, short("a"), fourByteInt, int8Of7, short("")), collection(ofHash, 2, int8Of7, short(""), short("a"), fourByteInt))
	// The bytes after the type and the count, which only change places between equal values.
	entries := func(payload string) []byte {
		value := PayloadBody(payload)[1:]
		in := newInput(strings.NewReader(value), int64(len(value)))
		in.number()
		return slices.Sorted(slices.Values([]byte(value[in.offset():])))
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		same := SameValue(first, second)
		if same != SameValue(second, first) {
			t.Fatal("the order of the two matters")
		}
		if SameValue(first, first) != (len(first) > footerSize) {
			t.Fatal("a payload must equal itself, unless it holds no value")
		}
		if same && (first[0] != second[0] || !slices.Equal(entries(first), entries(second))) {
			t.Fatal("payloads with different contents count as the same")
		}
	})
}
