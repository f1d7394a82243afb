package cmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/transfer"
	"github.com/ctl/ctl/internal/verb/importer"
)

func (a *app) importCommand() *cobra.Command {
	var o transfer.Options
	var source sourceFlags
	var match string
	command := &cobra.Command{
		Use:   "import ADDR --from SOURCE",
		Short: "Copy keys in from a server or another cluster",
		Long: `Copy the keys of a standalone server or another cluster, with their expiry
times, and the function libraries. If the source uses TLS, write it as a
rediss:// URL.

Stop the source's writers first. ctl does not copy a key again if it changes,
though it warns you if it sees writes. If ctl leaves anything behind, it says
what and exits 1.`,
		Example: `  ctl import 10.0.0.1:6379 --from 10.0.9.9:6379
  ctl import 10.0.0.1:6379 --from 10.0.9.9:6379 --from-askpass --move`,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := cmp.Or(a.requireSource(source), a.notBoth("copy", "move")); err != nil {
				return err
			}
			s, err := a.open(args, toChange)
			if err != nil {
				return err
			}
			from, seed, err := a.openSource(s, source)
			if err != nil {
				return err
			}
			return a.run(s, importer.Operation(&transfer.Servers{Cluster: from, Seed: seed, Match: match}, o))
		},
	}
	flags := command.Flags()
	a.sourceFlags(command, "from", &source)
	flags.BoolVar(&o.Move, "move", false, "delete each key from the source once the cluster has it")
	flags.Bool("copy", false, "keep the keys on the source (the default)")
	flags.BoolVar(&o.Replace, "replace", false, "overwrite keys that the cluster has with other values")
	flags.StringVar(&match, "match", "", "take only keys whose names match `PATTERN`, as in SCAN")
	a.limitFlags(command)
	a.changeFlags(command)
	return command
}
