package abba

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// measurement holds the times of a real ABBA run, and what its own tool made of them: the median, p95, minimum and
// maximum of each incarnation, each arm, and each pair's deltas.
type measurement struct {
	E2E       [4][]float64
	Summaries [8][4]float64
}

func realFile(t *testing.T) (*file, measurement) {
	t.Helper()
	var m measurement
	content, err := os.ReadFile("testdata/measured.json")
	Must(t, err)
	Must(t, json.Unmarshal(content, &m))
	l := &lane{PrimaryMetric: "e2e"}
	for at, name := range []string{"1-a", "2-b", "3-b", "4-a"} {
		i := incarnation{Name: name, Arm: strings.ToUpper(name[2:])}
		for _, name := range []string{"prime", "measured", "measured-2"} {
			counts := document.Counts{Expected: 12, Attempted: 12, Completed: 12}
			i.Phases = append(i.Phases, phase{Name: name, Counts: counts, SummaryExpected: 12})
		}
		for n, e2e := range m.E2E[at] {
			fields, err := jsonobject.Parse(fmt.Sprintf(`{
				"case_id": "%d:%d", "iteration": %[2]d, "phase": "measured", "ok": true, "body_sha256": "%[1]d",
				"prompt_tokens": 7702, "output_token_ids": [785], "deltas": {"tokens_total": 1},
				"speculative_work": {"rounds{w=\"1\"}": 0}, "e2e": %[3]v, "own": %[3]v,
				"core_token_timestamps_ns": [82040116285], "performance": {"ingress_ns": 82021038909}
			}`, n%12, 1+n/12, e2e))
			Must(t, err)
			i.Rows = append(i.Rows, fields)
		}
		l.Incarnations = append(l.Incarnations, i)
	}
	return &file{Schema: schema, DiagnosticOnly: true, Threshold: new(3.0), Lanes: map[string]*lane{"l": l}}, m
}

func read(t *testing.T, f *file) *Experiment {
	t.Helper()
	e, err := Read("f", bytes.NewReader(jsonobject.Encode(f)))
	Must(t, err)
	return e
}

func analyze(t *testing.T, f *file) *document.Document {
	t.Helper()
	e := read(t, f)
	d, err := analysis.Analyze(e.Snapshot, e.Records)
	Must(t, err)
	return d
}

func TestARealRunIsReproduced(t *testing.T) {
	for _, primary := range []string{"e2e", "own"} {
		f, m := realFile(t)
		f.Lanes["l"].PrimaryMetric = primary
		d := analyze(t, f)
		l := d.Lanes["l"]
		var got []document.Summary
		for _, i := range l.Incarnations {
			got = append(got, i.Metrics[l.PrimaryMetric])
		}
		got = append(got, l.Arms["A"].Metrics[l.PrimaryMetric], l.Arms["B"].Metrics[l.PrimaryMetric])
		got = append(got, *l.Pairs[0].PercentDelta, *l.Pairs[1].PercentDelta)
		for i, s := range got {
			for j, figure := range []document.Number{s.Median, s.P95, s.Min, s.Max} {
				Near(t, fmt.Sprint("summary ", i, j), figure, m.Summaries[i][j], 1e-9)
			}
		}
		gate := d.Gates[0]
		Equal(t, "effect", fmt.Sprintf("%.3f %.3f %.3f", gate.Percent, gate.Low, gate.High), "12.665 -22.678 64.162")
		Equal(t, "verdict", d.Verdict, document.Inconclusive)
		Equal(t, "eligible", d.PerformanceEligible, false)
		Near(t, "server_ttft", l.Arms["A"].Metrics["server_ttft"].Mean, 0.019077376, 1e-12)
	}
}

func TestEachKindOfDamageIsTheReasonOfItsCase(t *testing.T) {
	set := func(field, value string) func(*incarnation) {
		return func(i *incarnation) { i.Rows[13][field] = json.RawMessage(value) }
	}
	for reason, damage := range map[string]func(*incarnation){
		"missing in launch 3-b":           func(i *incarnation) { i.Rows = slices.Delete(i.Rows, 13, 14) },
		"failed in launch 3-b":            set("ok", "false"),
		"output token ids differ":         set("output_token_ids", "[786]"),
		"no output to compare":            set("output_token_ids", "null"),
		"counter tokens_total: 1 and 2":   set("deltas", `{"tokens_total": 2}`),
		`counter rounds{w="1"}: 0 and 1`:  set("speculative_work", `{"rounds{w=\"1\"}": 1}`),
		"the request differs":             set("body_sha256", `"other"`),
		"prompt tokens: 7702 and unknown": set("prompt_tokens", "null"),
	} {
		f, _ := realFile(t)
		damage(&f.Lanes["l"].Incarnations[2])
		d := analyze(t, f)
		pairs := d.Lanes["l"].Pairs
		Equal(t, reason, d.Verdict, document.Invalid)
		Equal(t, reason+": mismatches", fmt.Sprint(len(pairs[0].Mismatches), len(pairs[1].Mismatches)), "0 1")
		Equal(t, reason+": delta", pairs[1].PercentDelta, nil)
		Says(t, fmt.Sprint(pairs[1].Mismatches), "1:2", reason)

		var written bytes.Buffer
		e := read(t, f)
		Must(t, Write(&written, e.Snapshot, e.Records))
		Says(t, written.String(), strings.ReplaceAll(reason, `"`, `\"`), `"historical_gate_status": "invalid"`)
	}
}

