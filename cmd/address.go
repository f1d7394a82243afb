package cmd

import (
	"strings"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
)

// address takes ADDR off the front of args, which must leave exactly rest of them.
func (a *app) address(args []string, rest int) (addr string, remaining []string, err error) {
	switch extra := len(args) - rest; {
	case a.topology != "" && extra == 0:
		return "", args, nil
	case a.topology != "":
		return "", nil, usagef("--topology takes the place of the address").Next("give one or the other")
	case extra == 1:
		return args[0], args[1:], nil
	case extra == 2 && rest == 0 && strings.Trim(args[1], "0123456789") == "":
		return args[0] + ":" + args[1], nil, nil
	case extra == 0 && a.env.Getenv("CTL_ADDR") != "":
		return a.env.Getenv("CTL_ADDR"), args, nil
	case extra == 0 && rest == 0:
		return "", nil, usagef("the cluster's address is missing").Next("give any member as host:port, or set CTL_ADDR")
	}
	return "", nil, usagef("%s takes %s, but got %s", a.command.Name(), strings.TrimPrefix(a.command.Use, a.command.Name()+" "), text.Count(len(args), "argument")).
		Next("%s --help", a.command.CommandPath())
}

func parseSeeds(addr string) ([]topology.Seed, error) {
	seeds, err := topology.ParseSeeds(addr)
	if err != nil {
		return nil, usagef("%w", err).Next("write it as host:port, [v6]:port or redis://host:port")
	}
	return seeds, nil
}
