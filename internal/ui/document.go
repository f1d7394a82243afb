package ui

import (
	"encoding/json"
	"io"
	"strconv"

	"github.com/ctl/ctl/internal/plan"
)

// UseJSON keeps standard output for the one document that Close prints. What would have been
// there is dropped, or shown on standard error if the operator has to confirm it.
func (u *UI) UseJSON(mustConfirm bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.document = map[string]json.RawMessage{"version": json.RawMessage(strconv.Itoa(plan.Version))}
	if u.out = u.err; !mustConfirm {
		u.out = output{Writer: io.Discard}
	}
}

// Record adds a value's fields to the JSON document.
func (u *UI) Record(fields any) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if encoded, err := json.Marshal(fields); u.document != nil && err == nil {
		_ = json.Unmarshal(encoded, &u.document) // it has just been encoded
	}
}
