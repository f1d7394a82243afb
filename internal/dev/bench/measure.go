package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

type result struct {
	took, p99, slowest time.Duration
	cost               cost
}

// cost is what a tool's own process used.
type cost struct {
	cpu        time.Duration
	peakMemory int64
}

// measure runs a tool on the cluster as it was loaded, under a client's traffic, then checks the data.
func measure(t testbed.T, b *bed, tool tool) result {
	b.reset()
	client := startTraffic(t, b)
	start := time.Now()
	r := result{cost: tool.run(t, b.cluster)}
	r.took = time.Since(start)
	waits, err := client.stop()
	if err != nil {
		t.Fatalf("the client: %v", err)
	}
	if len(waits) > 0 {
		r.p99, r.slowest = waits[len(waits)*99/100], waits[len(waits)-1]
	}
	b.verify()
	return r
}

const longestRun = 20 * time.Minute

// runProcess reads the peak resident memory from /proc while the
// process lives, because the figure at its exit includes the memory of the parent that forked it.
func runProcess(t testbed.T, binary string, args ...string) cost {
	var peak int64
	ctx, cancel := context.WithTimeout(context.Background(), longestRun)
	defer cancel()
	var output bytes.Buffer
	command := exec.CommandContext(ctx, binary, args...)
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		t.Fatalf("%v", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case err := <-exited:
			if err != nil {
				t.Fatalf("%s: %v\n%s", binary, err, output.Bytes()[max(output.Len()-2000, 0):])
			}
			return cost{command.ProcessState.UserTime() + command.ProcessState.SystemTime(), peak}
		case <-ticker.C:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
			var kilobytes int64
			_, after, _ := strings.Cut(string(status), "VmHWM:")
			_, _ = fmt.Sscan(after, &kilobytes)
			peak = max(peak, kilobytes<<10)
		}
	}
}
