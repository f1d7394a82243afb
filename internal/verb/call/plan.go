package call

import (
	"slices"
	"strings"
)

// Danger is what a command can do to a cluster.
type Danger int

// The dangers. The operator is asked about all but the first.
const (
	Harmless Danger = iota
	Stalls          // it holds each server for as long as its data is large
	Alters
)

// The servers' flags say who may run a command, not what it does. These lists correct them.
var (
	onlyLook = strings.Fields(`config|get config|help slowlog|get slowlog|len commandlog|get commandlog|len client|list client|info
		client|id client|getname acl|list acl|users acl|whoami acl|getuser acl|cat acl|dryrun latency|latest latency|history latency|doctor
		latency|graph latency|histogram module|list script|exists function|list function|stats lastsave role cluster|info cluster|nodes
		cluster|slots cluster|shards cluster|myid cluster|myshardid cluster|links cluster|keyslot cluster|countkeysinslot
		cluster|getkeysinslot cluster|replicas cluster|slaves cluster|count-failure-reports cluster|slot-stats cluster|getslotmigrations`)
	alsoAlter = strings.Fields(`eval evalsha fcall script function publish spublish memory|purge`)
	stall     = strings.Fields(`keys`)
)

// DangerOf judges a command by its name and the server's flags for it. Unknown flags are the worst.
func DangerOf(words, flags []string, flagsKnown bool) Danger {
	name := strings.ToLower(words[0])
	full := strings.ToLower(strings.Join(words[:min(len(words), 2)], "|"))
	in := func(list []string) bool { return slices.Contains(list, name) || slices.Contains(list, full) }
	switch {
	case in(onlyLook):
		return Harmless
	case in(stall):
		return Stalls
	case in(alsoAlter), !flagsKnown, slices.Contains(flags, "write"), slices.Contains(flags, "admin"):
		return Alters
	}
	return Harmless
}

// Shown is the command with anything that may be a password masked.
func Shown(words []string) []string {
	shown, rest := slices.Clone(words), false
	for i, word := range words {
		before := ""
		if i > 0 {
			before = strings.ToLower(words[i-1])
		}
		rest = rest || before == "auth" || before == "auth2"
		ruleWithSecret := strings.EqualFold(words[0], "acl") && word != "" && strings.ContainsAny(word[:1], "><#!")
		if rest || ruleWithSecret || strings.HasSuffix(before, "pass") || strings.HasSuffix(before, "auth") {
			shown[i] = "***"
		}
	}
	return shown
}
