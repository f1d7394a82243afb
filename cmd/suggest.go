package cmd

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ctl/ctl/internal/model/advice"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
	"github.com/ctl/ctl/internal/ui"
)

// connectionWords is what a suggested command needs to reach this cluster, without the password.
func (a *app) connectionWords(addrs []topology.Addr, o node.Options) []string {
	const mostAddrs = 3
	var joined []string
	for _, addr := range addrs[:min(len(addrs), mostAddrs)] {
		joined = append(joined, addr.String())
	}
	words := []string{strings.Join(joined, ",")}
	c := a.connection
	if o.TLS != nil {
		words = append(words, "--tls")
	}
	if c.tls.Insecure {
		words = append(words, "--insecure")
	}
	for _, flag := range [][2]string{
		{"--cacert", c.tls.CACert}, {"--cacertdir", c.tls.CACertDir}, {"--cert", c.tls.Cert}, {"--key", c.tls.Key},
		{"--sni", c.tls.SNI}, {"--user", o.User}, {"--pass-file", c.passFile},
	} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	if o.Proxy != nil {
		words = append(words, "--proxy", o.Proxy.String())
	}
	for _, mapping := range c.mappings {
		words = append(words, "--map", mapping)
	}
	if f := a.command.Flag("connect-timeout"); f.Changed {
		words = append(words, "--"+f.Name, f.Value.String())
	}
	if a.cache {
		words = append(words, "--cache")
	}
	if c.passFile == "" && o.Password != a.passwordFromEnv() {
		words = append(words, "--askpass")
	}
	return words
}

// givenFlags is the command's own flags as they were given.
func (a *app) givenFlags() advice.Flags { return a.givenAmong(a.command.LocalNonPersistentFlags()) }

// contextWords takes the place of connectionWords: the context, and the connection flags that were given beside it.
func (a *app) contextWords() []string {
	words := append([]string{"--context", a.context.name}, a.givenAmong(a.command.InheritedFlags()).Except("context", "json", "output", "quiet", "pass", "proxy")...)
	if proxy, err := node.ParseProxy(a.connection.proxy); err == nil && a.isGiven("proxy") {
		words = append(words, "--proxy", proxy.String())
	}
	if a.isGiven("pass") && a.connection.pass != "" && !a.isGiven("pass-file") {
		words = append(words, "--askpass")
	}
	return words
}

func (a *app) givenAmong(flags *pflag.FlagSet) (given advice.Flags) {
	flags.VisitAll(func(f *pflag.Flag) {
		var words []string
		switch list, isList := f.Value.(pflag.SliceValue); {
		case !f.Changed:
			return
		case slices.Contains(a.context.flags, f.Name): // --context says it
		case isList:
			for _, value := range list.GetSlice() {
				words = append(words, "--"+f.Name, value)
			}
		case f.NoOptDefVal == "":
			words = []string{"--" + f.Name, f.Value.String()}
		case f.Value.String() == f.NoOptDefVal:
			words = []string{"--" + f.Name}
		case a.context.name != "": // turned off, perhaps against the file
			words = []string{"--" + f.Name + "=" + f.Value.String()}
		}
		given = append(given, advice.Flag{Name: f.Name, Words: words})
	})
	return given
}

// carriedFlags describe the cluster, or how gently to treat it, so they hold for any command that takes them.
var carriedFlags = []string{"zone", "limit-keys", "limit-bytes", "max-stall", "max-key-stall", "rescue-dir"}

func (a *app) suggester(connection []string) ui.Suggester {
	given, byContext := a.givenFlags(), a.contextWords()
	return func(c advice.Command) []string {
		words := slices.Clone(connection)
		if a.context.name != "" && c.At == "" { // other addresses cannot go with a context
			words = slices.Clone(byContext)
		}
		verb, _, _ := a.command.Root().Find(strings.Fields(c.Verb)) // an unknown verb gives the root, which has none of the flags
		for _, flag := range given {
			if slices.Contains(carriedFlags, flag.Name) && verb.Flags().Lookup(flag.Name) != nil && !slices.Contains(c.Args, "--"+flag.Name) {
				words = append(words, flag.Words...)
			}
		}
		return words
	}
}
