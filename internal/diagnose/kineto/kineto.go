// Package kineto reads the traces of PyTorch's profiler, and sums up what each kind of step spent its time on.
//
// A trace is read once, as a stream, and its events may come in any order. read.go decodes them, keep.go picks the
// few that matter, and spans.go holds those in some ten bytes each. steps.go reads an engine's annotations, sum.go
// gives each operation to its step, kinds.go tells attention from a matmul, and ranks.go adds up ranks.
package kineto

import (
	"errors"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Device is where a trace's operations ran.
type Device string

// A trace with any GPU work is summed up by that alone. CPU operators count with their self time.
const (
	GPU Device = document.OnGPU
	CPU Device = document.OnCPU
)

// Idle stands among the operations for the time in a forward pass when none of them ran.
const Idle = "(between operations)"

// Trace sums up one file, or several that were added.
type Trace struct {
	Device Device
	Steps  map[Shape]*Steps
}

// Steps totals those of one shape.
type Steps struct {
	Count int
	// Operations is by name.
	Operations map[string]Usage
}

// Usage totals the calls of an operation.
type Usage struct {
	Calls   int
	Seconds float64
}

// Why a file gives no trace, besides a limit or a fault in its JSON.
var (
	ErrForeign = errors.New("it is not a trace of PyTorch's profiler")
	ErrCut     = errors.New("the trace is cut short, as when a server is stopped while it writes one")
)

// HasSteps is false for a trace without annotations, which is taken as one step.
func (t *Trace) HasSteps() bool { return t.Steps[Shape{Stage: WholeTrace}] == nil }

// Add takes in the steps of another rank or process.
func (t *Trace) Add(other *Trace) {
	for shape, more := range other.Steps {
		steps := t.stepsOf(shape)
		steps.Count += more.Count
		for name, usage := range more.Operations {
			steps.add(name, usage)
		}
	}
}

func (t *Trace) stepsOf(shape Shape) *Steps {
	if t.Steps[shape] == nil {
		t.Steps[shape] = &Steps{Operations: map[string]Usage{}}
	}
	return t.Steps[shape]
}

func (s *Steps) add(name string, more Usage) {
	sum := s.Operations[name]
	s.Operations[name] = Usage{Calls: sum.Calls + more.Calls, Seconds: sum.Seconds + more.Seconds}
}
