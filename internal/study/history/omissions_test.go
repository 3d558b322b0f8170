package history

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestBrokenRunsAreNoPass(t *testing.T) {
	crashed := func(e *Entry) { e.Summary = &pb.Summary{Omission: invalid, Cause: "it exited"} }
	inState := func(state pb.ExperimentState) func(*Entry) {
		return func(e *Entry) {
			e.Summary = nil
			e.Experiment.State = state
		}
	}
	sound := func(*Entry) {}
	for name, c := range map[string]struct {
		nights, last func(*Entry)
		want         document.Verdict
		says         string
	}{
		"crashes":           {crashed, crashed, document.Invalid, "7 gave no figure: it was invalid: it exited"},
		"and a repair":      {crashed, sound, document.Pass, ""},
		"and one that runs": {crashed, inState(experiment.Running), document.Invalid, "8 gave no figure"},
		"and a partial run": {crashed, func(e *Entry) { e.Summary = &pb.Summary{Omission: part} },
			document.Invalid, ""},
		"a cancelled run":     {sound, inState(experiment.Cancelled), document.Pass, "it is cancelled"},
		"one that cannot run": {sound, inState(experiment.Failed), document.Inconclusive, "it could not run"},
		"a figure that is gone": {sound, func(e *Entry) { e.Summary.Lanes[0].Figures[0].Percent = metric.Null },
			document.Inconclusive, noFigure},
		"one invalid lane of two": {sound, func(e *Entry) {
			broken := &pb.LaneSummary{Lane: "long", Omission: invalid, Cause: "HTTP 400"}
			broken.Figures = e.Summary.Lanes[0].Figures
			e.Summary.Lanes = append(e.Summary.Lanes, broken)
		}, document.Invalid, "lane long: experiment 9 gave no figure: it was invalid: HTTP 400"},
		"a sound run on other GPUs": {func(e *Entry) {
			e.Summary = &pb.Summary{Omission: invalid, GpuModel: "H100"}
		}, sound, document.Invalid, "8 gave no figure"},
	} {
		entries := nightsOf(stretch{10, 0})
		c.nights(&entries[7])
		c.nights(&entries[8])
		c.last(&entries[9])
		d := historyOf(t, entries)
		Equal(t, name, d.Verdict, c.want)
		Says(t, document.Lines(d.Findings), c.says)
	}
}

func TestACapacityThatIsOnlyABoundIsMarked(t *testing.T) {
	entries := nightsOf(stretch{10, 0})
	for _, entry := range entries[8:] {
		figure := entry.Summary.Lanes[0].Figures[0]
		figure.Doubt = string(finding.FigureNotFound)
		figure.DoubtMessage = "it may be higher"
	}
	d := historyOf(t, entries)
	Equal(t, "points", len(d.Points), 10)
	Equal(t, "the mark", d.Points[8].Doubt.Code, finding.FigureNotFound)
	Equal(t, "the finding", d.Findings[0].Code, finding.FigureNotFound)
	Says(t, d.Findings[0].Message, "of 9, is in doubt: it may be higher")
}
