package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

type result struct {
	took, p99, slowest time.Duration
	peakMemory         int64
}

// measure runs a tool on a fresh cluster while one client increments counters, then reads everything back.
func measure(t testbed.T, c benchCase, tool tool) result {
	cluster := testbed.Form(t, c.shape)
	cluster.Load(c.data)
	const counters = 10_000
	client, counts := cluster.Client(0, time.Minute), make([]int64, counters)
	increment := func(i int) error {
		counts[i]++
		value, err := client.Do("INCR", "counter:"+strconv.Itoa(i))
		if err == nil && value != counts[i] {
			err = fmt.Errorf("counter %d is %v after %d increments", i, value, counts[i])
		}
		return err
	}
	incrementAll := func() {
		for i := range counters {
			if err := increment(i); err != nil {
				t.Fatalf("%v", err)
			}
		}
	}
	incrementAll()

	ctx, stop := context.WithTimeout(context.Background(), longestRun)
	defer stop()
	var latencies []time.Duration
	failed := make(chan error, 1)
	go func() {
		var err error
		for ctx.Err() == nil && err == nil {
			start := time.Now()
			err = increment(rand.IntN(counters))
			latencies = append(latencies, time.Since(start))
		}
		failed <- err
	}()
	start := time.Now()
	r := result{peakMemory: tool.run(t, cluster)}
	r.took = time.Since(start)
	stop()
	if err := <-failed; err != nil {
		t.Fatalf("the client: %v", err)
	}
	slices.Sort(latencies)
	r.p99, r.slowest = latencies[len(latencies)*99/100], latencies[len(latencies)-1]

	cluster.Settle()
	cluster.RequireIntact(c.data)
	incrementAll()
	return r
}

const longestRun = 20 * time.Minute

// runProcess returns the process's peak resident memory. It reads that from /proc while the
// process lives, because the figure at its exit includes the memory of the parent that forked it.
func runProcess(t testbed.T, binary string, args ...string) (peak int64) {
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
			return peak
		case <-ticker.C:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
			var kilobytes int64
			_, after, _ := strings.Cut(string(status), "VmHWM:")
			_, _ = fmt.Sscan(after, &kilobytes)
			peak = max(peak, kilobytes<<10)
		}
	}
}
