package trace

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// read returns the window's arrivals in order. It passes over the file twice, since the first request may be anywhere.
func (s settings) read(ctx context.Context, dir string) ([]arrival, []*plugins.Problem) {
	file := records.File{Name: s.Path, Dir: dir, Header: []string{cmp.Or(s.Columns.Time, "timestamp")}}
	whole := extent{firstUs: math.MaxInt64, lastUs: math.MinInt64}
	if problems := s.eachArrival(ctx, file, whole.add); len(problems) > 0 {
		return nil, problems
	}
	var arrivals []arrival
	problems := s.eachArrival(ctx, file, func(a arrival) {
		sinceFirstUs := a.atUs - whole.firstUs
		if s.Window.holds(sinceFirstUs) && len(arrivals) <= cases.MaxPerPhase {
			a.atUs = int64(math.Round(float64(sinceFirstUs-s.Window.From.microseconds()) / s.Speed))
			arrivals = append(arrivals, a)
		}
	})
	switch {
	case len(problems) > 0:
		return nil, problems
	case len(arrivals) == 0:
		const message = "no request falls in the window; the trace spans %s"
		return nil, plugins.Invalid("window", message, whole.span()).Problems
	case len(arrivals) > cases.MaxPerPhase:
		const message = "a phase has at most %d requests; choose a window in the trace's %s"
		return nil, plugins.Invalid("window", message, cases.MaxPerPhase, whole.span()).Problems
	}
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.atUs, b.atUs) })
	return arrivals, nil
}

func (s settings) eachArrival(ctx context.Context, file records.File, visit func(arrival)) []*plugins.Problem {
	ordinal := 0
	return file.Check(ctx, func(fields records.Fields) error {
		ordinal++
		a, err := s.layoutOf(fields).read(fields)
		if err != nil {
			return err
		}
		a.ordinal = ordinal
		visit(a)
		return nil
	})
}

// extent is when a trace starts and ends, by its own clock.
type extent struct{ firstUs, lastUs int64 }

func (e *extent) add(a arrival) {
	e.firstUs = min(e.firstUs, a.atUs)
	e.lastUs = max(e.lastUs, a.atUs)
}

func (e *extent) span() time.Duration { return time.Duration(e.lastUs-e.firstUs) * time.Microsecond }
