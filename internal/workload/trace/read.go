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
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

// replay is a trace as it will be sent.
type replay struct {
	// arrivals are those of the window, in order, timed from its start at the chosen speed.
	arrivals    []arrival
	blockTokens int
	notes       []*plugins.Note
}

// read passes over the file a second time if its first record is not the earliest, from which the window counts.
func (s settings) read(ctx context.Context, file records.File) (*replay, []*plugins.Problem) {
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
	return &survey{file: file, settings: s, clock: newClock(), blocks: newBlocks(s.givenBlockTokens())}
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
	if sinceFirstUs := a.atUs - v.clock.firstUs; v.settings.Window.holds(sinceFirstUs) {
		a.atUs = v.settings.replayedAt(sinceFirstUs)
		v.inWindow = append(v.inWindow, a)
	}
	if len(v.inWindow) > cases.MaxPerPhase {
		return records.ErrWholeFile
	}
	return nil
}

// replayedAt times an arrival from the window's start, at the chosen speed.
func (s settings) replayedAt(sinceFirstUs int64) int64 {
	return int64(math.Round(float64(sinceFirstUs-s.Window.From.microseconds()) / s.Speed))
}

func (v *survey) conclude() (*replay, []*plugins.Problem) {
	found := &findings{path: v.file.Name, notes: v.file.LeftOutNotes(&v.leftOut)}
	if v.settings.TimeUnit == "" {
		found.report("time_unit", v.clock.checkUnit())
	}
	blockTokens, blockDoubt := v.blocks.size()
	found.report("block_tokens", blockDoubt)
	if tallied := v.noTokens.String(); tallied != "" {
		found.report("", noted("%s is replayed as one token, since a request that failed still arrived", tallied))
	}
	return &replay{arrivals: v.inWindow, blockTokens: blockTokens, notes: found.notes}, found.problems
}

// findings gathers the doubts about a trace.
type findings struct {
	path     string
	notes    []*plugins.Note
	problems []*plugins.Problem
}

func (f *findings) report(setting string, d doubt) {
	message := fmt.Sprintf("%s: %s", f.path, d.message)
	if d.refuses {
		f.problems = append(f.problems, &plugins.Problem{Setting: setting, Message: message})
	} else if d.message != "" {
		f.notes = append(f.notes, &plugins.Note{Kind: d.kind, Message: message})
	}
}

// doubt is what a check of the data has to say. Its zero value says nothing.
type doubt struct {
	message string
	refuses bool
	kind    workloadpb.NoteKind
}

func noted(format string, args ...any) doubt { return doubt{message: fmt.Sprintf(format, args...)} }

func refused(format string, args ...any) doubt {
	return doubt{message: fmt.Sprintf(format, args...), refuses: true}
}

func (d doubt) as(kind workloadpb.NoteKind) doubt {
	d.kind = kind
	return d
}
