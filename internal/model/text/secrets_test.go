package text_test

import (
	"testing"

	"github.com/ctl/ctl/internal/model/text"
)

func TestURLPasswordsAreHiddenAndLittleElse(t *testing.T) {
	for _, c := range []struct{ typed, message, want string }{
		{"redis://u:secret@h:1", `no node matches "redis://u:sec"`, `no node matches "redis://***"`},
		{"redis://:a@h:1,redis://:b@i:2", "redis://:a@h:1,redis://:b@i:2", "redis://***@h:1,redis://***@i:2"},
		{"redis://:ab,cd@h:1", `"cd@h:1" is unknown`, `"***@h:1" is unknown`},
		{"redis://h?password=x", "open redis://h?password=x: no", "open redis://h?password=***: no"},
		{"redis://:1@h", "aaaa1111 10.0.0.1:1", "aaaa1111 10.0.0.1:1"},
		{"redis://h@i", "write it as redis://host:port", "write it as redis://host:port"},
		{"10.0.0.1:6379@16379", `"10.0.0.1:6379@16379"`, `"10.0.0.1:6379@16379"`},
		{"10.0.0.1:6379@16379,10.0.0.2:6379", `"10.0.0.1:6379@16379"`, `"10.0.0.1:6379@16379"`},
		{"user:1:ann@example.com", "user:1:ann@example.com", "user:1:ann@example.com"},
	} {
		if got := (text.Secrets{}).With(text.URLPasswords(c.typed)...).Hide(c.message); got != c.want {
			t.Errorf("after %s: got %s, want %s", c.typed, got, c.want)
		}
	}
}