func TestPhaseCountsThatTheRowsDoNotShowAreBelieved(t *testing.T) {
	for _, counts := range []document.Counts{
		{Expected: 13}, {Expected: 12, Failed: 1}, {Expected: 12, Missing: 1}, {Expected: 11},
	} {
		f, _ := realFile(t)
		f.Lanes["l"].Incarnations[0].Phases[1] = phase{Name: "measured", Counts: counts}
		Equal(t, fmt.Sprint(counts), analyze(t, f).Verdict, document.Invalid)
	}
}

func TestOnePairIsInconclusive(t *testing.T) {
	f, _ := realFile(t)
	f.Lanes["l"].Incarnations = f.Lanes["l"].Incarnations[:2]
	d := analyze(t, f)
	Equal(t, "verdict", d.Verdict, document.Inconclusive)
	Says(t, d.Reasons, "at least two launches")
}

func TestWrongFilesAreRefused(t *testing.T) {
	for cause, damage := range map[string]func(*file){
		"its schema is":              func(f *file) { f.Schema = "other" },
		"no lanes":                   func(f *file) { f.Lanes = nil },
		"no primary_metric":          func(f *file) { f.Lanes["l"] = nil },
		"1 incarnations of A and 2":  func(f *file) { f.Lanes["l"].Incarnations = f.Lanes["l"].Incarnations[:3] },
		"row 2: e2e is not a number": func(f *file) { f.Lanes["l"].Incarnations[0].Rows[1]["e2e"] = []byte(`"x"`) },
		"past the limit":             func(f *file) { f.Lanes["l"].Incarnations[0].Phases[0].Completed = 1 << 40 },
	} {
		f, _ := realFile(t)
		damage(f)
		_, err := Read("f", bytes.NewReader(jsonobject.Encode(f)))
		Says(t, fmt.Sprint(err), cause)
	}
}

func exported(t *testing.T, e *Experiment) *file {
	t.Helper()
	var written bytes.Buffer
	Must(t, Write(&written, e.Snapshot, e.Records))
	f, err := parse(written.Bytes())
	Must(t, err)
	return f
}

func TestAnExportSaysThatItLostItsStoppingRule(t *testing.T) {
	f, _ := realFile(t)
	e := read(t, f)
	Omits(t, analyze(t, f).Warnings, "stopping rule")
	fixed := exported(t, e)
	Equal(t, "a fixed size lost a rule", read(t, fixed).Snapshot.Schedule.StoppingRuleLost, false)
	Omits(t, analyze(t, fixed).Warnings, "stopping rule")

	s := e.Snapshot.Schedule
	s.MaxRepeats = 2
	s.Blocks = append(s.Blocks, &pb.Block{Number: 2, Repeat: 2, Lanes: []uint32{0}})
	Equal(t, "{min, max} lost a rule", read(t, exported(t, e)).Snapshot.Schedule.StoppingRuleLost, true)

	// The first release wrote this field, and nothing of a stopping rule.
	f.Lanes["l"].Incarnations[0].Rows[0]["output_sha256"] = json.RawMessage(`"ab"`)
	Says(t, analyze(t, f).Warnings, "does not say whether its experiment had a stopping rule")
}

func TestASimulationStaysOneThroughAnExport(t *testing.T) {
	f, _ := realFile(t)
	ofRealServers := analyze(t, exported(t, read(t, f)))
	Equal(t, "a real run is simulated", ofRealServers.Simulated, false)
	f.Simulated = true
	d := analyze(t, exported(t, read(t, f)))
	Equal(t, "simulated", d.Simulated, true)
	Equal(t, "verdict", d.Verdict, ofRealServers.Verdict)
}

func TestAnExportKeepsItsExperimentsObjection(t *testing.T) {
	f, _ := realFile(t)
	f.DiagnosticOnly = false
	for at, launch := range f.Lanes["l"].Incarnations {
		for _, row := range launch.Rows {
			row["e2e"] = jsonobject.Encode([]float64{2, 1, 1.001, 2.001}[at])
		}
	}
	Equal(t, "a sound gain is recommended", analyze(t, exported(t, read(t, f))).RecommendCandidate, true)

	// The file has no room for this gate, which the candidate fails.
	e := read(t, f)
	s := e.Snapshot.Schedule
	s.Gates = append(s.Gates, &pb.Gate{Lane: "l", Metric: "e2e", Stat: "mean", Limit: &pb.Gate_Max{Max: 0.5}})
	d := analyze(t, exported(t, e))
	Equal(t, "recommended", d.RecommendCandidate, false)
	at := slices.IndexFunc(d.Findings, func(f document.Finding) bool { return f.Code == finding.ExportedObjection })
	Equal(t, "the objection is of one arm or launch", d.Findings[at].Arm+d.Findings[at].Detail.Incarnation, "")
}

func TestAGateThatOnlyWarnsIsNoThreshold(t *testing.T) {
	f, _ := realFile(t)
	e := read(t, f)
	s := e.Snapshot.Schedule
	s.Gates = append(s.Gates, &pb.Gate{
		Lane: "l", Metric: "e2e", Stat: "mean", WarnOnly: true,
		Limit: &pb.Gate_MaxRegressionPercent{MaxRegressionPercent: 1},
	})
	Equal(t, "threshold", *exported(t, e).Threshold, 3)
}
