package cmd

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

var flagName = regexp.MustCompile(`--[a-z][a-z-]*[a-z]`)

func TestEveryFlagInAMessageIsInTheHelp(t *testing.T) {
	listed := map[string]bool{"--help": true, "--version": true, "--dry-run": true}
	for _, command := range withSubcommands(Tree()) {
		for _, section := range append([]Section{OwnFlags}, SharedSections...) {
			for name := range strings.FieldsSeq(flagNames(section.Of(command))) {
				listed[name] = true
			}
		}
	}
	named, module := 0, os.DirFS("..")
	err := fs.WalkDir(module, ".", func(path string, _ fs.DirEntry, err error) error {
		if path == "internal/dev" {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(module, path)
		for _, name := range flagName.FindAllString(strings.ReplaceAll(stringLiterals(source), "redis-cli --pipe", ""), -1) {
			if named++; !listed[name] && !strings.HasPrefix(name, "--cluster") { // those are for redis-cli's spelling
				t.Errorf("%s names %s, which no command's help lists", path, name)
			}
		}
		return err
	})
	if err != nil || named == 0 {
		t.Fatalf("found %d flags in the source: %v", named, err)
	}
}

func stringLiterals(source []byte) string {
	var s scanner.Scanner
	var literals []string
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
		if kind == token.STRING {
			literals = append(literals, literal)
		}
	}
	return strings.Join(literals, "\n")
}

func TestEveryCommandIsInAGroup(t *testing.T) {
	for _, command := range Tree().Commands() {
		if command.GroupID == "" && command.Runnable() && command.Name() != "version" {
			t.Errorf("%s is not in commandGroups", command.Name())
		}
	}
}
