package history

import (
	"fmt"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestAnUntestedStepIsListedAtAnyAge(t *testing.T) {
	for _, c := range []struct {
		stretches []stretch
		want      string
	}{
		{[]stretch{{14, 0}, {36, 24}}, "inconclusive; suspect worse at 14, 11 to 49"},
		{[]stretch{{3, 0}, {47, 24}}, "inconclusive; suspect worse at 3, 0 to 49"},
		{[]stretch{{14, 0}, {900, 5}}, "inconclusive; suspect worse at 14, 11 to 913"},
		{[]stretch{{14, 0}, {36, 24}, {2, 30}},
			"inconclusive; suspect worse at 14, 11 to 49; suspect worse at 50, 47 to 51"},
		{[]stretch{{14, 0}, {30, 10}, {60, 24}},
			"inconclusive; suspect worse at 14, 11 to 43; suspect worse at 44, 41 to 103"},
		// An old gain, and an old regression that was won back, are no news.
		{[]stretch{{14, 0}, {86, -24}}, "pass; suspect better at 14, 11 to 99"},
		{[]stretch{{14, 0}, {16, 24}, {70, 0}}, "pass; suspect worse at 14, 11 to 29; suspect better at 30, 27 to 99"},
		{[]stretch{{14, 0}, {86, 1}}, "pass"},
		{[]stretch{{1, 50}, {99, 0}}, "pass"},
		{[]stretch{{20, 0}, {1, 50}, {79, 0}}, "pass"},
	} {
		Equal(t, fmt.Sprint(c.stretches), describe(historyOf(t, nightsOf(c.stretches...))), c.want)
	}
	Near(t, "the step", historyOf(t, nightsOf(stretch{14, 0}, stretch{36, 24})).Changes[0].Percent, 24, 0.01)
}

func TestALaterConfirmationHidesNoOlderStep(t *testing.T) {
	entries := nightsOf(stretch{14, 0}, stretch{60, 24}, stretch{26, 50})
	later := historyOf(t, entries[:76]).Changes[1]
	later.Status = document.Confirmed
	later.Confirmed = true
	Equal(t, "history", describe(historyOf(t, entries, later)),
		"inconclusive; suspect worse at 14, 11 to 73; confirmed worse at 74, 71 to 75")
}

func TestATestOnOneBranchSaysNothingOfAnother(t *testing.T) {
	branch := func(name string, stretches ...stretch) []Entry {
		entries := nightsOf(stretches...)
		for _, entry := range entries {
			entry.Experiment.Labels = map[string]string{"branch": name, "night": entry.Experiment.Id}
		}
		return entries
	}
	main := branch("main", stretch{10, 0}, stretch{4, 25})
	stable := branch("stable", stretch{8, 0}, stretch{6, 10})
	filtered := func(name string, entries []Entry, tested document.Change) string {
		query := &pb.HistoryRequest{Labels: map[string]string{"branch": name}}
		d, err := Of(query, entries, []document.Change{tested})
		Must(t, err)
		return describe(d)
	}
	const ofStable = "inconclusive; suspect worse at 8, 5 to 13"
	for _, status := range []document.ChangeStatus{document.Confirmed, document.Dismissed} {
		tested := settled(t, main, status)
		Says(t, filtered("main", main, tested), string(status)+" worse at 10")
		Equal(t, "stable", filtered("stable", stable, tested), ofStable)
		across := settled(t, slices.Concat(main[:8], stable[8:]), status)
		Equal(t, "stable, after a test across both", filtered("stable", stable, across), ofStable)
	}
}
