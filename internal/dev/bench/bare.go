package main

import (
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/slot"
	"golang.org/x/sync/errgroup"
)

// bareVerb makes this program the bare mover, so that it is measured as a process like its peers.
const bareVerb = "bare-mover"

// bareEnd is a node, and for a source the slots that it gives.
type bareEnd struct {
	Addr, ID string
	Slots    slot.Set
}

// bareMover is the floor for the classic engine: three primaries to four with no guard at all.
func bareMover(t testbed.T, c *testbed.Cluster) cost {
	ends := []bareEnd{{Addr: c.Servers[3].Addr(), ID: c.Servers[3].ID()}}
	for _, s := range c.Servers[:3] {
		owned := s.Slots()
		ends = append(ends, bareEnd{s.Addr(), s.ID(), owned.Head(owned.Len() - slot.Count/4)})
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatalf("%v", err)
	}
	args := []string{bareVerb}
	for _, end := range ends {
		args = append(args, end.Addr, end.ID, end.Slots.String())
	}
	return runProcess(t, self, args...)
}

// moveBare takes an address, an id and slots for the target, and then for each source.
func moveBare(args []string) error {
	if len(args) < 6 || len(args)%3 != 0 {
		return errors.New(bareVerb + " is for the benchmark's own use")
	}
	var group errgroup.Group
	for source := range slices.Chunk(args[3:], 3) {
		group.Go(func() error {
			slots, err := slot.ParseSet(source[2])
			if err != nil {
				return err
			}
			return moveFrom(bareEnd{source[0], source[1], slots}, bareEnd{Addr: args[0], ID: args[1]})
		})
	}
	return group.Wait()
}

func moveFrom(source, target bareEnd) error {
	const windowSlots = 48
	from, err := dial(source.Addr)
	if err != nil {
		return err
	}
	defer from.close()
	to, err := dial(target.Addr)
	if err != nil {
		return err
	}
	defer to.close()
	for window := range slices.Chunk(source.Slots.List(), windowSlots) {
		for _, step := range []func() error{
			func() error { return mark(to, window, "IMPORTING", source.ID) },
			func() error { return mark(from, window, "MIGRATING", target.ID) },
			func() error { return drain(from, window, target.Addr) },
			func() error { return mark(to, window, "NODE", target.ID) },
			func() error { return mark(from, window, "NODE", target.ID) },
		} {
			if err := step(); err != nil {
				return err
			}
		}
	}
	return nil
}

func mark(w *wire, window []slot.Slot, state, id string) error {
	for _, s := range window {
		w.send("CLUSTER", "SETSLOT", strconv.Itoa(int(s)), state, id)
	}
	return w.acknowledge(len(window))
}

func drain(from *wire, open []slot.Slot, target string) error {
	const listed = 1000
	host, port, err := net.SplitHostPort(target)
	for len(open) > 0 && err == nil {
		for _, s := range open {
			from.send("CLUSTER", "GETKEYSINSLOT", strconv.Itoa(int(s)), strconv.Itoa(listed))
		}
		var listings []listing
		var unfinished []slot.Slot
		for _, s := range open {
			l := from.listing()
			if l.count > 0 {
				listings = append(listings, l)
			}
			if l.count == listed {
				unfinished = append(unfinished, s)
			}
		}
		for _, l := range listings {
			from.sendWith(l, "MIGRATE", host, port, "", "0", "60000", "KEYS")
		}
		open, err = unfinished, from.acknowledge(len(listings))
	}
	return err
}

// bareCommands is the floor for the atomic engine: the same moves with no checks at all.
func bareCommands(t testbed.T, c *testbed.Cluster) cost {
	const share = slot.Count / 4
	target := c.Servers[3]
	await := func(slots int) {
		for start := time.Now(); target.Slots().Len() < slots; time.Sleep(time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatalf("the migration did not end")
			}
		}
	}
	moved := 0
	for _, source := range c.Servers[:3] {
		r := source.Slots().Ranges()[0]
		if moved += r.Len() - share; target.Build.IsValkey {
			source.Do("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", int(r.First)+share, int(r.Last), "NODE", target.ID())
		} else {
			target.Do("CLUSTER", "MIGRATION", "IMPORT", int(r.First)+share, int(r.Last))
			await(moved) // a Redis target takes one job at a time
		}
	}
	await(moved)
	return cost{}
}
