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
		Short: "Compare the keys with those of a server or another cluster",
		Long: `Report the keys that are missing from the cluster, extra in it, or different in
value or expiry. SOURCE is a standalone server or any node of another cluster,
and may run another version. ctl compares every database and, unless you give
--match, the function libraries. It writes nothing.

Stop all writers first, because ctl does not read every key at the same
instant. It exits 0 only if it has read every key and found no difference. It
exits 1 if there is a difference, or if a node restarts, fails over or moves a
slot during the run.

A key's expiry may differ by ` + compare.Tolerance.String() + `, either in the time left or in the time on
each server's own clock. A key that expires during the run does not count as a
difference. A hash field must expire at the same millisecond on both sides.

ctl reads big keys in pieces. It reads a module's value whole, up to 16 MiB,
and calls it equal only if DUMP gives the same on both sides. Reading a key
counts as a use of it when a server chooses what to evict.`,
		Example: `  ctl compare 10.0.0.1:6379 --with 10.0.9.9:6379
  ctl compare 10.0.0.1:6379 --with 10.0.9.9:6379 --match 'user:*' --json`,
		RunE: func(_ *cobra.Command, args []string) error {
			a.ui.ExpectComparison()
			if err := a.requireSource(source); err != nil {
				return err
			}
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
