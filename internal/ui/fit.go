package ui

import (
	"regexp"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/ctl/ctl/internal/model/text"
)

const (
	ellipsis = "..."
	// shortestName is the least that is left of an address in a table.
	shortestName = 15
)

var paintCodes = regexp.MustCompile("\x1b\\[[0-9]*m")

// widthOf is the columns that the widest line takes.
func widthOf(lines string) (widest int) {
	for line := range strings.SplitSeq(paintCodes.ReplaceAllString(lines, ""), "\n") {
		widest = max(widest, runewidth.StringWidth(line))
	}
	return widest
}

// linesOf is the lines that a terminal needs for the text, counting those that it wraps.
func (o output) linesOf(s string) (lines int) {
	for line := range strings.Lines(s) {
		if lines++; o.width > 0 {
			lines += max(widthOf(line)-1, 0) / o.width
		}
	}
	return lines
}

// clip cuts the end off a line that has no colour yet. A width of 0 is no limit.
func clip(line string, width int) string {
	switch {
	case width == 0:
		return line
	case width <= len(ellipsis):
		return runewidth.Truncate(line, width, "")
	}
	return runewidth.Truncate(line, width, ellipsis)
}

func clipMiddle(s string, width int) string {
	excess := runewidth.StringWidth(s) - width
	if excess <= 0 {
		return s
	}
	const gap = ".."
	head := (width - len(gap)) / 2
	return runewidth.Truncate(s, head, "") + gap + runewidth.TruncateLeft(s, head+len(gap)+excess, "")
}

// layOutWithin is layOut for the result, with as much of the message as fits in so many lines.
func (u *UI) layOutWithin(lines int, c color, label, message string) string {
	const step = 8
	message = text.Escape(u.Scrub(message))
	for keep := lines * u.out.width; ; keep -= step {
		if laidOut := u.layOut(&u.out, c, label, clip(message, keep)); keep <= step || u.out.linesOf(laidOut) <= lines {
			return laidOut
		}
	}
}
