// Command ctl creates, checks, repairs and rebalances Redis and Valkey clusters.
package main

import (
	"os"
	"runtime/debug"

	"github.com/ctl/ctl/cmd"
)

func main() {
	// A move allocates fast and keeps little, so by default most collections would be wasted.
	debug.SetGCPercent(300)
	os.Exit(cmd.Run(os.Args[1:], cmd.ProcessEnv()))
}
