package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

var errInterrupted = errors.New("interrupted")

// interruptible ends at the first signal, so that a command can clean up. A second one exits at once.
func interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel(errInterrupted)
		<-signals
		os.Exit(int(exitCouldNotRun))
	}()
	return ctx
}

// unlessInterrupted waits for work that takes no context and needs no cleaning up. It abandons the work if ctx ends.
func unlessInterrupted[T any](ctx context.Context, work func() (*T, error)) (*T, error) {
	var result *T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = work()
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return result, err
}

// outliveReaders makes a write to a closed pipe an error, where it would end the process. The signal is caught and
// not ignored, since servers would inherit that.
func outliveReaders() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }
