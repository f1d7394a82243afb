package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
)

// Writer is a client that keeps writing, and knows what each key may hold afterwards.
type Writer struct {
	cluster *Cluster
	client  *Client
	stop    func()
	done    chan struct{}

	// possible is "" for absent. A key with more than one possibility is never written again,
	// because the command in doubt could still run after a later one.
	possible     map[string][]string
	Acknowledged int
	Failed       int
}

// Workload is what a Writer writes to.
type Workload struct {
	Seed  uint64
	Slots slot.Set // all, if empty
	// Appends adds list pushes, which build on what the key holds. A Redis source that fails over
	// forgets its marks, and starts such a key afresh until ctl has marked it again.
	Appends bool
	Timeout time.Duration
}

// Write starts a writer, which overwrites, creates and deletes keys until Verify.
func (c *Cluster) Write(load Workload) *Writer {
	c.t.Helper()
	const keysOfAKind, longest = 500, 10 * time.Minute
	ctx, stop := context.WithTimeout(context.Background(), longest)
	w := &Writer{cluster: c, client: c.Client(0, cmp.Or(load.Timeout, time.Minute)), stop: stop, done: make(chan struct{}), possible: map[string][]string{}}
	slots := load.Slots.List()
	if len(slots) == 0 {
		slots = slot.All().List()
	}
	key := func(kind string, i int) string {
		return fmt.Sprint(Tag(slots[i*7919%len(slots)]), kind, load.Seed, ":", i)
	}
	var first []string
	for i := range keysOfAKind {
		first = append(first, key("doomed", i), key("value", i))
	}
	written := w.client.doAll("SET", first, "old")
	for _, key := range first {
		if written[key] != nil {
			w.possible[key] = []string{"string old"}
		} else {
			w.apply(key, "string old", "SET", "old")
		}
	}
	w.Acknowledged = 0
	go func() {
		defer close(w.done)
		random, deleted := rand.New(rand.NewPCG(load.Seed, 0)), 0
		for n := 0; ctx.Err() == nil; n++ {
			value := strconv.Itoa(n)
			switch dice := random.IntN(10); {
			case dice == 0 && deleted < keysOfAKind:
				w.apply(key("doomed", deleted), "", "DEL")
				deleted++
			case dice == 1:
				w.apply(key("new", n), "string "+value, "SET", value)
			case dice <= 4 && load.Appends:
				list := key("list", random.IntN(keysOfAKind))
				after := "list [" + value + "]"
				if before := w.possible[list]; before != nil && before[0] != "" {
					after = strings.TrimSuffix(before[0], "]") + " " + value + "]"
				}
				w.apply(list, after, "RPUSH", value)
			default:
				w.apply(key("value", random.IntN(keysOfAKind)), "string "+value, "SET", value)
			}
			time.Sleep(2 * time.Millisecond)
		}
	}()
	c.t.Cleanup(w.Stop)
	return w
}

func (w *Writer) apply(key, after, command string, args ...any) {
	before := w.possible[key]
	if before == nil {
		before = []string{""}
	}
	if len(before) > 1 {
		return
	}
	switch reply, err := w.client.Do(command, key, args...); {
	case errors.Is(err, ErrNotRun):
		w.Failed++
	case err != nil, command == "DEL" && reply != int64(1): // a DEL that found nothing has deleted nothing
		w.possible[key] = append(before, after)
		w.Failed++
	default:
		w.possible[key] = []string{after}
		w.Acknowledged++
	}
}

// Stop ends the writing without a verdict, for faults that lose acknowledged writes by themselves.
func (w *Writer) Stop() {
	w.stop()
	<-w.done
}

// Verify stops the writer, and fails if an acknowledged write is lost or a deleted key is back.
func (w *Writer) Verify() {
	t := w.cluster.t
	t.Helper()
	w.Stop()
	reader := w.cluster.Client(0, time.Minute)
	var wrong []string
	values := reader.doAll("GET", slices.Collect(maps.Keys(w.possible)))
	for key, possible := range w.possible {
		var got string
		switch value, answered := values[key]; {
		case !answered: // a list, for one
			Eventually(t, func() (err error) {
				got, err = reader.Read(key)
				return err
			})
		case value != nil:
			got = fmt.Sprint("string ", value)
		}
		if !slices.Contains(possible, got) {
			wrong = append(wrong, fmt.Sprintf("%s (slot %d) holds %q instead of %q", key, slot.ForKey(key), got, possible))
		}
	}
	if len(wrong) > 0 {
		t.Fatalf("%d keys are not as the client was told: %s", len(wrong), text.List(wrong))
	}
}
