// Command ctl creates, checks, repairs and rebalances Redis and Valkey clusters.
package main

import (
	"os"

	"github.com/ctl/ctl/cmd"
)

func main() { os.Exit(cmd.Run(os.Args[1:], cmd.ProcessEnv())) }
