package gpu

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	queryTimeout = 30 * time.Second
	// pipeDelay is how long a child of a driver's program may keep its output open.
	pipeDelay = 100 * time.Millisecond
)

// errHung is wrapped by the error of a driver that gave no answer, and so is not asked again.
var errHung = errors.New("it gave no answer")

// runner stands in for a driver's program in single queries. Nil runs the program itself.
type runner func(ctx context.Context, args ...string) (string, error)

// ask returns what the program prints.
func (r runner) ask(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryTimeout, fmt.Errorf("%w in %s", errHung, queryTimeout))
	defer cancel()
	if r == nil {
		r = func(ctx context.Context, args ...string) (string, error) { return runProgram(ctx, program, args) }
	}
	var output string
	// A process that is stuck in the kernel's driver cannot be killed, so it is not waited for.
	done := make(chan error, 1)
	go func() {
		var err error
		output, err = r(ctx, args...)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", fmt.Errorf("%s: %w", program, context.Cause(ctx))
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("%s: %w", program, cmp.Or(context.Cause(ctx), err))
		}
	}
	return strings.ToValidUTF8(output, "?"), nil
}

func runProgram(ctx context.Context, program string, args []string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stderr = &stderr
	command.WaitDelay = pipeDelay
	output, err := command.Output()
	// ErrWaitDelay follows a success, when the agent was paused or a child keeps the pipe open.
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("%w: %s", err, text.Clip(strings.TrimSpace(string(output)+stderr.String()), 300))
	}
	return string(output), nil
}

func number(printed string) (float64, bool) {
	value, err := strconv.ParseFloat(printed, 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}
