package testbed

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/ctl/ctl/internal/model/slot"
)

// Workload is where and how fast an Application writes.
type Workload struct {
	Seed    uint64   // also part of each key's name
	Slots   slot.Set // all, if empty
	Timeout time.Duration
	Rate    int // writes a second, in all; 500 by default
	// Cache lets any key be evicted, and start afresh. A value that is there must still be the latest.
	Cache bool
}

// Application is a client that behaves like production, and remembers what it was told.
// It writes strings, expiring keys, counters, hashes, queues and streams, and has a subscriber.
type Application struct {
	// Acknowledged and Failed count the writes since the start. Read them after Stop.
	Acknowledged int
	Failed       int

	t          T
	load       Workload
	router     *router
	subscriber *subscriber
	workers    []*worker
	keys       []*key
	stop       func()
	running    sync.WaitGroup

	mu        sync.Mutex // for the counts above, and what follows
	history   []write
	forgotten []period
}

// worker sends one command at a time, to keys that no other worker has.
type worker struct {
	keys   []*key
	random *rand.Rand
	serial int           // makes each value differ from all earlier ones
	turn   chan struct{} // full during a command, or a pause
}

// Write starts an application, which runs until Stop.
func (c *Cluster) Write(load Workload) *Application {
	c.t.Helper()
	const workers, defaultRate, longest = 8, 500, 10 * time.Minute
	load.Rate = cmp.Or(load.Rate, defaultRate)
	load.Timeout = cmp.Or(load.Timeout, time.Minute)
	a := &Application{t: c.t, load: load, router: c.admitApplication(load.Timeout), keys: newKeys(load)}
	for i := range uint64(workers) {
		random := rand.New(rand.NewPCG(load.Seed, i))
		a.workers = append(a.workers, &worker{random: random, turn: make(chan struct{}, 1)})
	}
	for _, k := range a.keys {
		if w := a.workers[k.number%workers]; k.next != nil {
			w.keys = append(w.keys, k)
		}
	}
	a.createKeys()
	a.subscriber = subscribe(a.router, a.keys[0].name, a.keys[len(a.keys)/2].name)

	ctx, stop := context.WithTimeout(context.Background(), longest)
	a.stop = stop
	for _, w := range a.workers {
		a.running.Go(func() { a.work(ctx, w) })
	}
	c.t.Cleanup(a.close)
	return a
}

// createKeys gives the keys some history, so that even the shortest test has something to lose.
func (a *Application) createKeys() {
	a.t.Helper()
	const rounds = 4 // a stream then has a pending entry
	a.deleteKeys()   // an earlier application may have had the same seed
	for range rounds {
		var commands []command
		for _, w := range a.workers {
			for _, k := range w.keys {
				if k.isSettled() {
					commands = append(commands, w.commandFor(k))
				}
			}
		}
		a.run(commands...)
	}
	a.Acknowledged, a.Failed = 0, 0
}

func (a *Application) deleteKeys() {
	a.t.Helper()
	a.askAboutEachKey(func(name string) []any { return []any{"DEL", name} })
}

func (w *worker) commandFor(k *key) command {
	w.serial++
	return k.next(k, w.random, w.serial)
}

func (a *Application) work(ctx context.Context, w *worker) {
	const longestBurst, writesPerMessage = 50 * time.Millisecond, 50
	interval := time.Second * time.Duration(len(a.workers)) / time.Duration(a.load.Rate)
	due := time.Now().Add(time.Duration(w.random.Int64N(int64(interval))))
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(due)):
		}
		select {
		case <-ctx.Done():
			return
		case w.turn <- struct{}{}:
		}
		if k := w.keys[w.random.IntN(len(w.keys))]; k.isSettled() {
			a.run(w.commandFor(k))
		}
		if w.random.IntN(writesPerMessage) == 0 {
			a.subscriber.publish("news")
		}
		<-w.turn
		due = due.Add(interval)
		if time.Since(due) > longestBurst {
			due = time.Now()
		}
	}
}

// run sends commands on different keys, and learns from how each ended.
func (a *Application) run(commands ...command) {
	requests := make([]*request, len(commands))
	for i, c := range commands {
		requests[i] = &request{key: c.keys[0].name, args: c.args}
	}
	a.router.send(requests...)

	a.mu.Lock()
	defer a.mu.Unlock()
	for i, c := range commands {
		r := requests[i]
		switch r.outcome {
		case answered:
			a.Acknowledged++
			c.learnFromReply(r, a.load.Cache)
		case unknown:
			a.Failed++
			c.allowEither(r, a.load.Cache)
		case refused:
			a.Failed++
			continue
		case postponed:
			continue
		}
		a.history = append(a.history, write{period{r.server, r.sent, r.ended}, c.keys})
	}
}

// Pause returns when no command is in flight, and holds the workers until resume is called.
func (a *Application) Pause() (resume func()) {
	for _, w := range a.workers {
		w.turn <- struct{}{}
	}
	return sync.OnceFunc(func() {
		for _, w := range a.workers {
			<-w.turn
		}
	})
}

// Stop ends the writing, without a verdict. The subscriber goes on listening.
func (a *Application) Stop() {
	a.stop()
	a.running.Wait()
}

// Remove stops the application, deletes its keys and closes its connections.
func (a *Application) Remove() {
	a.t.Helper()
	a.Stop()
	a.deleteKeys()
	a.close()
}

func (a *Application) close() {
	a.stop()
	a.subscriber.stop()
	a.router.close() // or a worker would wait out its timeout on a frozen server
	a.running.Wait()
}
