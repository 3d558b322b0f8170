package history

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// stretch is so many nights whose e2e is so many percent above the baseline's, give or take half a point.
type stretch struct {
	nights  int
	percent float64
}

// nightsOf names each experiment by its index.
func nightsOf(stretches ...stretch) (entries []Entry) {
	for _, s := range stretches {
		for range s.nights {
			i := len(entries)
			percent := s.percent + float64(i%2) - 0.5
			figure := &pb.Figure{Metric: "e2e", Percent: percent, Value: 1 + percent/100, BaselineValue: 1}
			entries = append(entries, Entry{
				Experiment: &pb.Experiment{Id: fmt.Sprint(i), SubmittedUnixUs: int64(i)},
				Summary: &pb.Summary{Baseline: "pinned", BaselineKey: "k", Lanes: []*pb.LaneSummary{
					{Lane: "chat/c1", Arm: "new", Figures: []*pb.Figure{figure}},
				}},
			})
		}
	}
	return entries
}

func historyOf(t *testing.T, entries []Entry, tested ...document.Change) *document.Study {
	t.Helper()
	d, err := Of(&pb.HistoryRequest{Name: "n"}, entries, tested)
	Must(t, err)
	return d
}

func describe(d *document.Study) string {
	words := []string{string(d.Verdict)}
	for _, c := range d.Changes {
		words = append(words, fmt.Sprintf("%s %s at %s, %s to %s",
			c.Status, c.Direction, c.Experiment, c.Earlier.Experiment, c.Later.Experiment))
	}
	return strings.Join(words, "; ")
}

func TestABiasedFigureIsNoPoint(t *testing.T) {
	for name, c := range map[string]struct {
		stretches   []stretch
		first, last int
		want        string
		leftOut     int
	}{
		"a false gain":       {[]stretch{{8, 0}, {3, -50}}, 8, 10, "inconclusive", 3},
		"its repair":         {[]stretch{{1, 0}, {8, -50}, {6, 0}}, 1, 8, "pass", 8},
		"worse all the same": {[]stretch{{8, 0}, {3, 25}}, 8, 10, "inconclusive; suspect worse at 8, 5 to 10", 0},
		"always in doubt":    {[]stretch{{8, -50}, {3, -25}}, 0, 10, "inconclusive; suspect worse at 8, 5 to 10", 0},
	} {
		entries := nightsOf(c.stretches...)
		for _, entry := range entries[c.first : c.last+1] {
			entry.Summary.Lanes[0].Figures[0].Doubt = string(finding.BlankAnswers)
		}
		d := historyOf(t, entries)
		Equal(t, name, describe(d), c.want)
		Equal(t, name+": left out", len(d.Omitted), c.leftOut)
	}
}

func TestThePooledT(t *testing.T) {
	// Means 2 and 6, squares 2 and 2 on 3 degrees of freedom.
	Near(t, "t", pooledT([]float64{1, 2, 3}, []float64{5, 7}), 4/math.Sqrt(4.0/3*(1.0/3+1.0/2)), 1e-12)
	Equal(t, "with no noise and no step", pooledT([]float64{0.1, 0.1, 0.1}, []float64{0.1}), 0)
	Equal(t, "with no noise", pooledT([]float64{1, 1}, []float64{2}), math.Inf(1))
}

func TestTheScan(t *testing.T) {
	for _, c := range []struct {
		stretches []stretch
		want      string
	}{
		{[]stretch{{50, 10}}, "pass"},
		{[]stretch{{4, 0}, {1, 25}}, "none"},
		{[]stretch{{5, 0}, {1, 25}}, "inconclusive; suspect worse at 5, 2 to 5"},
		{[]stretch{{7, 0}, {3, -25}}, "inconclusive; suspect better at 7, 4 to 9"},
		{[]stretch{{10, 0}, {20, 25}}, "inconclusive; suspect worse at 10, 7 to 29"},
		{[]stretch{{10, 0}, {45, 25}}, "inconclusive; suspect worse at 10, 7 to 54"},
		{[]stretch{{10, 0}, {8, -30}, {2, -25}},
			"inconclusive; suspect better at 10, 7 to 17; suspect worse at 18, 15 to 19"},
		{[]stretch{{8, 0}, {2, -100}}, "inconclusive; suspect better at 8, 5 to 9"},
	} {
		Equal(t, fmt.Sprint(c.stretches), describe(historyOf(t, nightsOf(c.stretches...))), c.want)
	}
	d := historyOf(t, nightsOf(stretch{6, 0}, stretch{4, 25}))
	Near(t, "the step", d.Changes[0].Percent, 25, 0.01)
	Near(t, "a point", d.Points[6].Value, math.Log(1.245), 1e-12)
}

