package ui

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/plan"
)

// UseJSON keeps standard output for the one document that Close prints. What would have been
// there is dropped, or shown on standard error if the operator has to confirm it.
func (u *UI) UseJSON(mustConfirm bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.document = map[string]json.RawMessage{"version": json.RawMessage(strconv.Itoa(plan.Version))}
	if u.out = u.err; !mustConfirm {
		u.out = output{}
	}
}

// jsonString takes in a following colon, which marks the name of a field.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)

// encodeDocument scrubs each string on its own, so that no password can spoil the syntax.
func (u *UI) encodeDocument() string {
	encoded, _ := json.MarshalIndent(u.document, "", "  ") // every part of it has been encoded before
	if u.secrets.Load().Empty() {
		return string(encoded) + "\n"
	}
	return jsonString.ReplaceAllStringFunc(string(encoded), func(literal string) string {
		var value string
		if strings.HasSuffix(literal, ":") || json.Unmarshal([]byte(literal), &value) != nil || u.Scrub(value) == value {
			return literal
		}
		scrubbed, _ := json.Marshal(u.Scrub(value)) // a string always encodes
		return string(scrubbed)
	}) + "\n"
}

// Record adds a value's fields to the JSON document.
func (u *UI) Record(fields any) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if encoded, err := json.Marshal(fields); u.document != nil && err == nil {
		_ = json.Unmarshal(encoded, &u.document) // it has just been encoded
	}
}
