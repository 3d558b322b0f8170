package trace

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// replay is a trace as it will be sent.
type replay struct {
	// arrivals are those of the window, in order, timed from its start at the chosen speed.
	arrivals    []arrival
	blockTokens int
	notes       []*plugins.Note
}

// read passes over the file twice, since the first request may be anywhere.
func (s settings) read(ctx context.Context, dir string) (*replay, []*plugins.Problem) {
	file := records.File{Name: s.Path, Dir: dir, Header: []string{cmp.Or(s.Columns.Time, "timestamp")}}
	whole := newSurvey(file, s)
	if problems := s.eachArrival(ctx, file, whole.add); len(problems) > 0 {
		return nil, problems
	}
	r, problems := whole.conclude()
	if len(problems) > 0 {
		return nil, problems
	}
	problems = s.eachArrival(ctx, file, func(a arrival, _ layout, _ records.Fields) {
		sinceFirstUs := a.atUs - whole.clock.firstUs
		if s.Window.holds(sinceFirstUs) && len(r.arrivals) <= cases.MaxPerPhase {
			a.atUs = int64(math.Round(float64(sinceFirstUs-s.Window.From.microseconds()) / s.Speed))
			r.arrivals = append(r.arrivals, a)
		}
	})
	if len(problems) == 0 {
		problems = checkWindow(len(r.arrivals), whole.clock.span())
	}
	slices.SortStableFunc(r.arrivals, func(a, b arrival) int { return cmp.Compare(a.atUs, b.atUs) })
	return r, problems
}

func checkWindow(requests int, span time.Duration) []*plugins.Problem {
	switch {
	case requests == 0:
		return plugins.Invalid("window", "no request falls in the window; the trace spans %s", span).Problems
	case requests > cases.MaxPerPhase:
		const message = "a phase has at most %d requests; choose a window in the trace's %s"
		return plugins.Invalid("window", message, cases.MaxPerPhase, span).Problems
	}
	return nil
}

func (s settings) eachArrival(
	ctx context.Context, file records.File, visit func(arrival, layout, records.Fields),
) []*plugins.Problem {
	ordinal := 0
	return file.Check(ctx, func(line int, fields records.Fields) error {
		ordinal++
		layout := s.layoutOf(fields)
		a, err := layout.read(fields)
		if err != nil {
			return err
		}
		a.ordinal = ordinal
		a.line = line
		visit(a, layout, fields)
		return nil
	})
}

// outcomeColumns say how a recorded request went, and nothing of what it was.
var outcomeColumns = []string{"total_tokens", "elapsed_time"}

// survey gathers what only the whole file shows.
type survey struct {
	file     records.File
	settings settings
	clock    clock
	blocks   blocks
	leftOut  records.Tally
	noTokens records.Tally
}

func newSurvey(file records.File, s settings) *survey {
	return &survey{file: file, settings: s, clock: newClock(), blocks: newBlocks(s.BlockTokens)}
}

func (v *survey) add(a arrival, l layout, fields records.Fields) {
	v.clock.add(a, l)
	v.blocks.add(a)
	for _, name := range append(fields.Others(append(l.names(), outcomeColumns...)...), a.leftOut...) {
		v.leftOut.Add(name, a.line)
	}
	if a.promptTokens == 0 || a.outputTokens == 0 {
		v.noTokens.Add("a length of 0", a.line)
	}
}

func (v *survey) conclude() (*replay, []*plugins.Problem) {
	r := &replay{notes: v.file.LeftOutNotes(&v.leftOut)}
	var problems []*plugins.Problem
	report := func(setting string, d doubt) {
		message := fmt.Sprintf("%s: %s", v.file.Name, d.message)
		if d.refuses {
			problems = append(problems, &plugins.Problem{Setting: setting, Message: message})
		} else if d.message != "" {
			r.notes = append(r.notes, &plugins.Note{Message: message})
		}
	}
	if v.settings.TimeUnit == "" {
		report("time_unit", v.clock.checkUnit())
	}
	blockTokens, blockDoubt := v.blocks.size()
	r.blockTokens = blockTokens
	report("block_tokens", blockDoubt)
	if tallied := v.noTokens.String(); tallied != "" {
		report("", noted("%s is replayed as one token, since a request that failed still arrived", tallied))
	}
	return r, problems
}

// doubt is what a check of the data has to say. Its zero value says nothing.
type doubt struct {
	message string
	refuses bool
}

func noted(format string, args ...any) doubt { return doubt{message: fmt.Sprintf(format, args...)} }

func refused(format string, args ...any) doubt {
	return doubt{message: fmt.Sprintf(format, args...), refuses: true}
}
