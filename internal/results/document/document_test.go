package document

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestReasonsAndWarningsAreMadeFromFindings(t *testing.T) {
	findings := []Finding{
		{Code: finding.NoUsage, Effect: finding.Note, Lane: "x", Message: "no usage"},
		{Code: finding.NoUsage, Effect: finding.Note, Lane: "y", Message: "no usage"},
		{Code: finding.GateRegressed, Effect: finding.NoPass, Lane: "x", Message: "slower"},
		{Code: finding.LaunchFailed, Effect: finding.Invalid, Message: "crashed", Detail: Detail{Incarnation: "2-b"}},
	}
	for verdict, want := range map[Verdict]string{
		Invalid: `["launch 2-b: crashed"] ["lane x: slower" "lanes x, y: no usage"]`,
		Regress: `["lane x: slower"] ["launch 2-b: crashed" "lanes x, y: no usage"]`,
	} {
		d := &Document{Verdict: verdict}
		d.SetFindings(findings)
		Equal(t, string(verdict), fmt.Sprintf("%q %q", d.Reasons, d.Warnings), want)
	}
}

func TestAWarningNamesOnlyTheFirstOfManyPlaces(t *testing.T) {
	var findings []Finding
	for block := range uint32(9) {
		findings = append(findings, Finding{Message: "lost", Detail: Detail{Block: block + 1}})
	}
	Equal(t, "lines", fmt.Sprint(Lines(findings)), "[blocks 1, 2, 3, 4, 5, 4 more: lost]")
}

func TestGatesChosenAfterwardsRecommendNothing(t *testing.T) {
	d := &Document{
		Verdict: Pass, RecommendCandidate: true, Recommended: []string{"B"},
		Candidates: map[string]Candidate{"B": {Verdict: Pass, Recommended: true}},
	}
	d.MarkGatesChosenAfterwards()
	Equal(t, "overall", fmt.Sprint(d.RecommendCandidate, d.Recommended), "false []")
	Equal(t, "apart", d.Candidates["B"], Candidate{Verdict: Pass})
	Says(t, d.Warnings, "chosen afterwards")
}

func TestWhatIsUnknownIsNullInJSON(t *testing.T) {
	encoded, err := json.Marshal([]Number{1.5, Null, Number(math.Inf(1))})
	Must(t, err)
	Equal(t, "encoded", string(encoded), "[1.5,null,null]")
	var decoded []Number
	Must(t, json.Unmarshal(encoded, &decoded))
	Equal(t, "decoded", fmt.Sprint(decoded), "[1.5 NaN NaN]")
}
