// Command gendocs writes the command reference, the man pages and the shell completions.
//
//	gendocs reference FILE
//	gendocs extras DIR
package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/ctl/ctl/cmd"
)

func main() {
	var err error
	switch {
	case len(os.Args) == 3 && os.Args[1] == "reference":
		err = os.WriteFile(os.Args[2], []byte(reference(cmd.Tree())), 0o644)
	case len(os.Args) == 3 && os.Args[1] == "extras":
		err = extras(cmd.Tree(), os.Args[2])
	default:
		err = errors.New("usage: gendocs reference FILE, or gendocs extras DIR")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Command reference\n\n`make docs` generates this page from the commands themselves.\n")
	for _, c := range commands(root) {
		fmt.Fprintf(&page, "\n## %s\n\n```text\n%s\n\n%s\n\n%s\n\n%s```\n",
			c.CommandPath(), c.UseLine(), cmp.Or(c.Long, c.Short+"."), c.Example, c.LocalFlags().FlagUsagesWrapped(100))
	}
	return page.String()
}

// commands is c and all that are below it.
func commands(c *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{c}
	for _, sub := range c.Commands() {
		all = append(all, commands(sub)...)
	}
	return all
}

func extras(root *cobra.Command, dir string) error {
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	return errors.Join(
		os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "ctl", Manual: "ctl manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "ctl.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_ctl")),
		root.GenFishCompletionFile(filepath.Join(completions, "ctl.fish"), true),
	)
}
