package cmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// word is a flag with its value, or a positional argument.
type word struct {
	flag     string // without dashes; "" for a positional argument
	value    string
	hasValue bool
}

func (w word) String() string {
	dashes := "--"
	if len(w.flag) == 1 {
		dashes = "-"
	}
	if w.hasValue {
		return dashes + w.flag + "=" + w.value
	}
	return dashes + w.flag
}

// arrange rewrites a command line into the form that cobra reads correctly: the verb, its flags,
// then its arguments. Left alone, cobra would take the second weight of "--weight a=1 b=2" for
// an argument, and the "-1" of "call ADDR LRANGE k 0 -1" for a flag.
func (a *app) arrange(root *cobra.Command, args []string) ([]string, error) {
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		return args, nil
	}
	if i := slices.Index(args, "--cluster"); i >= 0 && !slices.Contains(args[:i], "--") {
		return a.translate(root, args, i)
	}
	if err := refuseHostFlag(root, args); err != nil {
		return nil, err
	}
	command, rest, err := root.Find(args)
	if err != nil {
		return nil, a.unknownCommand(root, args)
	}
	if command == root {
		return append([]string{}, args...), nil
	}
	if command.Name() == "help" {
		if _, _, err := root.Find(rest); err != nil {
			return nil, a.unknownCommand(root, rest)
		}
	}
	verb := verbOf(command)
	words, err := scan(rest, dataAfter[strings.Join(verb, " ")], func(name string) (bool, bool) { return takesValue(command, name) })
	if err != nil {
		return nil, usagef("%w", err).Next("%s --help", command.CommandPath())
	}
	return append(verb[:len(verb)-1], assemble(command.Name(), words)...), nil
}

// dataAfter has the commands that pass arguments to a server, and how many come before any of those.
var dataAfter = map[string]int{"call": 2, "config set": 1}

// verbOf is the words that name a command, such as "config" and "set".
func verbOf(command *cobra.Command) []string { return strings.Fields(command.CommandPath())[1:] }

func takesValue(command *cobra.Command, name string) (takes, known bool) {
	if name == "help" && command.Name() != "call" { // cobra adds it later
		return false, true
	}
	f := command.Flag(canonical(name))
	if len(name) == 1 {
		f = cmp.Or(command.LocalFlags().ShorthandLookup(name), command.InheritedFlags().ShorthandLookup(name))
	}
	return f != nil && f.NoOptDefVal == "", f != nil
}

// scan splits arguments into words. Unless dataFrom is 0, what looks like an unknown flag after
// that many arguments is meant for the server.
func scan(args []string, dataFrom int, lookUp func(name string) (takesValue, known bool)) ([]word, error) {
	var words []word
	positionals := 0
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			for _, rest := range args[i+1:] {
				words = append(words, word{value: rest})
			}
			break
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if rest, attached := strings.CutPrefix(args[i], "-a"); attached && rest != "" && dataFrom == 0 {
			name, value, hasValue = "a", strings.TrimPrefix(rest, "="), true
		} else if args[i] == "-ojson" && dataFrom == 0 {
			name, value, hasValue = "o", "json", true
		}
		if dataFrom == 0 && (args[i] == "-yq" || args[i] == "-qy") { // the only short flags that take no value
			words = append(words, word{flag: "y"}, word{flag: "q"})
			continue
		}
		takes, known := lookUp(name)
		wellFormed := strings.HasPrefix(args[i], "--") == (len(name) > 1)
		if !strings.HasPrefix(args[i], "-") || name == "" || (dataFrom > 0 && positionals >= dataFrom && (!known || !wellFormed)) {
			words, positionals = append(words, word{value: args[i]}), positionals+1
			continue
		}
		if takes && !hasValue {
			if i++; i == len(args) {
				return nil, usagef("%s needs a value", word{flag: name}).Next("ctl --help")
			}
			value, hasValue = args[i], true
		}
		words = append(words, word{name, value, hasValue})
		for slices.Contains([]string{"weight", "zone"}, canonical(name)) && i+1 < len(args) && isPair(args[i+1]) {
			i++
			words = append(words, word{name, args[i], true})
		}
	}
	return words, nil
}

func isPair(arg string) bool {
	return strings.Contains(arg, "=") && !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "://")
}

func assemble(verb string, words []word) []string {
	flags, positionals := []string{verb}, []string{"--"}
	for _, w := range words {
		if w.flag == "" {
			positionals = append(positionals, w.value)
		} else {
			flags = append(flags, w.String())
		}
	}
	return append(flags, positionals...)
}

var otherVocabulary = strings.NewReplacer("masters", "primaries", "master-id", "replica-of", "primary-id", "replica-of", "slave", "replica", "dry-run", "simulate")

// canonical is the one name of a flag that has several.
func canonical(flag string) string {
	return otherVocabulary.Replace(strings.TrimPrefix(flag, "cluster-"))
}
