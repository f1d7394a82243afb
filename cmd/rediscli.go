package cmd

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
)

// redisCLIFlags is the flags of redis-cli and valkey-cli that ctl lacks, or that not all of its
// commands have, and whether each takes a value. They accept any of them with any subcommand.
var redisCLIFlags = map[string]bool{
	"X": true, "name": true, "u": true, "t": true, "h": true, "p": true, "n": true, "tls-ciphers": true, "tls-ciphersuites": true,
	"2": false, "3": false, "4": false, "6": false, "c": false, "e": false, "x": false,
	"csv": false, "mptcp": false, "no-auth-warning": false, "raw": false, "no-raw": false, "verbose": false,

	"replicas": true, "from": true, "to": true, "slots": true, "timeout": true, "pipeline": true, "weight": true,
	"threshold": true, "replica-of": true, "from-user": true, "from-pass": true,
	"yes": false, "simulate": false, "replace": false, "copy": false, "replica": false, "from-askpass": false,
	"use-empty-primaries": false, "only-primaries": false, "only-replicas": false, "search-multiple-owners": false,
	"fix-with-unreachable-primaries": false, "use-atomic-slot-migration": false,
}

// translate turns "[flags] --cluster VERB ..." into ctl's own command line. at is where --cluster is.
func (a *app) translate(root *cobra.Command, args []string, at int) ([]string, error) {
	a.ui.UseRedisCLI()
	if at+1 == len(args) || args[at+1] == "help" {
		return []string{"--help"}, nil
	}
	verb := args[at+1]
	command, _, err := root.Find([]string{verb})
	if err != nil || command == root {
		return nil, usagef("--cluster has no subcommand %.40q", verb).Next("ctl --cluster help")
	}
	given, err := scan(slices.Concat(args[:at], args[at+2:]), dataAfter[verb], func(name string) (bool, bool) {
		if takes, known := takesValue(command, name); known {
			return takes, true
		}
		takes, known := redisCLIFlags[canonical(name)]
		return takes, known && (len(name) > 1 || verb != "call" || !strings.ContainsAny(name, "2346"))
	})
	if err != nil {
		return nil, err
	}
	has := func(flag string) bool {
		return slices.ContainsFunc(given, func(w word) bool { return canonical(w.flag) == flag })
	}

	var words []word
	for _, w := range given {
		translated, err := a.translateWord(command, w)
		if err != nil {
			return nil, err
		}
		if canonical(w.flag) != "replica-of" || has("replica") { // alone, redis-cli ignores it
			words = append(words, translated...)
		}
	}
	if words, err = a.withStdin(words, given); err != nil {
		return nil, err
	}
	if verb == "import" && !has("copy") {
		words = append(words, word{flag: "move"})
	}
	asks := slices.Contains([]string{"create", "reshard", "fix"}, verb) &&
		a.env.Getenv("REDISCLI_CLUSTER_YES") != "1" && a.env.Getenv("VALKEYCLI_CLUSTER_YES") != "1"
	if _, canConfirm := takesValue(command, "yes"); canConfirm && !asks {
		words = append(words, word{flag: "yes"})
	}
	return assemble(verb, words), nil
}

// withStdin makes standard input an argument: the last for -x, or the one that is TAG for -X TAG.
func (a *app) withStdin(words, given []word) ([]word, error) {
	flags := slices.DeleteFunc(slices.Clone(given), func(w word) bool { return w.flag != "x" && w.flag != "X" })
	if len(flags) == 0 {
		return words, nil
	}
	if len(slices.Compact(flags)) > 1 {
		return nil, usagef("standard input can be only one argument").Next("give -x or -X, once")
	}
	at := len(words)
	if flags[0].flag == "x" {
		words = append(words, word{})
	} else if at = slices.Index(words, word{value: flags[0].value}); at < 0 {
		return nil, usagef("no argument is the tag of -X").Next("put the tag where standard input belongs")
	}
	const mostBytes = 512 << 20
	content, err := io.ReadAll(io.LimitReader(a.env.Stdin, mostBytes+1))
	if err != nil || len(content) > mostBytes {
		return nil, usagef("-%s: standard input cannot be read, or is larger than %s", flags[0].flag, text.Bytes(mostBytes))
	}
	words[at].value = string(content)
	return words, nil
}

func (a *app) translateWord(command *cobra.Command, w word) ([]word, error) {
	name := canonical(w.flag)
	_, isOwn := takesValue(command, w.flag)
	_, isTheirs := redisCLIFlags[name]
	switch {
	case w.flag == "" || isOwn || !isTheirs:
		return []word{w}, nil
	case name == "u":
		seed, err := topology.ParseSeed(w.value)
		if a.connection.url = seed; err != nil {
			return nil, usagef("-u: %w", err)
		}
	case name == "t" && strings.Trim(w.value, "0.") != "":
		return []word{{"connect-timeout", w.value, true}}, nil
	case name == "4" || name == "6":
		a.connection.network = "tcp" + name
	case name == "fix-with-unreachable-primaries" && command.Name() == "fix":
		return []word{{flag: "accept-data-loss"}}, nil
	}
	return nil, nil
}

// redisCLIStart prints what redis-cli does before it reads the cluster, if that is the spelling.
func (a *app) redisCLIStart() {
	switch flags := a.command.Flags(); {
	case !a.ui.IsRedisCLI():
	case a.command.Name() == "add-node":
		a.ui.RedisCLIAdding(a.otherSeeds[0].Addr)
	case a.command.Name() == "del-node":
		a.ui.RedisCLIRemoving(flags.Arg(flags.NArg() - 1))
	}
}

// redisCLICheck prints the check that redis-cli prints around the given verbs, if that is the spelling.
func (a *app) redisCLICheck(s *operation.Session, verbs ...string) error {
	if !a.ui.IsRedisCLI() || !slices.Contains(verbs, a.command.Name()) {
		return nil
	}
	snap, findings, err := s.Cluster.Diagnose(a.command.Context(), discover.Views)
	if err == nil {
		a.ui.RedisCLICheck(snap, findings)
	}
	return err
}

// redisCLIChoices is nil in ctl's own spelling. The cluster must have been opened.
func (a *app) redisCLIChoices() *plan.RedisCLI {
	if !a.ui.IsRedisCLI() {
		return nil
	}
	return &plan.RedisCLI{Entry: a.ui.Entry()}
}

// redisCLIEnd adds what redis-cli prints after an operation, and fails where it would.
func (a *app) redisCLIEnd(s *operation.Session, report operation.Report, err error) error {
	if !a.ui.IsRedisCLI() {
		return err
	}
	a.ui.RedisCLIRefusal(err)
	verb := a.command.Name()
	doing := map[string]string{"reshard": "resharding", "apply": "resharding", "rebalance": "rebalancing"}[verb]
	if doing != "" && len(report.Actions) == 0 && failure.KindOf(err) == failure.Refused {
		a.ui.Line("*** Please fix your cluster problems before %s", doing)
	}
	switch {
	case err != nil || s.Simulate:
		return err
	case verb == "del-node" && !report.Changed:
		return failure.Refused.Errorf("no member was removed").Run("info")
	case verb == "create" && !report.Changed:
		return failure.Refused.Errorf("the first node is not empty: the nodes already form a cluster").Run("check")
	}
	return a.redisCLICheck(s, "create")
}