// settled is what a confirmation on the last of some nights would store of its first suspect.
func settled(t *testing.T, entries []Entry, status document.ChangeStatus, earlier ...document.Change) document.Change {
	t.Helper()
	changes := historyOf(t, entries, earlier...).Changes
	c := changes[slices.IndexFunc(changes, func(c document.Change) bool { return c.Status == document.Suspect })]
	c.Status = status
	c.Confirmed = status == document.Confirmed
	return c
}

func TestAConfirmedRegressionStandsUntilItIsOldOrWonBack(t *testing.T) {
	entries := nightsOf(stretch{7, 0}, stretch{30, 25})
	confirmed := settled(t, entries[:9], document.Confirmed)
	const change = "; confirmed worse at 7, 4 to 8"
	Equal(t, "13 nights on", describe(historyOf(t, entries[:22], confirmed)), "regress"+change)
	Equal(t, "14 nights on", describe(historyOf(t, entries[:23], confirmed)), "pass"+change)
	withoutIt := slices.Delete(slices.Clone(entries[:12]), 7, 8)
	Equal(t, "with its experiment deleted", describe(historyOf(t, withoutIt, confirmed)), "regress"+change)

	for percent, want := range map[float64]document.Verdict{0: document.None, 20: document.Regress} {
		entries := nightsOf(stretch{7, 0}, stretch{6, 25}, stretch{2, percent})
		gain := settled(t, entries, document.Confirmed, confirmed)
		Equal(t, fmt.Sprint("back at ", percent), historyOf(t, entries, confirmed, gain).Verdict, want)
	}
}

func TestADismissedStepThatPersistsIsTestedOnceMore(t *testing.T) {
	entries := nightsOf(stretch{7, 0}, stretch{20, 25}, stretch{1, 35})
	first := settled(t, entries[:8], document.Dismissed)
	Equal(t, "two nights on", historyOf(t, entries[:10], first).Verdict, document.Pass)
	second := settled(t, entries[:11], document.Dismissed, first)
	Equal(t, "the second suspect", second.Experiment, "7")
	Equal(t, "after two dismissals", historyOf(t, entries[:27], first, second).Verdict, document.Pass)
	Says(t, describe(historyOf(t, entries, first, second)), "inconclusive", "suspect worse at 27")
}

func TestAnUndecidedSuspectOutlivesALaterConfirmation(t *testing.T) {
	entries := nightsOf(stretch{10, 0}, stretch{8, 30}, stretch{2, 25})
	changes := historyOf(t, entries).Changes
	changes[1].Status = document.Confirmed
	changes[1].Confirmed = true
	Says(t, describe(historyOf(t, entries, changes...)), "inconclusive; suspect worse at 10", "confirmed better at 18")
}

func TestUnlikeExperimentsAreNeverCompared(t *testing.T) {
	for cause, change := range map[string]func(*pb.Summary){
		"the baseline (":           func(s *pb.Summary) { s.BaselineKey = "other" },
		"the GPU model":            func(s *pb.Summary) { s.GpuModel = "H100" },
		"the workload or load":     func(s *pb.Summary) { s.Lanes[0].LoadKey = "other" },
		"was simulated":            func(s *pb.Summary) { s.Simulated = true },
		"the number of candidates": func(s *pb.Summary) { s.Lanes[0].AmongOthers = true },
	} {
		entries := nightsOf(stretch{7, 0}, stretch{3, 25})
		for _, entry := range entries[7:] {
			change(entry.Summary)
		}
		d := historyOf(t, entries)
		Equal(t, cause, describe(d), "pass")
		Says(t, document.Lines(d.Findings), "form 2 series", cause, "the newest began at 7",
			"has only 3 comparable runs")
	}
}

