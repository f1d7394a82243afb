package cmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// withNames splits the arguments of a command that takes ADDR, if any, and then that many names.
func (a *app) withNames(count int, run func(where, names []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		at := len(args) - count
		if at < 0 || (count > 0 && (at > 1 || (at == 0 && a.defaultAddress() == ""))) {
			return a.wrongArguments()
		}
		return run(args[:at], args[at:])
	}
}

// withWords splits the arguments of a command that takes ADDR, if any, and then one word or more.
func (a *app) withWords(run func(where, words []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		at := 0
		if _, given := a.findAddress(args); given || a.defaultAddress() == "" {
			at = 1
		}
		if len(args) <= at {
			return a.wrongArguments()
		}
		return run(args[:at], args[at:])
	}
}

func (a *app) defaultAddress() string {
	return cmp.Or(strings.Join(a.context.file.Nodes, ","), a.env.Getenv("CTL_ADDR"))
}

// address reads ADDR from its arguments: none, one, or a host and a port.
func (a *app) address(where []string) (string, error) {
	switch {
	case len(where) == 1:
		return where[0], nil
	case len(where) == 2 && strings.Trim(where[1], "0123456789") == "":
		return where[0] + ":" + where[1], nil
	case len(where) > 0:
		return "", a.wrongArguments()
	case a.defaultAddress() == "":
		return "", usagef("the cluster's address is missing").Next("give any member as host:port, or set CTL_ADDR, or give --context")
	}
	return a.defaultAddress(), nil
}

func (a *app) wrongArguments() error {
	c := a.command
	return usagef("%s takes %s, but got %s", strings.Join(verbOf(c), " "), strings.TrimPrefix(c.Use, c.Name()+" "), text.Count(c.Flags().NArg(), "argument")).
		Next("%s --help", c.CommandPath())
}

func parseSeeds(addr string) ([]topology.Seed, error) {
	seeds, err := topology.ParseSeeds(addr)
	if err != nil {
		return nil, usagef("%w", err).Next("write it as host:port, [v6]:port or redis://host:port")
	}
	return seeds, nil
}
