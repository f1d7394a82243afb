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
a standalone server or any member of another cluster. Function libraries are
compared too, except with --match.

A key's expiry may differ by ` + compare.Tolerance.String() + `, in the time left or on each server's own clock.
A key that expires during the run is no difference. The expiry of a hash field
is part of the value, and must be the same to the millisecond.

Big keys are read in pieces. A module's value is read whole, up to 16 MiB, and
is equal only if both servers dump it alike. Reading a key counts as a use of it
for eviction.

It never writes. It exits 0 only if it has read every key and found no
difference, and 1 on a difference, or if a node restarts, fails over or moves a
slot meanwhile. Stop the writers first: keys are not all read at one instant.`,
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