func TestASeriesEndsOnlyWhenOthersGoOnWithoutIt(t *testing.T) {
	for what, c := range map[string]struct {
		change func(*pb.Summary)
		want   document.Verdict
	}{
		"a new baseline":    {func(s *pb.Summary) { s.BaselineKey = "other" }, document.Pass},
		"another GPU model": {func(s *pb.Summary) { s.GpuModel = "H100" }, document.Inconclusive},
		"invalid nights":    {func(s *pb.Summary) { s.Lanes[0].Omission = invalid }, document.Invalid},
	} {
		entries := nightsOf(stretch{7, 0}, stretch{17, 25})
		for _, entry := range entries[10:] {
			c.change(entry.Summary)
		}
		d := historyOf(t, entries)
		Equal(t, what, d.Verdict, c.want)
		Equal(t, what+": suspects listed", len(d.Changes), 1)
		Equal(t, what+": it is open", d.Changes[0].Open, c.want != document.Pass)
	}
}

func TestWhatAHistoryNotes(t *testing.T) {
	entries := nightsOf(stretch{10, 0})
	for _, entry := range entries[7:] {
		entry.Summary.Lanes[0].Figures[0].BaselineValue = 1.3
	}
	entries[9].Summary = nil
	entries[9].Experiment.State = experiment.Cancelled
	d := historyOf(t, entries)
	Equal(t, "points", len(d.Points), 9)
	Says(t, document.Lines(d.Findings),
		"the newest experiment, 9, gave no figure: it is cancelled", "the baseline's own e2e moved by +30.0% at 7")
}

func TestAQuery(t *testing.T) {
	entries := nightsOf(stretch{7, 0}, stretch{3, 25})
	d, err := Of(&pb.HistoryRequest{Lane: "chat", Points: 2}, entries, nil)
	Must(t, err)
	Equal(t, "what is kept", fmt.Sprint(len(d.Points), d.Series[0].Count, len(d.Changes)), "2 10 1")
	for cause, query := range map[string]*pb.HistoryRequest{
		`has a lane "cha"`:      {Lane: "cha"},
		`did you mean "ttft"`:   {Metric: "tft"},
		"has a figure for tpot": {Metric: "tpot"},
	} {
		_, err := Of(query, entries, nil)
		Says(t, fmt.Sprint(err), cause)
	}
}

func TestJudgingASuspect(t *testing.T) {
	for _, c := range []struct {
		suspected, low, high document.Number
		verdict              document.Verdict
		doubt                finding.Code
		want                 document.ChangeStatus
	}{
		{10, 2, 8, document.Regress, "", document.Confirmed},
		{10, -3, 3, document.Inconclusive, "", document.Dismissed},
		{10, -9, -1, document.Pass, "", document.Dismissed},
		{10, -3, 12, document.Inconclusive, "", document.Suspect},
		{10, -3, 3, document.Inconclusive, finding.BlankAnswers, document.Suspect},
		{10, document.Null, document.Null, document.Invalid, "", document.Suspect},
		{-10, -12, -2, document.Pass, "", document.Confirmed},
		{-10, -12, -2, document.Inconclusive, finding.LessInput, document.Suspect},
		{-10, 0, 0, document.Pass, "", document.Dismissed},
		{-10, 2, 8, document.Regress, "", document.Suspect},
	} {
		suspect := document.Change{
			Lane: "l", Metric: "e2e", Percent: c.suspected, ScanPercent: c.suspected, Status: document.Suspect,
			Open: true, Direction: directionOf("e2e", float64(c.suspected)), Bisect: "bisect",
		}
		interval := document.Interval{Percent: 5, Low: c.low, High: c.high, Unit: document.UnitPercent}
		gate := &document.Gate{Lane: "l", Metric: "e2e", Verdict: c.verdict, Interval: interval}
		fresh := &document.Document{Gates: []*document.Gate{gate}}
		if c.doubt != "" {
			fresh.Findings = []document.Finding{{Code: c.doubt, Effect: finding.NoPass, Lane: "l"}}
		}
		Judge(&suspect, "s", fresh)
		what := fmt.Sprint(c)
		Equal(t, what, suspect.Status, c.want)
		Equal(t, what+": the figure is the fresh one", suspect.Percent == 5, c.want == document.Confirmed)
		Equal(t, what+": bisect is offered", suspect.Bisect != "", c.want == document.Confirmed && c.suspected > 0)
	}
}
