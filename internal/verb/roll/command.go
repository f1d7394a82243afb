package roll

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/ctl/ctl/internal/model/topology"
)

// Command is the operator's way to restart a node.
type Command struct {
	Text    string
	Timeout time.Duration
	Output  io.Writer
}

// run lets the command finish after a signal, since half a restart leaves the node down. Its error
// continues a sentence about the command.
func (c Command) run(ctx context.Context, n *topology.Node) error {
	// A daemon that inherits a pipe would hold ctl up, or be killed when ctl closes it.
	log, err := os.CreateTemp("", "ctl-roll-")
	if err != nil {
		return fmt.Errorf("has no file for its output: %w", err)
	}
	defer func() { _ = log.Close() }()
	_ = os.Remove(log.Name()) // it stays open

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.Timeout)
	defer cancel()
	sh := exec.CommandContext(ctx, "sh", "-c", c.Text)
	sh.Env = append(os.Environ(), "CTL_NODE_HOST="+n.Addr.Host, "CTL_NODE_PORT="+strconv.Itoa(n.Addr.Port), "CTL_NODE_ID="+string(n.ID))
	sh.Stdout, sh.Stderr, sh.WaitDelay = log, log, 5*time.Second
	detach(sh)
	ended := make(chan error, 1)
	go func() { ended <- sh.Run() }()

	const mostShown = 1 << 20
	output := io.NewSectionReader(log, 0, mostShown)
	for running := true; running; {
		select {
		case err = <-ended:
			running = false
		case <-time.After(lookInterval):
		}
		_, _ = io.Copy(c.Output, output) // the restart does not depend on it
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("was stopped after the %s of --exec-timeout", c.Timeout)
	case err != nil:
		return fmt.Errorf("failed: %w", err)
	}
	return nil
}
