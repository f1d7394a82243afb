package advice

import "slices"

// Flag is a flag as the operator gave it.
type Flag struct {
	Name  string
	Words []string // such as --weight a=1 --weight b=2
}

// Flags is what a suggested command repeats of the current one.
type Flags []Flag

// Except is the words of all flags but the named ones.
func (f Flags) Except(names ...string) (words []string) {
	for _, flag := range f {
		if !slices.Contains(names, flag.Name) {
			words = append(words, flag.Words...)
		}
	}
	return words
}
