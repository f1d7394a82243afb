package ui

import (
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	// These switch to and from the alternate screen, with the cursor hidden and long lines cut.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	toTopLeft   = "\x1b[H"
	eraseLine   = "\x1b[2K"
	eraseBelow  = "\x1b[J"
)

// picture lays out lines for a terminal of some size. hint says how to quit.
type picture func(o output, hint string) []string

// screen takes over the terminal of standard output, and keeps a picture on it at whatever size it has.
type screen struct {
	fd      int
	hint    string
	restore func()
	closed  chan struct{}

	mu      sync.Mutex
	out     output
	picture picture // nil before the first, and once closed
	drawn   bool
}

// openScreen calls quit when the operator presses q or Ctrl-C.
func (u *UI) openScreen(quit func()) *screen {
	s := &screen{out: u.stdout, hint: "  (Ctrl-C quits)", restore: func() {}, closed: make(chan struct{})}
	s.fd, _ = terminal(u.streams.Out)
	if keyboard, isTerminal := terminal(u.streams.In); isTerminal {
		if state, err := term.MakeRaw(keyboard); err == nil {
			s.hint, s.restore = "  (q quits)", func() { _ = term.Restore(keyboard, state) } // it fails only if the terminal is gone
			go u.awaitQuitKey(quit)
		}
	}
	s.out.send(essential, enterScreen)
	go s.followSize()
	return s
}

func (u *UI) awaitQuitKey(quit func()) {
	const quitKeys = "qQ\x03\x04\x1c" // with Ctrl-C, Ctrl-D and Ctrl-\, which a raw terminal passes on
	defer quit()
	for {
		if key, err := u.answers.ReadByte(); err != nil || strings.IndexByte(quitKeys, key) >= 0 {
			return
		}
	}
}

func (s *screen) followSize() {
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.closed:
			return
		case <-ticker.C:
			s.mu.Lock()
			s.draw()
			s.mu.Unlock()
		}
	}
}

func (s *screen) show(p picture) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.picture, s.drawn = p, false
	s.draw()
}

// draw does nothing if the terminal is up to date. A picture that a busy terminal drops is tried again.
func (s *screen) draw() {
	width, height := sizeOf(s.fd)
	if s.picture == nil || (s.drawn && width == s.out.width && height == s.out.height) {
		return
	}
	s.out.width, s.out.height = width, height
	lines := s.picture(s.out, s.hint)
	drawing := toTopLeft + eraseLine + strings.Join(lines, "\r\n"+eraseLine)
	if len(lines) < height {
		drawing += "\r\n" + eraseBelow
	}
	s.drawn = s.out.send(progress, drawing)
}

// close returns the output with the size that it had last.
func (s *screen) close() output {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.closed)
	s.picture = nil
	s.restore()
	s.out.send(essential, leaveScreen)
	return s.out
}
