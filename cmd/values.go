package cmd

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctl/ctl/internal/model/slot"
)

// duration is a flag that takes a Go duration, or a bare number of some unit.
type duration struct {
	value *time.Duration
	unit  time.Duration
}

func durationFlag(flags *pflag.FlagSet, value *time.Duration, name string, byDefault, unit time.Duration, usage string) {
	*value = byDefault
	flags.Var(duration{value, unit}, name, usage)
}

func parseDuration(s string, unit time.Duration) (time.Duration, error) {
	if strings.Trim(s, "0123456789.") == "" {
		s += map[time.Duration]string{time.Second: "s", time.Millisecond: "ms"}[unit]
	}
	const longest = 30 * 24 * time.Hour
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 || d > longest {
		return 0, errors.New("it is not a duration such as 500ms or 2m")
	}
	return d, nil
}

func (d duration) Set(s string) (err error) {
	*d.value, err = parseDuration(s, d.unit)
	return err
}

func (d duration) String() string {
	if *d.value == 0 {
		return "0"
	}
	return d.value.String()
}

func (duration) Type() string { return "DURATION" }

// size is a flag that takes bytes, as in 50MB or 1.5GiB.
type size struct{ value *int64 }

func (s size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > math.MaxInt64/2 || strings.Contains(text, ",") || (n == 0 && text != "0") {
		return errors.New("it is not a size such as 50MB")
	}
	*s.value = int64(n)
	return nil
}

func (s size) String() string { return strconv.FormatInt(*s.value, 10) }

func (size) Type() string { return "SIZE" }

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	options []T
}

// choiceFlag defaults to the first option.
func choiceFlag[T ~string](command *cobra.Command, value *T, name, usage string, options ...T) {
	*value = options[0]
	c := choice[T]{value, options}
	command.Flags().Var(c, name, usage+": "+strings.Join(c.words(), ", "))
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.words(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (c choice[T]) words() (words []string) {
	for _, option := range c.options {
		words = append(words, string(option))
	}
	return words
}

func (c choice[T]) Set(s string) error {
	if !slices.Contains(c.options, T(s)) {
		return fmt.Errorf("it is not one of %s", strings.Join(c.words(), ", "))
	}
	*c.value = T(s)
	return nil
}

func (c choice[T]) String() string { return string(*c.value) }

func (choice[T]) Type() string { return "NAME" }

// count is a flag that takes a whole number within limits.
type count struct {
	value       *int
	least, most int
}

func countFlag(command *cobra.Command, value *int, name string, byDefault, least, most int, usage string) {
	*value = byDefault
	command.Flags().Var(count{value, least, most}, name, usage)
}

func (c count) Set(s string) error {
	n, err := strconv.Atoi(s)
	if err != nil || n < c.least || n > c.most {
		return fmt.Errorf("it is not a number from %d to %d", c.least, c.most)
	}
	*c.value = n
	return nil
}

func (c count) String() string { return strconv.Itoa(*c.value) }

func (count) Type() string { return "N" }

// percent is a flag that takes a number from 0 to 100, with or without a percent sign.
type percent struct{ value *float64 }

func (p percent) Set(s string) error {
	n, err := strconv.ParseFloat(strings.TrimSuffix(s, "%"), 64)
	if err != nil || math.IsNaN(n) || n < 0 || n > 100 {
		return errors.New("it is not a percentage from 0 to 100")
	}
	*p.value = n
	return nil
}

func (p percent) String() string { return strconv.FormatFloat(*p.value, 'g', -1, 64) }

func (percent) Type() string { return "PERCENT" }

// slotSet is a flag that takes slots, as in 0-99,200.
type slotSet struct{ value *slot.Set }

func (s slotSet) Set(text string) (err error) {
	*s.value, err = slot.ParseSet(text)
	return err
}

func (s slotSet) String() string { return s.value.String() }

func (slotSet) Type() string { return "SLOTS" }
