package cmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/server/node"
)

// connectionWords is what a suggested command needs to reach this cluster, without the password.
func (a *app) connectionWords(addrs []topology.Addr, o node.Options) string {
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
	if c.passFile == "" && o.Password != a.passwordFromEnv() {
		words = append(words, "--askpass")
	}
	return text.Shell(words...)
}

// givenFlags repeats the command's own flags as they were given, except the named ones.
func (a *app) givenFlags(except ...string) []string {
	var words []string
	a.command.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Changed || slices.Contains(except, f.Name) {
			return
		}
		switch list, isList := f.Value.(pflag.SliceValue); {
		case isList:
			for _, value := range list.GetSlice() {
				words = append(words, "--"+f.Name, value)
			}
		case f.NoOptDefVal == "":
			words = append(words, "--"+f.Name, f.Value.String())
		case f.Value.String() == f.NoOptDefVal:
			words = append(words, "--"+f.Name)
		}
	})
	return words
}

// suggest is a command line for this cluster.
func suggest(verb string, words ...string) string {
	return strings.TrimSpace(fmt.Sprintf("ctl %s %s %s", verb, "ADDR", text.Shell(words...)))
}
