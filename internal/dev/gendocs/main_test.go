package main

import (
	"os"
	"strings"
	"testing"

	"github.com/ctl/ctl/cmd"
)

func TestReferenceIsCurrent(t *testing.T) {
	if page, err := os.ReadFile("../../../docs/reference.md"); err != nil || string(page) != reference(cmd.Tree()) {
		t.Errorf("docs/reference.md is out of date; run make docs (%v)", err)
	}
}

func TestEveryCommandHasExamplesThatFitATerminal(t *testing.T) {
	for _, c := range commands(cmd.Tree()) {
		if c.Example == "" && c.Runnable() {
			t.Errorf("%s has no example", c.Name())
		}
		for line := range strings.Lines(c.Long + "\n" + c.UsageString()) {
			if len(line) > 81 {
				t.Errorf("%s: %q is wider than 80 columns", c.Name(), line)
			}
		}
	}
}
