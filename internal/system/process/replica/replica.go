// Package replica runs copies of the running program as its children. A copy learns through its standard input that
// it should stop, and so also stops when its parent is killed.
package replica

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// RunEach runs a copy for each list of arguments, and waits for all. When ctx ends, it asks them to stop.
func RunEach(ctx context.Context, argumentLists [][]string) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	failures := make([]error, len(argumentLists))
	for i, arguments := range argumentLists {
		running.Go(func() { failures[i] = run(ctx, binary, arguments) })
	}
	running.Wait()
	return errors.Join(failures...)
}

func run(ctx context.Context, binary string, arguments []string) error {
	child := exec.CommandContext(ctx, binary, arguments...)
	child.Stdout = os.Stdout
	child.Stderr = os.Stderr
	// In a group of its own it misses the terminal's Ctrl-C, and hears of it once, through its input.
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := child.StdinPipe()
	if err != nil {
		return err
	}
	child.Cancel = input.Close
	if err := child.Run(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// UntilParentLeaves returns a context for a copy, which ends when the parent says so, or dies.
func UntilParentLeaves(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		// An error, too, means that the parent is out of reach.
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return ctx
}
