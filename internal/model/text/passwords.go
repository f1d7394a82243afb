package text

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	nextURL = regexp.MustCompile(`[, ]\w+://`)
	// bareLogin is [user:]password@host:port, which host:port@bus is not.
	bareLogin     = regexp.MustCompile(`(?s)^(?:--[\w-]+=)?([\w.-]*:)?(.+)@(?:[\w.-]*[a-zA-Z.][\w.-]*|\[[\w:.%]+\]):\d+`)
	queryPassword = regexp.MustCompile(`(?is)([?&](?:pass\w*|auth)=)(.+)`)
	// ordinary could as well be a word, a number, an id or an address in ctl's own output.
	ordinary = regexp.MustCompile(`(?s)^(.{0,7}|[a-z_-]{0,18}|[0-9a-f.:,-]*)$`)
)

// URLPasswords finds the passwords in a word. It takes no URL parser's view, because a malformed
// URL is the kind that ends up in a message.
func URLPasswords(word string) (secrets []Secret) {
	if match := queryPassword.FindStringSubmatch(word); match != nil {
		secrets = append(secrets, Secret{match[1], match[2]})
	}
	if match := bareLogin.FindStringSubmatch(word); match != nil && !strings.Contains(word, "://") {
		return append(secrets, Secret{match[1], match[2] + "@"}, Secret{`"`, match[1] + match[2]})
	}
	for {
		_, rest, isURL := strings.Cut(word, "://")
		at := strings.LastIndexByte(rest, '@')
		if !isURL || at < 0 {
			return secrets
		}
		if next := nextURL.FindStringIndex(rest); next != nil && strings.Contains(rest[:next[0]], "@") {
			at = strings.LastIndexByte(rest[:next[0]], '@')
		}
		// The user goes too: without a colon it is the password, and a password may hold a colon.
		login := rest[:at]
		password := login[strings.IndexByte(login, ':')+1:]
		secrets = append(append(secrets, Secret{"://", login}), Unmistakable(password)...)
		if decoded, err := url.PathUnescape(password); err == nil && decoded != password {
			secrets = append(secrets, Unmistakable(decoded)...)
		}
		word = rest[at:]
	}
}

// Unmistakable hides a password wherever it stands, unless it looks like ordinary output.
func Unmistakable(password string) []Secret {
	if ordinary.MatchString(password) {
		return nil
	}
	return []Secret{{Password: password}}
}
