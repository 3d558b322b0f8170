package abba

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/export"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrNotTwoArms is returned for an experiment that the schema cannot hold.
var ErrNotTwoArms = errors.New("an ABBA file holds exactly two arms; use the format jsonl or bundle")

// ErrSearches is returned for another: its launches sent different loads, and the schema would compare their rows.
var ErrSearches = errors.New("an ABBA file cannot hold a lane that searches; use the format jsonl or bundle")

// Write writes an experiment as a file. A lane whose primary metric is no figure of a row gets e2e.
func Write(to io.Writer, snapshot *pb.Snapshot, records analysis.Records) error {
	if len(snapshot.Schedule.Arms) != 2 {
		return ErrNotTwoArms
	}
	if slices.ContainsFunc(snapshot.Schedule.Lanes, func(lane *pb.Lane) bool { return lane.Search != nil }) {
		return ErrSearches
	}
	judged, err := analysis.Analyze(snapshot, records)
	if err != nil {
		return err
	}
	snapshot = withFiguresAsPrimaries(snapshot)
	detailed, err := analysis.AnalyzeEveryMismatch(snapshot, records)
	if err != nil {
		return err
	}
	rows, err := measuredRows(snapshot, records)
	if err != nil {
		return err
	}
	f := &file{
		Schema:              schema,
		DiagnosticOnly:      judged.DiagnosticOnly || !judged.Finished(),
		PerformanceEligible: judged.PerformanceEligible,
		RecommendCandidate:  judged.RecommendCandidate,
		GateStatus:          string(judged.Verdict),
		P95Method:           "nearest-rank ceil(0.95*n)",
		Threshold:           tightestThreshold(snapshot.Schedule),
		StoppingRule:        new(LosesStoppingRule(snapshot.Schedule)),
		Simulated:           judged.Simulated,
		Objection:           objection(judged),
		Lanes:               map[string]*lane{},
	}
	for name, l := range detailed.Lanes {
		f.Lanes[name] = fileLane(l, rows[name])
	}
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", " ")
	return encoder.Encode(f)
}

// carried holds the findings that a file has fields for.
var carried = []finding.Code{finding.DiagnosticOnly, finding.Unfinished, finding.StoppingRuleLost}

// objection takes the first, since a document has its gravest findings first.
func objection(judged *document.Document) string {
	for _, f := range judged.Findings {
		if f.Effect != finding.Note && !slices.Contains(carried, f.Code) {
			return f.Message
		}
	}
	return ""
}

// withFiguresAsPrimaries is needed because the schema takes every field that it does not know for a cost.
func withFiguresAsPrimaries(snapshot *pb.Snapshot) *pb.Snapshot {
	snapshot = proto.CloneOf(snapshot)
	for _, spec := range snapshot.Schedule.Lanes {
		if m := metric.Find(spec.PrimaryMetric); !isFigure(m) || !slices.Contains(metric.All, m) {
			spec.PrimaryMetric = metric.E2E.Name
		}
	}
	return snapshot
}

// rowSet is the measured rows of one lane in one incarnation.
type rowSet struct {
	rows    []jsonobject.Object
	caseIDs map[string]bool
}

type rowsByIncarnation map[string]rowSet

// measuredRows converts the rows that count, by lane.
func measuredRows(snapshot *pb.Snapshot, records analysis.Records) (map[string]rowsByIncarnation, error) {
	byLane := map[string]rowsByIncarnation{}
	for _, spec := range snapshot.Schedule.Lanes {
		byLane[spec.Name] = rowsByIncarnation{}
	}
	for r, err := range export.Rows(snapshot, experiment.Counted(snapshot), records) {
		if err != nil {
			return nil, err
		}
		if !r.Measured {
			continue
		}
		fields, err := fileRow(r)
		if err != nil {
			return nil, err
		}
		set := byLane[r.Lane][r.Incarnation]
		if set.caseIDs == nil {
			set.caseIDs = map[string]bool{}
		}
		set.rows = append(set.rows, fields)
		set.caseIDs[caseID(r.CaseId, r.Phase, r.Turn)] = true
		byLane[r.Lane][r.Incarnation] = set
	}
	return byLane, nil
}

