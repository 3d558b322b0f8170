package document

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func decoded(t *testing.T, source string) *Document {
	t.Helper()
	d, err := Decode(strings.NewReader(source))
	Must(t, err)
	return d
}

func TestAnAnalysisOfFormatOneGetsCandidates(t *testing.T) {
	const three = `"arms": {"A": {}, "B": {}, "C": {}}`
	const gates = `"gates": [{"candidate": "B", "verdict": "pass"}, {"candidate": "B", "verdict": "regress"},
		{"candidate": "C", "verdict": "pass"}]`
	for stored, want := range map[string]string{
		`"verdict": "regress", ` + three + ", " + gates:      "map[B:{regress false} C:{pass false}]",
		`"verdict": "invalid", ` + three + ", " + gates:      "map[B:{invalid false} C:{invalid false}]",
		`"verdict": "none", "recommended": ["C"], ` + three:  "map[B:{none false} C:{none true}]",
		`"verdict": "none", "arms": {"A": {}}`:               "map[A:{none false}]",
		`"candidates": {"B": {"verdict": "pass"}}, ` + three: "map[B:{pass false}]",
	} {
		Equal(t, stored, fmt.Sprint(decoded(t, "{"+stored+"}").Candidates), want)
	}
}

func TestAnAnalysisOfFormatOneGetsFindings(t *testing.T) {
	d := decoded(t, `{"verdict": "invalid", "diagnostic_only": true, "warnings": ["as it was"],
		"failures": [{"incarnation": "2-b", "message": "it crashed"}], "lane_order": ["l", "m"],
		"lanes": {"m": {}, "l": {"issues": [
			"of 8 measured requests, 1 failed and 0 are missing (arm b: output differs)", "in 2-b, a row is missing",
			"1-a and 2-b ran different cases", "between 1-a and 2-b, output differs in 1 of 4 cases",
			"between 1-a and 2-b, work differs in the counters of a phase"]}}}`)
	var found []string
	for _, f := range d.Findings {
		found = append(found, f.Lane+f.Arm+":"+string(f.Code))
	}
	Equal(t, "findings", strings.Join(found, " "), "B:launch_failed l:requests_failed l:rows_unaccounted "+
		"l:different_cases l:output_differs l:work_differs :diagnostic_only")
	Says(t, d.Warnings, "as it was", "diagnostic only")
}

func TestAStoredFailureGetsItsArm(t *testing.T) {
	for stored, arm := range map[string]string{
		`"dropped": "C"`:                   "C",
		`"incarnation": "1-a"`:             "A",
		`"incarnation": "1-a", "arm": "B"`: "B",
		`"incarnation": "1-a", "message": "workload trace: it ended"`: "",
	} {
		Equal(t, stored, decoded(t, `{"candidates": {}, "failures": [{`+stored+`}]}`).Failures[0].Arm, arm)
	}
}
