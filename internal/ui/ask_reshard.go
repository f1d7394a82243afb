package ui

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ctl/ctl/internal/model/failure"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/operation"
	"github.com/ctl/ctl/internal/server/discover"
	"github.com/ctl/ctl/reshard"
)

// AskForReshard asks for what the options lack, in redis-cli's order, so that answers piped to it still fit.
func (u *UI) AskForReshard(ctx context.Context, s *operation.Session, o *reshard.Options, yes bool) (err error) {
	needsCount := o.LacksAmount()
	needsSources := o.From == nil && o.Range.Empty() && (needsCount || o.To == "" || (u.IsRedisCLI() && !yes))
	if s.Cluster != nil && (needsCount || o.To == "") && !u.IsRedisCLI() {
		snap, err := s.Snapshot(ctx, discover.Views)
		if err != nil {
			return err
		}
		if _, err := snap.Resolve(o.To); o.To != "" && err != nil {
			return fmt.Errorf("--to: %w", err)
		}
		u.shards(snap)
	}
	ask := func(question string) (answer string) {
		if err == nil {
			answer, err = u.Ask(ctx, question)
		}
		return answer
	}
	if needsCount {
		answer := ask("How many slots do you want to move (from 1 to 16384)?")
		if o.Count, _ = strconv.Atoi(answer); err == nil && (o.Count < 1 || o.Count > slot.Count) {
			err = fmt.Errorf("%.40q is not a number from 1 to %d", answer, slot.Count)
		}
	}
	if o.To == "" {
		o.To = ask("Which node receives them?")
	}
	for needsSources && err == nil && len(o.From) < slot.Count {
		answer := ask(fmt.Sprintf("Source node #%d (all for every primary, done to finish):", len(o.From)+1))
		if answer == "done" && len(o.From) == 0 {
			err = errors.New("no source was given")
		}
		if needsSources = answer != "all" && answer != "done" && answer != ""; needsSources {
			o.From = append(o.From, strings.Split(answer, ",")...)
		}
	}
	if err != nil {
		return failure.Usage.Errorf("%w", err).Next("give --to, --slots and --from")
	}
	return nil
}