// LosesStoppingRule reports whether the experiment could stop early, by a rule that a file has no room for.
func LosesStoppingRule(s *pb.Schedule) bool { return s.MinRepeats < s.MaxRepeats || s.StoppingRuleLost }

// tightestThreshold stands for all the deciding gates on the lanes' primary metrics, since a file has room for one.
func tightestThreshold(s *pb.Schedule) *float64 {
	primaries := map[string]string{}
	for _, spec := range s.Lanes {
		primaries[spec.Name] = spec.PrimaryMetric
	}
	var limits []float64
	for _, gate := range s.Gates {
		limit, relative := gate.Limit.(*pb.Gate_MaxRegressionPercent)
		if relative && !gate.WarnOnly && gate.Metric == primaries[gate.Lane] {
			limits = append(limits, limit.MaxRegressionPercent)
		}
	}
	if len(limits) == 0 {
		return nil
	}
	return new(slices.Min(limits))
}

func fileSummary(s document.Summary, field string) *summary {
	converted := &summary{Field: field, Count: s.Count, Median: s.Median, P95: s.P95}
	converted.Spread.Min = s.Min
	converted.Spread.Max = s.Max
	converted.Spread.Range = s.Max - s.Min
	return converted
}

func fileLane(from *document.Lane, rows rowsByIncarnation) *lane {
	l := &lane{PrimaryMetric: fieldOf(from.PrimaryMetric), Arms: map[string]*summary{}}
	for letter, arm := range from.Arms {
		l.Arms[letter] = fileSummary(arm.Metrics[from.PrimaryMetric], l.PrimaryMetric)
	}
	expectedCases := map[string]int{}
	for _, i := range from.Incarnations {
		converted := incarnation{
			Name:        i.Incarnation,
			Arm:         i.Arm,
			Issues:      []json.RawMessage{},
			Denominator: i.Measured,
			Rows:        rows[i.Incarnation].rows,
			Metrics: map[string]*summary{
				"primary":           fileSummary(i.Metrics[from.PrimaryMetric], l.PrimaryMetric),
				fieldOf(serverTTFT): fileSummary(i.Metrics[serverTTFT], ""),
			},
		}
		for _, issue := range i.Issues {
			converted.Issues = append(converted.Issues, jsonobject.Encode(issue))
		}
		for _, p := range i.Phases {
			counted := phase{Name: p.Phase, Counts: p.Counts, SummaryExpected: p.Expected}
			converted.Phases = append(converted.Phases, counted)
		}
		l.Incarnations = append(l.Incarnations, converted)
		expectedCases[i.Incarnation] = i.Measured.Expected
	}
	for _, p := range from.Pairs {
		converted := filePair(p, rows[p.Baseline].caseIDs, rows[p.Candidate].caseIDs)
		converted.ExpectedCases = expectedCases[p.Baseline]
		l.Pairs = append(l.Pairs, converted)
	}
	return l
}

func filePair(from *document.Pair, baselineCases, candidateCases map[string]bool) pair {
	p := pair{
		A:           from.Baseline,
		B:           from.Candidate,
		SameCases:   maps.Equal(baselineCases, candidateCases),
		OutputEqual: from.OutputEqual,
		WorkEqual:   from.WorkEqual,
		DeltaReason: from.DeltaReason,
	}
	if from.PercentDelta != nil {
		p.PercentDelta = fileSummary(*from.PercentDelta, "")
	}
	cases := map[string]pairedCase{}
	for id := range baselineCases {
		if candidateCases[id] {
			cases[id] = pairedCase{CaseID: id, OutputEqual: true, WorkEqual: true, Reasons: []string{}}
		}
	}
	for _, m := range from.Mismatches {
		if m.Case != "" {
			id := caseID(m.Case, m.Phase, m.Turn)
			cases[id] = pairedCase{CaseID: id, OutputEqual: m.OutputEqual, WorkEqual: m.WorkEqual, Reasons: m.Reasons}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(cases)) {
		p.Cases = append(p.Cases, cases[id])
	}
	return p
}
