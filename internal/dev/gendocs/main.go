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

const pageWidth = 100

func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Command reference\n\n`make docs` generates this page from the commands themselves.\n\n")
	fmt.Fprintf(&page, "```text\n%s\n```\n\n| Job | Commands |\n|---|---|\n", root.Long)
	var grouped []*cobra.Command
	for _, group := range append(root.Groups(), &cobra.Group{Title: "Other"}) {
		var links []string
		for _, c := range root.Commands() {
			if c.GroupID == group.ID && c.IsAvailableCommand() {
				links, grouped = append(links, link(c.Name(), c.CommandPath())), append(grouped, commands(c)...)
			}
		}
		fmt.Fprintf(&page, "| %s | %s |\n", group.Title, strings.Join(links, ", "))
	}

	shared := map[cmd.Section]string{}
	for _, c := range grouped {
		body := strings.Join([]string{c.UseLine(), cmp.Or(c.Long, c.Short+"."), c.Example, cmd.OwnFlags.Of(c).FlagUsagesWrapped(pageWidth)}, "\n\n")
		fmt.Fprintf(&page, "\n## %s\n\n```text\n%s\n```\n", c.CommandPath(), strings.TrimSpace(body))
		var links []string
		for _, section := range cmd.SharedSections {
			flags := section.Of(c)
			if !flags.HasFlags() {
				continue
			}
			if shared[section] = flags.FlagUsagesWrapped(pageWidth); !section.Of(root).HasFlags() {
				links = append(links, link(strings.ToLower(string(section)), string(section)))
			}
		}
		if len(links) > 0 {
			fmt.Fprintf(&page, "\nIt also takes the flags for %s.\n", strings.Join(links, ", "))
		}
	}

	page.WriteString("\n## Shared flags\n")
	for _, section := range cmd.SharedSections {
		fmt.Fprintf(&page, "\n### %s\n\n", section)
		if section.Of(root).HasFlags() {
			page.WriteString("Every command takes these.\n\n")
		}
		fmt.Fprintf(&page, "```text\n%s```\n", shared[section])
	}
	return page.String()
}

func link(label, heading string) string {
	return fmt.Sprintf("[%s](#%s)", label, strings.ReplaceAll(strings.ToLower(heading), " ", "-"))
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
