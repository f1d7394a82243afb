package cmd

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/ctl/ctl/internal/model/contextfile"
	"github.com/ctl/ctl/internal/model/event"
	"github.com/ctl/ctl/internal/model/topology"
)

// clusterContext is the context in use. Its zero value is none.
type clusterContext struct {
	name  string // as the operator gave it
	file  contextfile.File
	flags []string // those that got their values from the file
	noted sync.Map
}

// loadContext reads the context, if one applies, and gives its values to the flags that were left out.
func (a *app) loadContext(args []string) error {
	name, err := a.chooseContext(args)
	if name == "" || err != nil {
		return err
	}
	path, err := a.contextPath(name)
	if err != nil {
		return usagef("context %s: %w", name, err).Next("give the path of the file instead")
	}
	content, err := a.readFile(path, contextfile.MaxBytes)
	if err != nil {
		return usagef("context %s: %w", path, err).Next("give the name of a context, or the path of a YAML file")
	}
	file, err := contextfile.Parse(content, canonical)
	if err == nil {
		err = a.applySettings(file.Settings, filepath.Dir(path))
	}
	if err != nil {
		return usagef("context %s: %w", path, err).Next("correct the file")
	}
	a.context.name, a.context.file = name, *file
	return nil
}

// chooseContext keeps one cluster's settings from reaching another.
func (a *app) chooseContext(args []string) (string, error) {
	flag, fromEnv := a.command.Flag("context"), a.env.Getenv("CTL_CONTEXT")
	takesAddress, hasAddress := a.findAddress(args)
	switch {
	case flag.Changed && flag.Value.String() == "":
		return "", usagef("--context is empty").Next("give a name or a file")
	case flag.Changed && hasAddress:
		return "", usagef("--context takes the place of the address").Next("give one or the other")
	case flag.Changed:
		return flag.Value.String(), nil
	case !takesAddress || hasAddress || a.topology != "":
		return "", nil
	case fromEnv != "" && a.env.Getenv("CTL_ADDR") != "":
		return "", usagef("both CTL_CONTEXT and CTL_ADDR are set, and may mean different clusters").Next("unset one, or give --context or an address")
	}
	return fromEnv, nil
}

// findAddress holds the arguments against the command's usage line.
func (a *app) findAddress(args []string) (takes, has bool) {
	usage, _, _ := strings.Cut(a.command.Use, " --")
	words := strings.Fields(usage)[1:]
	at := slices.IndexFunc(words, func(word string) bool { return strings.Trim(word, "[].") == "ADDR" })
	if at < 0 {
		return false, a.isGiven("addr")
	}
	after := words[at+1:]
	switch {
	case len(args) <= at:
		return true, false
	case a.isGiven("evacuate"): // it takes the place of NODE
		return true, true
	case slices.ContainsFunc(after, func(word string) bool { return strings.Contains(word, "...") && !strings.Contains(word, ",") }):
		_, err := topology.ParseSeeds(args[at])
		return true, err == nil
	}
	return true, len(args)-at > len(after)
}

func (a *app) isGiven(name string) bool {
	f := a.command.Flag(name)
	return f != nil && f.Changed && !slices.Contains(a.context.flags, name)
}

// contextPath goes by the spelling alone, so that a file in the working folder cannot pose as a named context.
func (a *app) contextPath(name string) (string, error) {
	if extension := strings.ToLower(filepath.Ext(name)); strings.Contains(name, "/") || extension == ".yaml" || extension == ".yml" {
		return name, nil
	}
	folder, home := a.env.Getenv("XDG_CONFIG_HOME"), a.env.Getenv("HOME")
	if cmp.Or(folder, home) == "" {
		return "", errors.New("neither XDG_CONFIG_HOME nor HOME is set")
	}
	file := filepath.Join("ctl", name+".yaml")
	if folder == "" && runtime.GOOS == "darwin" {
		native := filepath.Join(home, "Library", "Application Support", file)
		if _, err := os.Stat(native); err == nil {
			return native, nil
		}
	}
	return filepath.Join(cmp.Or(folder, filepath.Join(home, ".config")), file), nil
}

// noteOnce is for the context's entries, which are held against every snapshot of a run.
func (a *app) noteOnce(note string) {
	if _, repeated := a.context.noted.LoadOrStore(note, true); !repeated {
		a.ui.Notice(event.EntryUnused.Noticef("%s", note))
	}
}

// nodeList is the nodes of a command that takes ADDR...: its arguments, or the context's.
func (a *app) nodeList(args []string) ([]string, error) {
	if len(args) == 0 {
		args = a.context.file.Nodes
	}
	if len(args) == 0 {
		return nil, a.wrongArguments()
	}
	return args, nil
}
