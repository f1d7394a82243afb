package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ctl/ctl/internal/dev/testbed"
)

func TestFirstSignalFinishesOpenSlots(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, engine string) {
		x := newTrio(t, testbed.Shape{})
		data := x.Fill(slotsOfA, 20)
		var rest string
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			before := x.b.Slots().Len()
			p := newProcess(t, "reshard", x.Addr(), "--from", x.a.ID(), "--to", x.b.ID(), "--slots", strconv.Itoa(350-before),
				"--engine", engine, "--limit-keys", "100", "--yes").start()
			testbed.Until(t, "slots move", func() bool { return x.b.Slots().Len() > before })
			p.signal(signal)
			_, rest, _ = strings.Cut(p.wait().exits(128+int(signal), "open: none").stderr, "to do the rest:")
			x.Settle()
			x.RequireIntact(data...)
		}
		shell(t, t.TempDir(), strings.Replace(rest, "--limit-keys 100", "", 1)).exits(0)
		equal(t, "slots after the suggested command", x.b.Slots().Len(), 350)
		x.RequireIntact(data...)
	})
}

func TestSecondSignalExitsAtOnceAndARerunFinishes(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	d := x.Load(testbed.Strings{Prefix: testbed.Tag(7), Count: 3000, Size: 10})
	p := newProcess(t, x.reshard(x.b, "7", "--limit-keys", "20")...).start()
	testbed.Until(t, "keys move", func() bool { return x.b.Do("DBSIZE") != "0" })
	p.signal(syscall.SIGINT)
	p.signal(syscall.SIGTERM)
	if o := p.wait(); o.code < 130 || !strings.Contains(o.stderr, "these slots open: 7") {
		t.Fatal(o)
	}
	equal(t, "readable keys", len(x.Readable(d)), d.Count)
	ctl(t, x.reshard(x.b, "7")...).exits(0, "half-moved")
	x.RequireIntact(d)
}

func TestRebalanceResumesAfterAKill(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA, 5)
	args := []string{"rebalance", x.Addr(), "--weight", x.a.ID() + "=100," + x.b.ID() + "=300," + x.c.ID() + "=15984", "--engine", "classic", "--yes"}
	killedAt(40, loseReply, request.moves).run(t, args...)
	ctl(t, "check", x.Addr()).exits(1, "open-slot")
	ctl(t, args...).exits(0)
	equal(t, "the slots of b", x.b.Slots().String(), "100-399")
	x.RequireIntact(data...)
}

func TestClosedOutputDoesNoHarm(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA.Head(50), 5)
	reader, writer, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	p := newProcess(t, x.reshard(x.b, "0-49")...)
	p.Stdout, p.Stderr = writer, writer
	p.start().wait().exits(0)
	equal(t, "the slots of a", x.a.Slots().String(), "50-199")
	x.RequireIntact(data...)
}
