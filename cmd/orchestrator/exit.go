package main

import (
	"errors"
	"fmt"
	"regexp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/embedded"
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

func outcome(err error) (code exitCode, message string) {
	if code, said := errors.AsType[exitCode](err); said || err == nil {
		return code, ""
	}
	if faults, ok := errors.AsType[plans.Faults](err); ok {
		return exitBadInput, faults.Error()
	}
	code, message = exitCouldNotRun, "orchestrator: "+rpcWrapping.ReplaceAllString(err.Error(), "")
	_, isInput := errors.AsType[inputError](err)
	if rpc := status.Code(err); isInput || errors.Is(err, embedded.ErrSecretUnset) || rpc == codes.InvalidArgument || rpc == codes.NotFound || rpc == codes.AlreadyExists {
		code = exitBadInput
	}
	return code, message
}

func verdictExit(d *analysis.Document, allowInconclusive bool) exitCode {
	switch {
	case !d.Finished():
		return exitCouldNotRun
	case d.Verdict == analysis.Invalid:
		return exitInvalid
	case d.Verdict == analysis.Regress:
		return exitRegress
	case d.Verdict == analysis.Inconclusive && !allowInconclusive:
		return exitInconclusive
	}
	return exitPass
}
