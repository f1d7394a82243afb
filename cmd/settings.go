package cmd

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctl/ctl/internal/model/contextfile"
)

// storableFlags is the commands' own flags that a context may hold, besides those of every command.
// The rest consent to something or choose what one run does, and a new flag counts as such until it is listed.
var storableFlags = []string{
	"replicas", "engine", "pipeline", "timeout", "max-stall", "max-key-stall", "limit-keys", "limit-bytes", "rescue-dir",
	"wait", "period", "threshold", "by", "weight-by", "use-empty-primaries", "strict", "top", "format", "wide", "interval", "from-replicas",
	"ignore",
}

var passwordSources = []string{"pass", "pass-file", "askpass"}

// applySettings sets the flags that the command has and was not given. folder is the file's.
func (a *app) applySettings(settings []contextfile.Setting, folder string) error {
	hasPassword := slices.ContainsFunc(passwordSources, a.isGiven) || a.connection.url.Password != ""
	for _, s := range settings {
		if err := a.checkSetting(s); err != nil {
			return err
		}
		f := a.command.Flag(s.Name)
		if f == nil || f.Changed || (hasPassword && slices.Contains(passwordSources, s.Name)) {
			continue
		}
		if err := a.setFlag(f, s, folder); err != nil {
			return err
		}
		f.Changed, a.context.flags = true, append(a.context.flags, f.Name)
	}
	return nil
}

// checkSetting tries a setting on a spare command tree, so that a mistake shows whichever command runs.
func (a *app) checkSetting(s contextfile.Setting) error {
	spare := &app{env: a.env}
	root := spare.rootCommand()
	storable := slices.Contains(storableFlags, s.Name) || (root.PersistentFlags().Lookup(s.Name) != nil && s.Name != "context")
	err := fmt.Errorf("line %d: %.40q is not a key of a context: those are nodes, zones, weights and long flag names", s.Line, s.Name)
	for _, command := range withSubcommands(root) {
		f := command.Flag(s.Name)
		if f == nil {
			continue
		}
		if !storable {
			return fmt.Errorf("line %d: a context cannot hold %s, which is a choice for one run; give it as a flag", s.Line, s.Name)
		}
		if err = spare.setFlag(f, s, ""); err != nil {
			continue // another command may have more choices
		}
		if err := spare.checkLimits(); err != nil {
			return fmt.Errorf("line %d: %w", s.Line, err)
		}
		return nil
	}
	return err
}

func (a *app) setFlag(f *pflag.Flag, s contextfile.Setting, folder string) error {
	if _, isList := f.Value.(pflag.SliceValue); !isList && !strings.Contains(f.Usage, "repeatable") && len(s.Values) != 1 {
		return fmt.Errorf("line %d: %s takes one value", s.Line, s.Name)
	}
	for _, v := range s.Values {
		if err := f.Value.Set(a.flagText(f, v.Text, folder)); err != nil {
			return fmt.Errorf("line %d: %s: %.60q: %w", v.Line, s.Name, v.Text, valueMistake(f, err))
		}
	}
	return nil
}

var yamlBooleans = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

// flagText is a value of the file as it would be on the command line.
func (a *app) flagText(f *pflag.Flag, value, folder string) string {
	if f.Value.Type() == "bool" {
		return cmp.Or(yamlBooleans[strings.ToLower(value)], value)
	}
	if kind, _ := pflag.UnquoteUsage(f); (kind != "FILE" && kind != "DIR") || value == "-" || filepath.IsAbs(value) {
		return value
	}
	if rest, inHome := strings.CutPrefix(value, "~/"); inHome && a.env.Getenv("HOME") != "" {
		return filepath.Join(a.env.Getenv("HOME"), rest)
	}
	return filepath.Join(folder, value)
}

func withSubcommands(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, sub := range command.Commands() {
		all = append(all, withSubcommands(sub)...)
	}
	return all
}
