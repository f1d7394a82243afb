package cmd

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ctl/ctl/internal/model/text"
)

// passwordFlag matches the flags that take a password, other tools' names for them, and near misses.
var passwordFlag = regexp.MustCompile(`^--?(?:cluster-)?(?:from-|with-)?(?:(?:ask-?|require)?pass(?:word|wd)?|pwd|auth)|^-[apP]`)

// secretsIn finds what may be a password on a command line. It does not depend on parsing, as a
// password is repeated just when it is not where the parser expects it.
func secretsIn(root *cobra.Command, args []string) (secrets []text.Secret) {
	for i, arg := range args {
		secrets = append(secrets, text.URLPasswords(arg)...)
		flag := passwordFlag.FindString(arg)
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if flag == "" || (name != strings.TrimLeft(flag, "-") && isFlag(root, name)) {
			continue
		}
		password, attached := strings.CutPrefix(arg, flag)
		if attached = attached && password != ""; attached {
			secrets = append(secrets, text.Secret{Lead: flag, Password: password})
			password = strings.TrimPrefix(password, "=")
		} else if i+1 < len(args) {
			password = args[i+1]
		}
		secrets = append(secrets, text.Secret{Lead: `"`, Password: password})
		if attached || !strings.Contains(flag, "ask") { // --askpass is mostly followed by something else
			secrets = append(secrets, text.Unmistakable(password)...)
		}
	}
	return secrets
}

func isFlag(root *cobra.Command, name string) bool {
	return slices.ContainsFunc(withSubcommands(root), func(command *cobra.Command) bool { return command.Flag(canonical(name)) != nil })
}

// secretsInShell finds the passwords in a shell command: ctl's own, and any word after a flag that takes one.
func secretsInShell(command, own string) []text.Secret {
	secrets := text.Unmistakable(own)
	for word := range strings.FieldsSeq(command) {
		secrets = append(secrets, text.URLPasswords(word)...)
	}
	for _, match := range shellPassword.FindAllStringSubmatch(command, -1) {
		lead, password := match[1], match[2]
		secrets = append(append(secrets, text.Secret{Lead: lead, Password: password}), text.Unmistakable(password)...)
	}
	return secrets
}

// shellPassword leaves out a variable, which gives nothing away, and what looks like a further flag.
var shellPassword = regexp.MustCompile(`((?:\s-a\s+|--(?:pass|password|requirepass|masterauth|primaryauth)[\s=]+|CLI_AUTH=)['"]?)([^\s'"$;-][^\s'";]*)`)
