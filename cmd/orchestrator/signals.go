package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var errInterrupted = errors.New("interrupted")

// echoWindow is how soon after a signal another is taken for the same. timeout sends one to its child and one to its
// process group, and a wrapper such as npm or sudo passes on the one that the terminal has also sent.
const echoWindow = time.Second

// interruptible ends at the first signal, so that a command can clean up. A later one exits at once.
func interruptible() context.Context {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		<-signals
		cancel(errInterrupted)
		awaitInsistence(signals)
		os.Exit(int(exitCouldNotRun))
	}()
	return ctx
}

// awaitInsistence is called after a signal, and returns at the next that is no echo of it.
func awaitInsistence(signals <-chan os.Signal) {
	time.Sleep(echoWindow)
	select {
	case <-signals:
	default:
	}
	<-signals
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
