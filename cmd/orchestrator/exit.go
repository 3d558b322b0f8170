package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/results"
	"github.com/orchestrator/orchestrator/internal/results/abba"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/plans"
)

// exitCode, as an error, ends a command that has already said why.
type exitCode int

const (
	exitPass exitCode = iota
	exitRegress
	exitBadInput
	exitInconclusive
	exitInvalid
	exitCouldNotRun
)

func (c exitCode) Error() string { return fmt.Sprint("exit ", int(c)) }

type inputError struct{ error }

// badInput marks an error as the fault of the command line or of a file that it names.
func badInput(err error) error {
	if err == nil {
		return nil
	}
	return inputError{err}
}

func (e inputError) Unwrap() error { return e.error }

var rpcWrapping = regexp.MustCompile(`rpc error: code = \w+ desc = `)

// outcome gives the exit code for a command's error, and what is left to say.
func outcome(err error) (code exitCode, message string) {
	if err == nil {
		return exitPass, ""
	}
	if code, said := errors.AsType[exitCode](err); said {
		return code, ""
	}
	if faults, ok := errors.AsType[plans.Faults](err); ok {
		return exitBadInput, faults.Error()
	}
	message = "orchestrator: " + rpcWrapping.ReplaceAllString(err.Error(), "")
	if isBadInput(err) {
		return exitBadInput, message
	}
	return exitCouldNotRun, message
}

func isBadInput(err error) bool {
	_, marked := errors.AsType[inputError](err)
	_, badDestination := errors.AsType[*results.DestinationError](err)
	refusals := []codes.Code{codes.InvalidArgument, codes.NotFound, codes.AlreadyExists}
	refused := slices.Contains(refusals, status.Code(err))
	return marked || badDestination || refused ||
		errors.Is(err, embedded.ErrSecretUnset) || errors.Is(err, abba.ErrNotTwoArms) ||
		errors.Is(err, abba.ErrSearches)
}

func verdictExit(d *document.Document, allowInconclusive bool) exitCode {
	return exitOf(d.Finished(), d.Verdict, allowInconclusive)
}

func exitOf(finished bool, verdict document.Verdict, allowInconclusive bool) exitCode {
	switch {
	case !finished:
		return exitCouldNotRun
	case verdict == document.Invalid:
		return exitInvalid
	case verdict == document.Regress:
		return exitRegress
	case verdict == document.Inconclusive && !allowInconclusive:
		return exitInconclusive
	}
	return exitPass
}
