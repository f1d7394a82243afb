package cmd

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 80

// commandGroups sorts the commands by job. One that is not listed goes under "Other commands".
var commandGroups = []struct{ title, commands string }{
	{"Look at a cluster", "check info top slots keyslot"},
	{"Create and repair", "create ensure fix"},
	{"Change nodes", "add-node del-node failover roll"},
	{"Move slots", "rebalance reshard apply"},
	{"Copy data", "backup restore import compare"},
	{"Act on every node", "config set-timeout call"},
}

func groupCommands(root *cobra.Command) {
	for _, group := range commandGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range root.Commands() {
			if slices.Contains(strings.Fields(group.commands), command.Name()) {
				command.GroupID = group.title
			}
		}
	}
}

// Section is a heading in the help, over flags that mean the same to every command that has them.
type Section string

// The sections. OwnFlags is for the rest.
const (
	OwnFlags   Section = "Flags"
	confirming Section = "Confirming"
	moving     Section = "Moving slots"
	limiting   Section = "Limiting the load"
	printing   Section = "Output"
	connecting Section = "Connecting"
)

// SharedSections is in the order of the help.
var SharedSections = []Section{confirming, moving, limiting, printing, connecting}

const sectionKey = "section"

// declare adds to flags those that define makes, and puts them in the section.
func (s Section) declare(flags *pflag.FlagSet, define func()) {
	earlier := map[*pflag.Flag]bool{}
	flags.VisitAll(func(f *pflag.Flag) { earlier[f] = true })
	define()
	flags.VisitAll(func(f *pflag.Flag) {
		if !earlier[f] {
			_ = flags.SetAnnotation(f.Name, sectionKey, []string{string(s)}) // the flag exists
		}
	})
}

// Of is the command's flags in this section.
func (s Section) Of(command *cobra.Command) *pflag.FlagSet {
	flags := pflag.NewFlagSet(string(s), pflag.ContinueOnError)
	add := func(f *pflag.Flag) {
		if section := Section(strings.Join(f.Annotations[sectionKey], "")); cmp.Or(section, OwnFlags) == s && f.Name != "help" && !f.Hidden {
			flags.AddFlag(f)
		}
	}
	command.LocalFlags().VisitAll(add)
	command.InheritedFlags().VisitAll(add)
	return flags
}

// connectingTopic explains the connection flags once, so that they do not bury each command's own.
func connectingTopic(root *cobra.Command) *cobra.Command {
	return &cobra.Command{
		Use:   "connecting",
		Short: "The flags for passwords, TLS and proxies",
		Long: "Every command takes these flags. If no flag or URL gives a password, ctl uses\n$VALKEYCLI_AUTH or $REDISCLI_AUTH. Each of the TLS flags implies --tls.\n\n" +
			connecting.Of(root).FlagUsagesWrapped(helpWidth),
	}
}

// writeUsage is the part of a command's help that follows its description.
func writeUsage(command *cobra.Command) error {
	var parts []string
	add := func(title, body string) {
		if body != "" {
			parts = append(parts, title+":\n"+strings.TrimRight(body, "\n")+"\n")
		}
	}
	if command.HasAvailableSubCommands() {
		add("Usage", "  "+command.CommandPath()+" COMMAND [ARG...] [flags]")
	} else {
		add("Usage", "  "+command.UseLine())
	}
	add("Examples", command.Example)
	for _, group := range command.Groups() {
		add(group.Title, listCommands(command, group.ID))
	}
	if command.HasParent() {
		add("Commands", listCommands(command, ""))
	} else {
		add("Other commands", listCommands(command, ""))
	}
	for _, section := range append([]Section{OwnFlags}, SharedSections...) {
		if flags := section.Of(command); section == connecting {
			add(`Connecting (see "ctl help connecting")`, hang("  ", flagNames(flags)))
		} else {
			add(string(section), flags.FlagUsagesWrapped(helpWidth))
		}
	}
	if command.HasAvailableSubCommands() {
		parts = append(parts, fmt.Sprintf("Run \"%s COMMAND --help\" for a command's flags and examples.\n", command.CommandPath()))
	}
	_, err := io.WriteString(command.OutOrStderr(), strings.Join(parts, "\n"))
	return err
}

func listCommands(parent *cobra.Command, group string) string {
	var list strings.Builder
	for _, command := range parent.Commands() {
		if command.GroupID == group && command.IsAvailableCommand() {
			list.WriteString(hang(fmt.Sprintf("  %-*s  ", command.NamePadding(), command.Name()), command.Short))
		}
	}
	return list.String()
}

func flagNames(flags *pflag.FlagSet) string {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return strings.Join(names, " ")
}

// hang wraps words to the right of lead.
func hang(lead, words string) string {
	wrapped := wordwrap.WrapString(words, uint(helpWidth-len(lead)))
	return lead + strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", len(lead))) + "\n"
}
