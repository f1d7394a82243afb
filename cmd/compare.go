package cmd

import (
	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/verb/compare"
)

func (a *app) compareCommand() *cobra.Command {
	var o compare.Options
	var source sourceFlags
	command := &cobra.Command{
		Use:   "compare ADDR --with SOURCE",
		Short: "Find the keys in which the cluster differs from a server or a cluster",
		Long: `Report the keys that are missing from the cluster, extra in it, or different in
value or expiry, in every database and whatever the servers' versions. SOURCE is
a standalone server or any member of a cluster. Expiry may differ by ` + compare.Tolerance.String() + `.

It never writes. It exits 0 only if it has read every key and found no
difference. Stop the writers first: keys are not all read at the same instant.`,
		Example: `  ctl compare 10.0.0.1:6379 --with 10.0.9.9:6379
  ctl compare 10.0.0.1:6379 --with 10.0.9.9:6379 --match 'user:*' --json`,
		RunE: func(_ *cobra.Command, args []string) error {
			a.ui.ExpectComparison()
			s, err := a.open(args, toRead)
			if err != nil {
				return err
			}
			if o.Source, o.SourceAddr, err = a.openSource(s, source); err != nil {
				return err
			}
			report, err := o.Run(a.command.Context(), s)
			if report != nil {
				a.ui.Comparison(report)
			}
			if err == nil && !report.Equal() {
				return errReported
			}
			return err
		},
	}
	a.sourceFlags(command, "with", &source)
	command.Flags().StringVar(&o.Match, "match", "", "compare only the keys that match `PATTERN`, as in SCAN")
	return command
}
