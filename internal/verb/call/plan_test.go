package call

import (
	"strings"
	"testing"
)

func TestShownMasksPasswords(t *testing.T) {
	for typed, want := range map[string]string{
		"CONFIG SET maxmemory 1mb":              "CONFIG SET maxmemory 1mb",
		"config set requirepass x masterauth y": "config set requirepass *** masterauth ***",
		"ACL SETUSER ops on >secret ~* +get":    "ACL SETUSER ops on *** ~* +get",
		"MIGRATE h 1 k 0 5 AUTH2 ops secret":    "MIGRATE h 1 k 0 5 AUTH2 *** ***",
	} {
		if got := strings.Join(Shown(strings.Fields(typed)), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
