package abba

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/export"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrNotTwoArms is returned for an experiment that the schema cannot hold.
var ErrNotTwoArms = errors.New("an ABBA file holds exactly two arms; use the format jsonl or bundle")

// measured is the rows of one lane in one incarnation, with their ids.
type measured struct {
	rows []jsonobject.Object
	ids  map[string]bool
}

// Write writes an experiment as a file. A lane whose primary metric is no figure of a row gets e2e.
func Write(to io.Writer, snapshot *pb.Snapshot, records analysis.Records) error {
	if len(snapshot.Schedule.Arms) != 2 {
		return ErrNotTwoArms
	}
	judged, err := analysis.Analyze(snapshot, records)
	if err != nil {
		return err
	}
	snapshot, primaries := proto.CloneOf(snapshot), map[string]*metric.Metric{}
	for _, spec := range snapshot.Schedule.Lanes {
		// The schema takes every field that it does not know for a cost.
		if m := metric.Find(spec.PrimaryMetric); !isFigure(m) || !slices.Contains(metric.All, m) {
			spec.PrimaryMetric = metric.E2E.Name
		}
		primaries[spec.Name] = metric.Find(spec.PrimaryMetric)
	}
	d, err := analysis.AnalyzeEveryMismatch(snapshot, records)
	if err != nil {
		return err
	}
	rows := map[[2]string]measured{}
	for r, err := range export.Rows(snapshot, analysis.Counted(snapshot), records) {
		if err != nil {
			return err
		} else if !r.Measured {
			continue
		}
		fields, err := fileRow(r, primaries[r.Lane])
		if err != nil {
			return err
		}
		key := [2]string{r.Lane, r.Incarnation}
		m := rows[key]
		if m.ids == nil {
			m.ids = map[string]bool{}
		}
		m.rows, m.ids[caseID(r.CaseId, r.Phase, r.Turn)] = append(m.rows, fields), true
		rows[key] = m
	}
	f := &file{
		Schema: schema, DiagnosticOnly: judged.DiagnosticOnly || !judged.Finished(), PerformanceEligible: judged.PerformanceEligible,
		RecommendCandidate: judged.RecommendCandidate, GateStatus: string(judged.Verdict), P95Method: "nearest-rank ceil(0.95*n)",
		Threshold: tightestThreshold(snapshot.Schedule.Gates, primaries), Lanes: map[string]*lane{},
		StoppingRule: new(LosesStoppingRule(snapshot.Schedule)),
	}
	for name, l := range d.Lanes {
		f.Lanes[name] = fileLane(l, func(incarnation string) measured { return rows[[2]string{name, incarnation}] })
	}
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", " ")
	return encoder.Encode(f)
}

// LosesStoppingRule reports whether the experiment could stop early, by a rule that a file has no room for.
func LosesStoppingRule(s *pb.Schedule) bool { return s.MinRepeats < s.MaxRepeats || s.StoppingRuleLost }

// tightestThreshold stands for all the deciding gates on the lanes' primary metrics, since a file has room for one.
func tightestThreshold(gates []*pb.Gate, primaries map[string]*metric.Metric) *float64 {
	var limits []float64
	for _, gate := range gates {
		limit, relative := gate.Limit.(*pb.Gate_MaxRegressionPercent)
		if relative && !gate.WarnOnly && gate.Metric == primaries[gate.Lane].Name {
			limits = append(limits, limit.MaxRegressionPercent)
		}
	}
	if len(limits) == 0 {
		return nil
	}
	return new(slices.Min(limits))
}

func fileSummary(s analysis.Summary, field string) *summary {
	converted := &summary{Field: field, Count: s.Count, Median: s.Median, P95: s.P95}
	converted.Spread.Min, converted.Spread.Max, converted.Spread.Range = s.Min, s.Max, s.Max-s.Min
	return converted
}

func fileLane(from *analysis.Lane, rowsOf func(string) measured) *lane {
	l := &lane{PrimaryMetric: cmp.Or(fieldOf[from.PrimaryMetric], from.PrimaryMetric), Arms: map[string]*summary{}}
	for letter, arm := range from.Arms {
		l.Arms[letter] = fileSummary(arm.Metrics[from.PrimaryMetric], l.PrimaryMetric)
	}
	expected := map[string]int{}
	for _, i := range from.Incarnations {
		converted := incarnation{
			Name: i.Incarnation, Arm: i.Arm, Issues: []json.RawMessage{}, Denominator: i.Measured, Rows: rowsOf(i.Incarnation).rows,
			Metrics: map[string]*summary{
				"primary": fileSummary(i.Metrics[from.PrimaryMetric], l.PrimaryMetric), fieldOf["server_ttft"]: fileSummary(i.Metrics["server_ttft"], ""),
			},
		}
		for _, issue := range i.Issues {
			quoted, _ := json.Marshal(issue)
			converted.Issues = append(converted.Issues, quoted)
		}
		for _, p := range i.Phases {
			converted.Phases = append(converted.Phases, phase{p.Phase, p.Counts, p.Expected})
		}
		l.Incarnations, expected[i.Incarnation] = append(l.Incarnations, converted), i.Measured.Expected
	}
	for _, p := range from.Pairs {
		converted := filePair(p, rowsOf(p.Baseline).ids, rowsOf(p.Candidate).ids)
		converted.ExpectedCases = expected[p.Baseline]
		l.Pairs = append(l.Pairs, converted)
	}
	return l
}

func filePair(from *analysis.Pair, a, b map[string]bool) pair {
	p := pair{
		A: from.Baseline, B: from.Candidate, SameCases: maps.Equal(a, b), OutputEqual: from.OutputEqual, WorkEqual: from.WorkEqual,
		DeltaReason: from.DeltaReason,
	}
	if from.PercentDelta != nil {
		p.PercentDelta = fileSummary(*from.PercentDelta, "")
	}
	cases := map[string]pairedCase{}
	for id := range a {
		if b[id] {
			cases[id] = pairedCase{id, true, true, []string{}}
		}
	}
	for _, m := range from.Mismatches {
		if id := caseID(m.Case, m.Phase, m.Turn); m.Case != "" {
			cases[id] = pairedCase{id, m.OutputEqual, m.WorkEqual, m.Reasons}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(cases)) {
		p.Cases = append(p.Cases, cases[id])
	}
	return p
}
