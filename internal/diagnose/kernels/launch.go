package kernels

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/diagnose/kineto"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Launch gathers the traces of one launch's ranks and processes.
type Launch struct {
	// ranks holds the traces of each server, by their folder. They all have the same level of detail.
	ranks  map[string][]*kineto.Trace
	detail int
	// broken is set where one could not be read. The others would then give a wrong mean.
	broken bool
	// problems says which files were left out, and why.
	problems []string
}

// MayBeTrace goes by a file's name, among the others in a folder.
func MayBeTrace(name string) bool { return strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".json") }

// Read adds a file. It says nothing of other JSON, unless the file was named as a trace, by the user or by itself.
func (l *Launch) Read(name string, content io.Reader, named bool) {
	trace, err := kineto.Read(content)
	if err == nil {
		l.add(path.Dir(name), trace)
		return
	}
	foreign := errors.Is(err, kineto.ErrForeign)
	l.broken = l.broken || !foreign
	// vLLM's frontend writes a trace with no operations in it.
	claimed := strings.Contains(path.Base(name), "trace") && !strings.Contains(name, ".async_llm.")
	if named || claimed || !foreign {
		l.problems = append(l.problems, fmt.Sprintf("%s was left out: %v", name, err))
	}
}

// add keeps to the processes that ran the model: those with GPU work if any has that, and then those with steps.
func (l *Launch) add(folder string, trace *kineto.Trace) {
	if l.ranks == nil || detail(trace) > l.detail {
		l.ranks = map[string][]*kineto.Trace{}
		l.detail = detail(trace)
	}
	if detail(trace) == l.detail {
		l.ranks[folder] = append(l.ranks[folder], trace)
	}
}

func detail(trace *kineto.Trace) (level int) {
	if trace.Device == kineto.GPU {
		level += 2
	}
	if trace.HasSteps() {
		level++
	}
	return level
}

// Trace is nil where the launch has none, or one that could not be read.
func (l *Launch) Trace() *kineto.Trace {
	if l.broken || l.ranks == nil {
		return nil
	}
	folders := slices.Sorted(maps.Keys(l.ranks))
	all := kineto.OfRanks(l.ranks[folders[0]])
	for _, folder := range folders[1:] {
		all.Add(kineto.OfRanks(l.ranks[folder]))
	}
	return all
}

// CompareLaunches pairs those of two arms in order, and compares the pairs that have both traces.
func CompareLaunches(baseline, candidate []*Launch, alpha float64) (found []document.Kernel, notes []string) {
	var pairs []Pair
	for i := range min(len(baseline), len(candidate)) {
		if pair := (Pair{baseline[i].Trace(), candidate[i].Trace()}); pair.Baseline != nil && pair.Candidate != nil {
			pairs = append(pairs, pair)
		}
	}
	if len(pairs) == 0 {
		return nil, []string{"no pair of launches has a trace of each arm"}
	}
	found, notes = Compare(pairs, alpha)
	if all := max(len(baseline), len(candidate)); len(pairs) < all {
		notes = append(notes, fmt.Sprintf("only %d of %d pairs of launches have a trace of each arm", len(pairs), all))
	}
	return found, notes
}

// IsEmpty holds where none of the files was a trace, or claimed to be.
func (l *Launch) IsEmpty() bool { return l.ranks == nil && len(l.problems) == 0 }
