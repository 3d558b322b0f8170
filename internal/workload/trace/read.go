package trace

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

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

// read passes over the file a second time if its first record is not the earliest, from which the window counts.
func (s settings) read(ctx context.Context, dir string) (*replay, []*plugins.Problem) {
	file := records.File{Name: s.Path, Dir: dir, Header: []string{cmp.Or(s.Columns.Time, "timestamp")}}
	if s.Window == (window{}) && file.HasMoreThan(ctx, cases.MaxPerPhase) {
		return nil, tooManyRequests(file)
	}
	whole := newSurvey(file, s)
	problems := s.eachArrival(ctx, file, whole.add)
	if len(problems) == 0 && whole.startMoved {
		whole.inWindow = nil
		problems = s.eachArrival(ctx, file, func(a arrival, _ layout, _ records.Fields) error { return whole.keep(a) })
	}
	if len(whole.inWindow) > cases.MaxPerPhase {
		return nil, tooManyRequests(file)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	r, problems := whole.conclude()
	if len(problems) == 0 && len(r.arrivals) == 0 {
		const message = "no request falls in the window; the trace spans %s"
		return nil, plugins.Invalid("window", message, whole.clock.span()).Problems
	}
	slices.SortStableFunc(r.arrivals, func(a, b arrival) int { return cmp.Compare(a.atUs, b.atUs) })
	return r, problems
}

func tooManyRequests(file records.File) []*plugins.Problem {
	const message = "%s has more requests to replay than the limit of %d for a phase; choose a shorter window, " +
		"such as {from: 0s, to: 10m}"
	return plugins.Invalid("window", message, file.Name, cases.MaxPerPhase).Problems
}

func (s settings) eachArrival(
	ctx context.Context, file records.File, visit func(arrival, layout, records.Fields) error,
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
		return visit(a, layout, fields)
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
	// inWindow holds the window's requests since the earliest time was met, which is all of them unless startMoved.
	inWindow   []arrival
	startMoved bool
}

func newSurvey(file records.File, s settings) *survey {
	return &survey{file: file, settings: s, clock: newClock(), blocks: newBlocks(s.BlockTokens)}
}

func (v *survey) add(a arrival, l layout, fields records.Fields) error {
	if v.clock.requests > 0 && a.atUs < v.clock.firstUs {
		v.startMoved = true
		v.inWindow = nil
	}
	v.clock.add(a, l)
	v.blocks.add(a)
	for _, name := range append(fields.Others(append(l.names(), outcomeColumns...)...), a.leftOut...) {
		v.leftOut.Add(name, a.line)
	}
	if a.promptTokens == 0 || a.outputTokens == 0 {
		v.noTokens.Add("a length of 0", a.line)
	}
	return v.keep(a)
}

// keep takes a request of the window, and ends the pass once that holds too many.
func (v *survey) keep(a arrival) error {
	window := v.settings.Window
	if sinceFirstUs := a.atUs - v.clock.firstUs; window.holds(sinceFirstUs) {
		a.atUs = int64(math.Round(float64(sinceFirstUs-window.From.microseconds()) / v.settings.Speed))
		v.inWindow = append(v.inWindow, a)
	}
	if len(v.inWindow) > cases.MaxPerPhase {
		return records.ErrWholeFile
	}
	return nil
}

func (v *survey) conclude() (*replay, []*plugins.Problem) {
	r := &replay{arrivals: v.inWindow, notes: v.file.LeftOutNotes(&v.leftOut)}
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
