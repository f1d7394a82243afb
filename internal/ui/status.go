package ui

import (
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/system/reword"
)

const (
	redrawEvery = 100 * time.Millisecond
	logEvery    = 3 * time.Second
	// A wait that is over within this is not worth showing.
	noticeableWait = 500 * time.Millisecond
)

// status is the line that shows what is going on: a bar on a terminal, a log line elsewhere.
type status struct {
	stop  chan struct{}
	drawn bool

	since, logged time.Time
	fraction      float64
	figures       string
	rate          rateWindow
	open          slot.Set

	waitingFor   string
	waitingSince time.Time
}

// Progress shows how far the work has come.
func (u *UI) Progress(p event.Progress) {
	u.mu.Lock()
	defer u.mu.Unlock()
	s := &u.status
	switch {
	case p.TotalSlots > 0:
	case p.TotalKeys > 0:
		s.advance(float64(p.Keys)/float64(p.TotalKeys), p.Keys, "keys", text.Count(p.Keys, "key"))
		return
	case p.TotalBytes > 0:
		s.advance(float64(p.Bytes)/float64(p.TotalBytes), p.Bytes>>20, "MiB", text.Bytes(p.Bytes))
		return
	}
	// Slots cost time even when empty, and keys are only an estimate.
	const keysPerSlot = 20
	done, total := min(p.Keys, p.TotalKeys)+int64(p.Slots)*keysPerSlot, p.TotalKeys+int64(p.TotalSlots)*keysPerSlot
	s.open = p.Open
	s.advance(float64(done)/float64(max(total, 1)), p.Keys, "keys", fmt.Sprintf("%d/%d slots, %s", p.Slots, p.TotalSlots, text.Count(p.Keys, "key")))
}

func (s *status) advance(fraction float64, count int64, unit, figures string) {
	now := time.Now()
	if s.since.IsZero() {
		s.since = now
	}
	if fraction != s.fraction {
		s.waitingFor = ""
	}
	s.fraction, s.figures = min(fraction, 1), figures
	s.rate.add(sample{now, s.fraction, count}, unit)
}

// Waiting shows what holds things up, until there is progress or other output.
func (u *UI) Waiting(reason error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.status.waitingFor == "" {
		u.status.waitingSince = time.Now()
	}
	u.status.waitingFor = reword.Error(reason)
}

// OpenSlots is the slots that the last progress had open.
func (u *UI) OpenSlots() slot.Set {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.status.open
}

// Idle removes the status until there is something new to show.
func (u *UI) Idle() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.endStatus()
}

func (u *UI) endStatus() {
	u.eraseStatus()
	u.status = status{stop: u.status.stop}
}

func (u *UI) eraseStatus() {
	if u.status.drawn {
		u.side.send(essential, "\r\x1b[K")
		u.status.drawn = false
	}
}

func (u *UI) keepStatus() {
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	u.mu.Lock()
	stop := u.status.stop
	u.mu.Unlock()
	for {
		select {
		case <-stop:
			return
		case now := <-ticker.C:
			u.mu.Lock()
			u.showStatus(now)
			u.mu.Unlock()
		}
	}
}

func (u *UI) showStatus(now time.Time) {
	s := &u.status
	var line string
	since := s.since
	switch {
	case u.quiet.Load():
		return
	case s.waitingFor != "" && now.Sub(s.waitingSince) > noticeableWait:
		line, since = "waiting: "+text.Escape(strings.ReplaceAll(u.Scrub(s.waitingFor), "\n", "; ")), s.waitingSince
	case s.figures != "" && u.side.width > 0:
		line = bar(s.fraction) + " " + s.figures + s.rate.describe(now)
	case s.figures != "":
		line = fmt.Sprintf("%.0f%%: %s%s", math.Floor(100*s.fraction), s.figures, s.rate.describe(now))
	default:
		return
	}
	if u.side.width > 0 {
		// A line that wrapped could not be erased.
		s.drawn = u.side.send(progress, fmt.Sprintf("\r%.*s\x1b[K", u.side.width-1, line)) || s.drawn
	} else if now.Sub(since) >= logEvery/2 && now.Sub(s.logged) >= logEvery {
		u.side.send(progress, line+"\n")
		s.logged = now
	}
}

// bar renders into a string, because the line's other parts and its erasing are done here.
func bar(fraction float64) string {
	const steps, width = 1000, 12
	b := progressbar.NewOptions(steps, progressbar.OptionSetWriter(io.Discard), progressbar.OptionSetWidth(width),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionSetRenderBlankState(true))
	_ = b.Set(min(int(fraction*steps), steps-1)) // within range, and short of the bar's own ending
	return strings.TrimSpace(b.String())
}
