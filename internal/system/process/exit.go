package process

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"
)

// SetupFailed starts the message of an Exit of the setup.
const SetupFailed = "could not start: its setup "

// Exit says how a launch ended by itself.
type Exit struct {
	Message string
	// At is taken by the supervisor, so it is right even when the owner was not running.
	At     time.Time
	Status int
	// Signal ended the program, or the program of a shell that then exited with 128 and the signal's number.
	Signal syscall.Signal
	// Errno is why the program could not be started.
	Errno syscall.Errno
}

func (e *Exit) Error() string { return e.Message }

func (e *Exit) Unwrap() error {
	if e.Errno == 0 {
		return nil
	}
	return e.Errno
}

var (
	faultSignals = []syscall.Signal{
		syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT, syscall.SIGTRAP,
	}
	stopSignals = []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}
)

// Faulted reports whether the program ended on a fault in its own code, such as a segmentation fault.
func (e *Exit) Faulted() bool { return slices.Contains(faultSignals, e.Signal) }

// Orderly reports whether the program ended as one does that is asked to stop.
func (e *Exit) Orderly() bool {
	return slices.Contains(stopSignals, e.Signal) || e.Signal == 0 && e.Status == 0
}

// shellSignalBase is what a shell adds to the number of the signal that ended its program.
const shellSignalBase = 128

func exitOf(status syscall.WaitStatus) *Exit {
	exit := &Exit{At: time.Now(), Status: status.ExitStatus()}
	if status.Signaled() {
		exit.Signal = status.Signal()
		exit.Message = fmt.Sprintf("was ended by signal %d (%s)", exit.Signal, exit.Signal)
		return exit
	}
	if exit.Status > shellSignalBase {
		exit.Signal = syscall.Signal(exit.Status - shellSignalBase)
	}
	exit.Message = fmt.Sprintf("exited with status %d", exit.Status)
	return exit
}

func failedStart(err error) *Exit {
	errno, _ := errors.AsType[syscall.Errno](err)
	return &Exit{Message: "could not start: " + err.Error(), At: time.Now(), Status: -1, Errno: errno}
}
