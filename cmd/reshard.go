package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/migrate"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/reshard"
)

type reshardFlags struct {
	moveFlags
	reshard.Options
	slots string
}

func (a *app) reshardCommand() *cobra.Command {
	var f reshardFlags
	command := &cobra.Command{
		Use:   "reshard ADDR",
		Short: "Move slots to one primary",
		Long: `Move a number of slots, or named slots, to one primary. On a terminal it asks
for what is missing. The same --range again finishes an interrupted move.`,
		Example: `  ctl reshard 10.0.0.1:6379 --to 10.0.0.4:6379 --slots 1000
  ctl reshard 10.0.0.1:6379 --to 3f9a --range 0-99,200 --yes`,
		RunE: func(command *cobra.Command, args []string) error { return a.reshard(command.Context(), args, &f) },
	}
	command.Flags().StringVar(&f.To, "to", "", "the `NODE` that receives the slots")
	command.Flags().StringSliceVar(&f.From, "from", nil, "the `NODES` that give them, joined by commas (default all)")
	command.Flags().IntVar(&f.Count, "slots", 0, "move exactly `N` slots")
	command.Flags().StringVar(&f.slots, "range", "", "move these `SLOTS`, such as 0-99,200")
	command.MarkFlagsMutuallyExclusive("slots", "range")
	f.register(command)
	f.registerSavePlan(command)
	a.topologyFlag(command)
	a.changeFlags(command)
	return command
}

func (a *app) reshard(ctx context.Context, args []string, f *reshardFlags) error {
	if err := a.readReshardFlags(f); err != nil {
		return err
	}
	cluster, err := a.connectToMove(ctx, args, &f.moveFlags)
	if err != nil {
		return err
	}
	if err := a.askForReshard(ctx, cluster, f); err != nil {
		return err
	}
	if slices.Equal(f.From, []string{"all"}) {
		f.From = nil
	}
	var to topology.NodeID
	_, err = a.move(ctx, cluster, movement{
		moveFlags: &f.moveFlags, planner: f.Plan,
		explain: func(p *migrate.Prepared) {
			if n, err := p.Snapshot.Resolve(f.To); err == nil {
				to = n.ID
			}
		},
		rest: func(r migrate.Result) string {
			what := []string{"--to", string(cmp.Or(r.Primaries[to], to)), "--range", cmp.Or(r.Left.Union(r.Open).String(), r.Done.String())}
			return suggest("reshard", append(what, a.givenFlags("to", "from", "slots", "range", "save-plan")...)...)
		},
	})
	return err
}

func (a *app) readReshardFlags(f *reshardFlags) (err error) {
	given := a.command.Flags().Changed
	if given("range") {
		if f.Range, err = slot.ParseSet(f.slots); err != nil {
			return usagef("--range: %w", err).Next("write it like 0-99,200")
		}
	}
	switch {
	case given("slots") && (f.Count < 1 || f.Count > slot.Count):
		return usagef("--slots %d is not from 1 to %d", f.Count, slot.Count).Next("correct it")
	case given("from") && len(f.From) == 0:
		return usagef("--from is empty").Next("name nodes, or say all")
	case (f.To == "" || (f.Count == 0 && f.Range.Empty())) && (!a.canAsk() || a.topology == "-"):
		return usagef("reshard needs --to, and --slots or --range").Next("ctl reshard --help")
	}
	return nil
}

// askForReshard asks in redis-cli's order, so that answers piped to it still fit.
func (a *app) askForReshard(ctx context.Context, cluster *discover.Cluster, f *reshardFlags) (err error) {
	needsCount := f.Count == 0 && f.Range.Empty()
	needsSources := f.From == nil && f.Range.Empty() && (needsCount || f.To == "" || (a.redisCLI.Load() && !a.yes))
	if cluster != nil && (needsCount || f.To == "") && !a.redisCLI.Load() {
		snap, err := cluster.Snapshot(ctx, discover.Views)
		if err != nil {
			return err
		}
		if _, err := snap.Resolve(f.To); f.To != "" && err != nil {
			return fmt.Errorf("--to: %w", err)
		}
		a.ui.Shards(snap)
	}
	ask := func(question string) (answer string) {
		if err == nil {
			answer, err = a.ui.Ask(ctx, question)
		}
		return answer
	}
	if needsCount {
		answer := ask("How many slots do you want to move (from 1 to 16384)?")
		if f.Count, _ = strconv.Atoi(answer); err == nil && (f.Count < 1 || f.Count > slot.Count) {
			err = fmt.Errorf("%.40q is not a number from 1 to %d", answer, slot.Count)
		}
	}
	if f.To == "" {
		f.To = ask("Which node receives them?")
	}
	for needsSources && err == nil && len(f.From) < slot.Count {
		answer := ask(fmt.Sprintf("Source node #%d (all for every primary, done to finish):", len(f.From)+1))
		if answer == "done" && len(f.From) == 0 {
			err = errors.New("no source was given")
		}
		if needsSources = answer != "all" && answer != "done" && answer != ""; needsSources {
			f.From = append(f.From, strings.Split(answer, ",")...)
		}
	}
	if err != nil {
		return usagef("%w", err).Next("give --to, --slots and --from")
	}
	return nil
}
