package topology

import (
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
)

// Fingerprint tells whether two secrets are equal. It is keyed at random for each process, so it
// says nothing else about them. It is "" for no secret.
type Fingerprint string

var fingerprintKey = maphash.MakeSeed()

// FingerprintOf lets a secret be compared without being kept.
func FingerprintOf(secret string) Fingerprint {
	if secret == "" {
		return ""
	}
	return Fingerprint(strconv.FormatUint(maphash.String(fingerprintKey, secret), 36))
}

// User is an ACL user. Both fields are "" where only its name could be read.
type User struct {
	Login Fingerprint // whether it is on, and its passwords
	Rules Fingerprint // its permissions, whose wording depends on the server's release
}

// ParseUser reads a line of ACL LIST.
func ParseUser(line string) (name string, user User) {
	words := strings.Fields(line)
	if len(words) < 2 {
		return "", User{}
	}
	var login, rules []string
	for _, word := range slices.Sorted(slices.Values(words[2:])) {
		switch {
		case word == "on", word == "off", word == "nopass", word[0] == '#':
			login = append(login, word)
		case !strings.HasSuffix(word, "sanitize-payload"): // it depends on how the user was made
			rules = append(rules, word)
		}
	}
	return words[1], User{FingerprintOf(strings.Join(login, " ")), FingerprintOf(strings.Join(rules, " "))}
}
