package cmd

import (
	"errors"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/check"
	"github.com/ctl/ctl/internal/ui"
	"github.com/ctl/ctl/internal/verb/top"
)

func (a *app) topCommand() *cobra.Command {
	var o top.Options
	var ignored []string
	command := &cobra.Command{
		Use:   "top ADDR",
		Short: "Watch each node's load, the findings and any move, live",
		Long: `Show each node's memory, requests a second, clients, evictions and replica lag,
with the findings and any move of slots. A * marks a node that stands out, a !
one that is not up, and a ? a figure that is unknown. top never writes.

On a terminal, top redraws the screen until you press q. Into a pipe, it prints
one sample after another; with --json, each is one line.`,
		Example: `  ctl top 10.0.0.1:6379
  ctl top 10.0.0.1:6379 --interval 10s --count 6 --json > minute.jsonl`,
		RunE: func(command *cobra.Command, args []string) (err error) {
			const shortest = 100 * time.Millisecond
			display, ctx := a.ui.Top(command.Context())
			if o.Interval < shortest {
				return usagef("--interval must be at least %s", shortest).Next("give a duration such as 2s")
			}
			if o.Ignore, err = check.ParseIgnored(ignored); err != nil {
				return err
			}
			s, err := a.open(args, toRead)
			if err == nil {
				err = o.Run(ctx, s, display.Show)
			}
			switch display.End(err == nil); {
			case errors.Is(err, ui.ErrEnough):
				return nil
			case errors.As(err, &interrupted{}): // the usual way to end it, which needs no message
				return errReported
			}
			return err
		},
	}
	durationFlag(command.Flags(), &o.Interval, "interval", time.Second, time.Second, "take a sample this often")
	countFlag(command, &o.Count, "count", 0, 1, math.MaxInt32, "stop after `N` samples")
	ignoreFlag(command, &ignored)
	a.zoneFlag(command)
	return command
}
