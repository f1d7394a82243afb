package cmd

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctl/ctl/internal/model/failure"
)

// What ctl says about a command line that it cannot read.

// otherToolsCommands has the form that ctl uses for what other tools call by these names.
var otherToolsCommands = map[string]string{
	"status": "check ADDR", "health": "check ADDR", "doctor": "check ADDR",
	"nodes": "info ADDR", "shards": "info ADDR", "cluster": "info ADDR", "list": "info ADDR", "ls": "info ADDR", "show": "info ADDR",
	"repair": "fix ADDR", "init": "create ADDR...", "balance": "rebalance ADDR",
	"add": "add-node NEW ADDR", "meet": "add-node NEW ADDR", "join": "add-node NEW ADDR",
	"remove": "del-node ADDR NODE", "remove-node": "del-node ADDR NODE", "rm": "del-node ADDR NODE", "forget": "del-node ADDR NODE",
	"drain": "del-node ADDR NODE --drain", "promote": "failover ADDR NODE",
	"move": "reshard ADDR --to NODE --slots N", "migrate": "reshard ADDR --to NODE --slots N",
	"restart": "roll ADDR --exec COMMAND", "upgrade": "roll ADDR --exec COMMAND",
	"exec": "call ADDR COMMAND", "ping": "call ADDR PING", "diff": "config diff ADDR",
}

// otherToolsFlags has the advice for flags that other tools have.
var otherToolsFlags = map[string]string{
	"p": addressAdvice, "port": addressAdvice, "host": addressAdvice, "u": addressAdvice, "url": addressAdvice, "uri": addressAdvice, "addr": addressAdvice,
	"password": "give the password with --pass-file, --askpass or REDISCLI_AUTH",
	"username": "use --user",
	"format":   "use --json for output that a program can read",
}

const (
	addressAdvice      = "give the address as an argument, as in: ctl check HOST:PORT"
	afterCommandAdvice = "put it after the command's name"
)

// unknownCommand is for args in which root finds no command.
func (a *app) unknownCommand(root *cobra.Command, args []string) error {
	words, _ := scan(args, 0, func(name string) (bool, bool) { // as cobra does, this takes an unknown flag to have a value
		takes, known := takesValue(root, name)
		return takes || !known, known
	})
	if len(args) > 0 && strings.HasPrefix(args[0], "-") {
		for _, w := range words {
			if _, known := takesValue(root, w.flag); w.flag != "" && !known && isCommand(root, w.value) {
				return usagef("%s comes before the command", word{flag: w.flag}).Next(afterCommandAdvice)
			}
		}
	}
	name := ""
	if at := slices.IndexFunc(words, func(w word) bool { return w.flag == "" }); at >= 0 {
		name = words[at].value
	}
	err := usagef("ctl has no command %.40q", a.ui.Scrub(name))
	if form, ok := otherToolsCommands[strings.ToLower(name)]; ok {
		return err.Next("ctl %s", form)
	}
	if strings.Contains(name, ":") {
		return err.Next("put the command before the address, as in: ctl check HOST:PORT")
	}
	if near := root.SuggestionsFor(name); len(near) > 0 && name != "" {
		return err.Next("did you mean %s?", strings.Join(near, " or "))
	}
	return err.Next("ctl --help")
}

func isCommand(root *cobra.Command, name string) bool {
	return slices.ContainsFunc(withSubcommands(root), func(c *cobra.Command) bool { return c.Name() == name })
}

// refuseHostFlag catches redis-cli's -h HOST, which would print the help and exit 0.
func refuseHostFlag(root *cobra.Command, args []string) error {
	at := slices.Index(args, "-h")
	if at < 0 || at+1 == len(args) || strings.HasPrefix(args[at+1], "-") {
		return nil
	}
	mayBeData := slices.ContainsFunc(args[:at], func(arg string) bool { return arg == "--" || arg == "call" || arg == "set" })
	if isCommand(root, args[at+1]) || mayBeData {
		return nil
	}
	return usagef("-h asks for help, and takes no host").Next(addressAdvice)
}

// flagMistake rewords an error of the flag parser.
func (a *app) flagMistake(command *cobra.Command, err error) error {
	help := func(e *failure.Error) error { return e.Next("%s --help", command.CommandPath()) }
	if e, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return help(usagef("--%s %.60q: %w", e.GetFlag().Name, a.ui.Scrub(e.GetValue()), valueMistake(e.GetFlag(), e.Unwrap())))
	}
	if e, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return help(usagef("--%s needs a value", e.GetFlag().Name))
	}
	e, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return help(usagef("a flag is written as --NAME VALUE or --NAME=VALUE"))
	}
	name := e.GetSpecifiedName()
	unknown := usagef("%s has no flag %s", command.CommandPath(), word{flag: name})
	if next, ok := otherToolsFlags[name]; ok {
		return unknown.Next("%s", next)
	}
	if !command.HasParent() && (isFlag(command, name) || name == "y") {
		return unknown.Next(afterCommandAdvice)
	}
	if near := nearFlags(command, name); len(near) > 0 {
		return unknown.Next("did you mean %s?", strings.Join(near, " or "))
	}
	return help(unknown)
}

// nearFlags is the command's flags that name may be a slip for, by the rule that cobra has for commands.
func nearFlags(command *cobra.Command, name string) []string {
	const shortest = 4 // anything shorter is near to too many
	if len(name) < shortest {
		return nil
	}
	flags := &cobra.Command{SuggestionsMinimumDistance: command.Root().SuggestionsMinimumDistance}
	command.Flags().VisitAll(func(f *pflag.Flag) {
		flags.AddCommand(&cobra.Command{Use: "--" + f.Name, Hidden: f.Hidden, Run: func(*cobra.Command, []string) {}})
	})
	return flags.SuggestionsFor("--" + name)
}

// valueMistake rewords what the parser's own kinds of flag say about a value.
func valueMistake(f *pflag.Flag, err error) error {
	switch _, isSyntax := errors.AsType[*strconv.NumError](err); {
	case f.Value.Type() == "stringSlice":
		return errors.New("it is not a list joined by commas")
	case f.Value.Type() == "bool":
		return errors.New("it is neither true nor false")
	case isSyntax:
		return errors.New("it is not a whole number")
	}
	return err
}

func (a *app) notBoth(one, other string) error {
	if a.isGiven(one) && a.isGiven(other) {
		return usagef("--%s and --%s cannot be used together", one, other).Next("give one or the other")
	}
	return nil
}
