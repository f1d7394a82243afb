package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/check"
)

type checkFormat string

const (
	checkText       checkFormat = "text"
	checkJSON       checkFormat = "json"
	checkPrometheus checkFormat = "prometheus"
)

func (a *app) checkCommand() *cobra.Command {
	var o check.Options
	var format checkFormat
	var all bool
	var ignored []string
	command := &cobra.Command{
		Use:   "check ADDR",
		Short: "Say what is wrong, and what to do about it",
		Long: `Ask every node for its own view, and report each fault with a stable code and
the next step. It never writes. It exits 1 on an error, and with --strict on a
warning too.

--format prometheus prints metrics for a textfile collector, with the same exit
codes. It prints them even if no node answers, so publish the output whatever
the exit code is.`,
		Example: `  ctl check 10.0.0.1:6379
  ctl check 10.0.0.1:6379 --wait 60s --json | jq -r '.findings[].code'
  ctl check --topology nodes.txt`,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			a.ui.ExpectCheck()
			if err := a.useFormat(&format); err != nil {
				return err
			}
			if o.Ignore, err = check.ParseIgnored(ignored); err != nil {
				return err
			}
			o.OpenSlotsFail, o.SetupOnlyWarns = a.ui.IsRedisCLI(), a.ui.IsRedisCLI()
			report, err := read(a, args, o.Run)
			if err != nil {
				if format == checkPrometheus {
					a.ui.Metrics(a.clusterName(), nil, time.Now())
				}
				return err
			}
			if format == checkPrometheus {
				a.ui.Metrics(a.clusterName(), &report, time.Now())
			} else {
				a.ui.Check(report, all)
			}
			if !report.Passes() {
				return errReported
			}
			return nil
		},
	}
	command.Flags().BoolVar(&o.Strict, "strict", false, "fail on warnings too")
	command.Flags().BoolVar(&all, "all", false, "list every finding in full, however many there are")
	choiceFlag(command, &format, "format", "the form of the result", checkText, checkJSON, checkPrometheus)
	durationFlag(command.Flags(), &o.Wait, "wait", 0, time.Second, "keep looking this long for the cluster to pass")
	ignoreFlag(command, &ignored)
	a.topologyFlag(command)
	a.zoneFlag(command)
	return command
}

// useFormat settles between --format and --json. A format that only the context gives yields to --json.
func (a *app) useFormat(format *checkFormat) error {
	switch {
	case a.json && a.isGiven("format") && *format != checkJSON:
		return usagef("--format %s contradicts the request for JSON", *format).Next("give one or the other")
	case a.json || *format == checkJSON:
		*format = checkJSON
		a.ui.UseJSON(false)
	case *format == checkPrometheus && a.topology != "":
		return usagef("--format prometheus needs a live cluster, and --topology reads a listing").Next("give the cluster's address instead")
	}
	return nil
}

// clusterName is the context's name, or else the first address. It is empty if there is neither.
func (a *app) clusterName() string {
	if entry := a.ui.Entry(); a.context.name == "" && entry.Known() {
		return entry.String()
	}
	return a.context.name
}
