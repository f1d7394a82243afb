package plan_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/model/plan"
)

func TestParseSaved(t *testing.T) {
	fixture, err := os.ReadFile("testdata/plan-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	if saved, err := plan.ParseSaved(string(fixture)); err != nil || saved.Moves[0].Slots.String() != "0-9,100" || saved.Nodes[2].Addr.Host != "::1" {
		t.Fatalf("got %+v and %v", saved, err)
	}
	for _, damage := range [][3]string{
		{`"version": 1`, `"version": 2`, "version 2"},
		{`"version": 1,`, ``, "no version"},
		{`"0-9,100"`, `"0-9,100-101"`, "count 11"},
		{`"0-9,100"`, `"9-0,100"`, "backwards"},
		{`"10923-10932"`, `"0-9"`, "repeats"},
		{`5483`, `5484`, "do not take"},
		{`"moves"`, `"mvoes"`, "lacks"},
		{`"to": "b`, `"to": "e`, "not between"},
		{"]\n}", "", "not a plan"},
	} {
		if _, err := plan.ParseSaved(strings.Replace(string(fixture), damage[0], damage[1], 1)); err == nil || !strings.Contains(err.Error(), damage[2]) {
			t.Errorf("%s as %s: got %v, want %q", damage[0], damage[1], err, damage[2])
		}
	}
}

func FuzzParseSaved(f *testing.F) {
	fixture, _ := os.ReadFile("testdata/plan-v1.json")
	f.Add(string(fixture))
	f.Fuzz(func(t *testing.T, input string) {
		if saved, err := plan.ParseSaved(input); err == nil {
			encoded, _ := json.Marshal(saved)
			if again, err := plan.ParseSaved(string(encoded)); err != nil || len(again.Moves) != len(saved.Moves) {
				t.Fatalf("%s does not read back: %v", encoded, err)
			}
		}
	})
}
