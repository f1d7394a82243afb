package rdb

import (
	"maps"
	"slices"
	"strings"
)

// LibraryDump returns the libraries read so far as FUNCTION DUMP gives them, or "" if there is none.
func (r *Reader) LibraryDump() string {
	if len(r.Libraries) == 0 {
		return ""
	}
	var body []byte
	for _, name := range slices.Sorted(maps.Keys(r.Libraries)) {
		body = appendString(append(body, opLibrary), r.Libraries[name])
	}
	return dump(r.Version, body, nil)
}

// readLibrary takes the name from a first line such as "#!lua name=mine".
func (r *Reader) readLibrary() {
	const prefix = "name="
	code := r.in.string()
	firstLine, _, _ := strings.Cut(code, "\n")
	for word := range strings.FieldsSeq(strings.NewReplacer(`"`, "", "'", "").Replace(firstLine)) {
		if len(word) > len(prefix) && strings.EqualFold(word[:len(prefix)], prefix) {
			r.Libraries[word[len(prefix):]] = code
			return
		}
	}
	r.in.damaged("a function library has no name")
}
