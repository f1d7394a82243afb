package ui

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/plan"
)

// document is the parts of the one JSON object that a command prints.
type document struct {
	wanted  bool
	inLines bool // the command prints an object on each line, so only a failure is left for the end
	report  any  // a struct with JSON tags; nil if the command has come to none
	failure failureJSON
}

type failureJSON struct {
	Error  string `json:"error,omitempty"`
	Advice string `json:"advice,omitempty"`
}

// UseJSON keeps standard output for the one document that Close prints. Text is dropped, or shown
// on standard error if the operator has to confirm it.
func (u *UI) UseJSON(mustConfirm bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.document.wanted, u.side = true, u.err
	if u.out = u.err; !mustConfirm {
		u.out = output{}
	}
}

// setReport gives the document its fields.
func (u *UI) setReport(report any) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.document.report = report
}

func (d document) encode() []byte {
	fields := map[string]json.RawMessage{"version": json.RawMessage(strconv.Itoa(plan.Version))}
	for _, part := range []any{d.report, d.failure} {
		if encoded, err := json.Marshal(part); part != nil && err == nil {
			_ = json.Unmarshal(encoded, &fields) // it has just been encoded
		}
	}
	encoded, _ := json.MarshalIndent(fields, "", "  ") // and so has every part of this
	if d.inLines {
		encoded, _ = json.Marshal(fields)
	}
	return encoded
}

// jsonString takes in a following colon, which marks the name of a field.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)

// encodeDocument scrubs each string on its own, so that no password can spoil the syntax.
func (u *UI) encodeDocument(d document) string {
	encoded := d.encode()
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
