package text_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/ctl/ctl/internal/model/text"
)

func TestEscape(t *testing.T) {
	for input, want := range map[string]string{
		`plain "é" \`: `plain "é" \`, "a\x1b[2Jb": `a\x1b[2Jb`, "a\r\nb": `a\r\nb`, "\xff": `\xff`, "a\u202eb": `a\u202eb`,
	} {
		if got := text.Escape(input); got != want {
			t.Errorf("%q: got %s, want %s", input, got, want)
		}
	}
}

func TestShellReadsBackTheSameWords(t *testing.T) {
	words := []string{"a=1,b", "", "two words", "it's", "$(exit 1)", "`x`", "[::1]:7", "*", "a;b\\", "~"}
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+text.Shell(words...)).Output()
	if want := strings.Join(words, "\n") + "\n"; err != nil || string(out) != want {
		t.Errorf("got %q and %v, want %q", out, err, want)
	}
}

func TestReadRefusesPastItsLimit(t *testing.T) {
	if _, err := text.Read(strings.NewReader("12345"), 4); err == nil {
		t.Error("five bytes passed a limit of four")
	}
}
