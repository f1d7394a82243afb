package cmd

import (
	"context"
	"errors"
	"os"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/text"
	"github.com/ctl/ctl/internal/model/topology"
	"github.com/ctl/ctl/internal/system/disk"
)

// readListing reads the file of --topology.
func (a *app) readListing() (*topology.Snapshot, error) {
	content, err := a.readFile(a.topology, topology.MaxListingBytes)
	var view *topology.View
	if err == nil {
		view, err = topology.ParseView(content)
	}
	if err != nil {
		return nil, usagef("--topology %s: %w", a.topology, err).Next("give one node's CLUSTER NODES output, or its nodes.conf, with each line whole")
	}
	return topology.FromListing(view), nil
}

func (a *app) readPlan(path string) (saved plan.Saved, err error) {
	content, err := a.readFile(path, plan.MaxSavedBytes)
	if err == nil {
		saved, err = plan.ParseSaved(content)
	}
	if err != nil {
		return saved, usagef("plan %s: %w", path, err).Next("make a new one with --simulate --save-plan FILE")
	}
	return saved, nil
}

// readFile reads a small text file, or standard input for "-".
func (a *app) readFile(path string, limit int64) (string, error) {
	return unlessStopped(a.command.Context(), func() (string, error) { return a.readText(path, limit) })
}

func (a *app) readText(path string, limit int64) (string, error) {
	if path == "-" {
		return text.Read(a.env.Stdin, limit)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer func() { _ = f.Close() }()
	return text.Read(f, limit)
}

func (a *app) writeFile(path string, content []byte) error {
	write := func() (int, error) { return len(content), disk.Replace(path, content, 0o644) }
	var err error
	if a.ui.IsStdout(path) {
		_, err = a.ui.Stdout().Write(content)
	} else if info, statErr := os.Stat(path); statErr == nil && !info.Mode().IsRegular() {
		_, err = unlessStopped(a.command.Context(), write)
	} else {
		_, err = write() // to its end, so that no temporary file is left
	}
	return err
}

// unlessStopped leaves work behind at a signal, as the other end of a pipe may never come.
func unlessStopped[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (a *app) writePlan(content []byte) (path string, err error) {
	if err := a.writeFile(a.savePlan, content); err != nil {
		return "", usagef("--save-plan %s: %w", a.savePlan, err).Next("give a file that can be written")
	}
	return a.savePlan, nil
}
