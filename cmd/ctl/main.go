// Command ctl creates, checks, repairs and rebalances Redis and Valkey clusters.
package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/ctl/ctl/cmd"
)

func main() {
	// A reader that goes away must not kill ctl with slots open.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	os.Exit(cmd.Run(os.Args[1:], cmd.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Signals: signals}))
}
