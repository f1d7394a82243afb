// Package text words numbers and lists, and keeps foreign text from acting on a terminal or a shell.
package text

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Escape replaces control characters and invalid bytes with their Go escapes.
func Escape(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && r != utf8.RuneError {
			b.WriteRune(r)
		} else {
			quoted := strconv.Quote(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}

// Key quotes a key name, cutting a very long one.
func Key(name string) string {
	const most = 200
	if len(name) > most {
		return strconv.Quote(name[:most]) + "..."
	}
	return strconv.Quote(name)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Shell joins words into a line that a POSIX shell reads back as those words.
func Shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = w
		if !plainWord.MatchString(w) {
			quoted[i] = "'" + strings.ReplaceAll(w, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Number writes n with thousands separators.
func Number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// Count is "1 slot" or "4,096 slots".
func Count[N int | int64](n N, noun string) string {
	return Number(n) + " " + english.PluralWord(int(n), noun, "")
}

// Bytes writes a size in binary units.
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// List joins the first few items and counts the rest.
func List[T any](items []T) string {
	const shown = 6
	var words []string
	for _, item := range items[:min(len(items), shown)] {
		words = append(words, fmt.Sprint(item))
	}
	if len(items) > shown {
		words = append(words, fmt.Sprintf("%d more", len(items)-shown))
	}
	return english.WordSeries(words, "and")
}
