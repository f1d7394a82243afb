package text

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Secret is a password, and the text that stands just before it where it was typed. Looking for
// the two together finds a password that a message has cut short, and keeps a short one from
// matching an id or an address. Without a Lead, only the whole password counts.
type Secret struct{ Lead, Password string }

// Secrets hides passwords in text. The zero value hides none.
type Secrets struct{ forms []Secret }

// separators are where parsers split a word, so that a message may hold only one of its pieces.
const separators = ",=/[] \t\r\n"

var slashes = regexp.MustCompile(`//+`)

// spellings are what messages make of a word.
var spellings = []func(string) string{
	func(s string) string { return s },
	func(s string) string { quoted := strconv.Quote(s); return quoted[1 : len(quoted)-1] },
	func(s string) string { return strings.ReplaceAll(s, "'", `'\''`) },
	func(s string) string { return slashes.ReplaceAllString(s, "/") },
	strings.NewReplacer("\r", " ", "\n", " ").Replace, // as servers repeat it
	strings.ToUpper,
}

// With adds secrets to a copy of s.
func (s Secrets) With(secrets ...Secret) Secrets {
	forms := slices.Clone(s.forms)
	for _, secret := range secrets {
		var passwords []Secret
		for _, spell := range spellings {
			spelled := Secret{spell(secret.Lead), spell(secret.Password)}
			for _, form := range []Secret{spelled, {Escape(spelled.Lead), Escape(spelled.Password)}} {
				if form.Password != "" && !slices.Contains(passwords, form) {
					passwords = append(passwords, form)
				}
			}
		}
		for _, form := range passwords {
			forms = append(forms, form)
			for i := range len(form.Password) - 1 {
				if strings.IndexByte(separators, form.Password[i]) >= 0 || strings.HasSuffix(form.Password[:i+1], `\n`) {
					forms = append(forms, Secret{`"`, form.Password[i+1:]})
				}
			}
		}
	}
	return Secrets{forms}
}

// Empty reports whether there is nothing to hide.
func (s Secrets) Empty() bool { return len(s.forms) == 0 }

// Hide puts *** in the place of each password, or piece of one.
func (s Secrets) Hide(message string) string {
	var spans [][2]int
	for _, form := range s.forms {
		spans = append(spans, form.spansIn(message)...)
	}
	if len(spans) == 0 {
		return message
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	var b strings.Builder
	end := -1
	for _, span := range spans {
		if span[0] > end {
			b.WriteString(message[max(end, 0):span[0]] + "***")
		}
		end = max(end, span[1])
	}
	return b.String() + message[end:]
}

func (s Secret) spansIn(message string) (spans [][2]int) {
	sought := s.Lead + s.Password[:1]
	if s.Lead == "" {
		sought = s.Password
	}
	for from := 0; ; {
		i := strings.Index(message[from:], sought)
		if i < 0 {
			return spans
		}
		start := from + i + len(s.Lead)
		n := s.lengthAt(message[start:])
		if n > 0 {
			spans = append(spans, [2]int{start, start + n})
		}
		from += i + max(n, 1)
	}
}

// lengthAt is how much of the password starts the text, or 0 if the likeness may be chance.
func (s Secret) lengthAt(rest string) int {
	n := 0
	for n < len(rest) && n < len(s.Password) && rest[n] == s.Password[n] {
		n++
	}
	const beyondChance = 12
	after, unseen := rest[n:], s.Password[n:]
	wordEnds := after == "" || !wordByte.MatchString(after[:1])
	switch {
	case n >= beyondChance, s.Lead == "", unseen == "" && strings.HasSuffix(s.Password, "@"):
	case strings.HasPrefix(after, `"`), strings.HasPrefix(after, "'"): // cut short in quotes
	case wordEnds && (unseen == "" || strings.ContainsAny(unseen[:1], separators)): // whole, or up to a split
	default:
		return 0
	}
	return n
}

var wordByte = regexp.MustCompile(`[\w-]`)
