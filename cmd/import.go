package cmd

import (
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
		Short: "Copy the keys of a server or another cluster into the cluster",
		Long: `Copy every key of a standalone server or of another cluster, with its expiry,
and the function libraries. Stop the source's writers first: a key that changes
after it was copied is not copied again, and ctl says so if it sees writes. It
exits 1 if anything is left behind, and says what. Write the source as a
rediss:// URL if it uses TLS.`,
		Example: `  ctl import 10.0.0.1:6379 --from 10.0.9.9:6379
  ctl import 10.0.0.1:6379 --from 10.0.9.9:6379 --from-askpass --move`,
		RunE: func(_ *cobra.Command, args []string) error {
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
	flags.Bool("copy", false, "keep the keys on the source, as is the default")
	flags.BoolVar(&o.Replace, "replace", false, "overwrite keys that the cluster has with other values")
	command.MarkFlagsMutuallyExclusive("copy", "move")
	flags.StringVar(&match, "match", "", "take only keys whose names match `PATTERN`, as in SCAN")
	a.limitFlags(command)
	a.changeFlags(command)
	return command
}
