package cmd

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// addCompletions offers node ids wherever a NODE goes.
func (a *app) addCompletions(root *cobra.Command) {
	for _, command := range withSubcommands(root)[1:] {
		for flag, suffix := range map[string]string{"to": "", "from": "", "replica-of": "", "weight": "=", "zone": "="} {
			if command.Flags().Lookup(flag) != nil && command.Name() != "import" {
				_ = command.RegisterFlagCompletionFunc(flag, a.completeNodes(suffix)) // the flag exists
			}
		}
		if strings.Contains(command.Use, "NODE") {
			command.ValidArgsFunction = a.completeNodes("")
		} else if command.ValidArgsFunction == nil && !strings.Contains(command.Use, "PLAN") && !strings.Contains(command.Use, "DIR") {
			command.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
}

func (a *app) completeNodes(suffix string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		directive := cobra.ShellCompDirectiveNoFileComp
		if suffix != "" {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		if command.Name() == "add-node" {
			args = args[min(len(args), 1):]
		}
		a.command = command
		command.SetContext(context.Background())
		if len(args) == 0 && a.loadContext(nil) != nil {
			return nil, directive
		}
		addr := append(args, a.defaultAddress())[0]
		a.connection.askPass, a.connection.timeout = false, time.Second
		snap, err := read(a, []string{addr}, views)
		if err != nil {
			return nil, directive
		}
		var ids []cobra.Completion
		for _, n := range snap.Nodes {
			role := "primary"
			if n.IsReplica() {
				role = "replica"
			}
			ids = append(ids, cobra.CompletionWithDesc(n.ID.Short()+suffix, role+" "+n.Addr.String()))
		}
		return ids, directive
	}
}
