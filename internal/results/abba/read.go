package abba

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxFileBytes = 512 << 20
	maxRequests  = 2_000_000
)

// Experiment is a file in our terms.
type Experiment struct {
	Snapshot *pb.Snapshot
	// records holds each block's.
	records  [][]*pb.Record
	requests int
}

// Records yields an attempt's records in order.
func (e *Experiment) Records(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		for _, record := range e.records[attempt.Key.Block-1] {
			if !yield(record, nil) {
				return
			}
		}
	}
}

// Read converts a file. Equal output and work are required, and its threshold is a gate on each lane.
func Read(name string, content io.Reader) (*Experiment, error) {
	source, err := io.ReadAll(io.LimitReader(text.Decode(content), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	f, err := parse(source)
	if err != nil {
		return nil, err
	}
	s := &pb.Schedule{Name: name, Arms: []*pb.Arm{{Name: "A"}, {Name: "B"}}, DiagnosticOnly: f.DiagnosticOnly}
	e := &Experiment{Snapshot: &pb.Snapshot{Schedule: s, Experiment: &pb.Experiment{
		Id: fmt.Sprintf("%.6x", sha256.Sum256(source)), State: pb.ExperimentState_EXPERIMENT_STATE_FINISHED,
	}}}
	for _, laneName := range slices.Sorted(maps.Keys(f.Lanes)) {
		if err := e.addLane(laneName, cmp.Or(f.Lanes[laneName], &lane{}), f.Threshold); err != nil {
			return nil, fmt.Errorf("lane %s: %w", laneName, err)
		}
	}
	s.MinRepeats = s.MaxRepeats
	if f.StoppingRule != nil {
		s.StoppingRuleLost = *f.StoppingRule
	} else if f.exportedByUs() {
		e.note(finding.StoppingRuleUnknown, "this export does not say whether its experiment had a stopping rule; "+
			"if it had one, the bounds here are too narrow, so analyse its bundle")
	}
	return e, nil
}

// note passes a finding to the analysis, as an agent would at the end of a launch.
func (e *Experiment) note(code finding.Code, message string) {
	firstBlock := e.records[0]
	stop := firstBlock[len(firstBlock)-1].GetStop()
	stop.Warnings = append(stop.Warnings, message)
	stop.Notices = append(stop.Notices, code.Notice(message))
}

// exportedByUs knows our files by a field that we add to each row.
func (f *file) exportedByUs() bool {
	for _, l := range f.Lanes {
		for _, i := range l.Incarnations {
			if slices.ContainsFunc(i.Rows, func(r jsonobject.Object) bool { return r["output_sha256"] != nil }) {
				return true
			}
		}
	}
	return false
}

func parse(source []byte) (*file, error) {
	if len(source) > maxFileBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxFileBytes>>20)
	}
	f := &file{}
	err := json.Unmarshal(source, f)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("it is neither a whole bundle nor JSON: line %d: %w", 1+bytes.Count(source[:syntax.Offset], []byte("\n")), err)
	}
	switch {
	case f.Schema != schema:
		return nil, fmt.Errorf("its schema is %.80q; analyze reads a bundle or %s", f.Schema, schema)
	case err != nil:
		return nil, plainly(err)
	case len(f.Lanes) == 0:
		return nil, errors.New("it has no lanes")
	case f.Threshold != nil && *f.Threshold <= -100:
		return nil, errors.New("its threshold must be above -100%")
	}
	return f, nil
}

func plainly(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	return err
}

func metricOf(field string) *metric.Metric {
	for _, m := range metric.All {
		if isFigure(m) && cmp.Or(fieldOf[m.Name], m.Name) == field {
			return m
		}
	}
	return metric.Find(metric.ImportedPrefix + field)
}

// isFigure reports whether a row has a field for the metric, apart from its usage.
func isFigure(m *metric.Metric) bool {
	return m.Scope == metric.PerRequest && m.Better != metric.Neither && !m.Share
}

func (e *Experiment) addLane(name string, l *lane, threshold *float64) error {
	s, primary := e.Snapshot.Schedule, metricOf(l.PrimaryMetric)
	if primary == nil {
		return errors.New("it has no primary_metric")
	}
	spec := &pb.Lane{Name: name, Family: name, Cache: pb.Cache_CACHE_AS_IS, PrimaryMetric: primary.Name, EqualOutput: true, EqualWork: true}
	byArm, names := map[string][]int{}, map[string]bool{"": true}
	for at, i := range l.Incarnations {
		if i.Arm != "A" && i.Arm != "B" || names[i.Name] {
			return fmt.Errorf("incarnation %d needs a name of its own, and A or B as its arm", at+1)
		}
		byArm[i.Arm], names[i.Name] = append(byArm[i.Arm], at), true
		addPhases(spec, i.Phases)
	}
	if len(byArm["A"]) != len(byArm["B"]) || len(byArm) == 0 {
		return fmt.Errorf("%d incarnations of A and %d of B cannot be paired", len(byArm["A"]), len(byArm["B"]))
	} else if !slices.ContainsFunc(spec.Phases, isMeasured) {
		return errors.New("it has no measured phase")
	}
	s.Lanes = append(s.Lanes, spec)
	if threshold != nil {
		s.Gates = append(s.Gates, &pb.Gate{
			Lane: name, Metric: primary.Name, Stat: metric.Mean, Limit: &pb.Gate_MaxRegressionPercent{MaxRegressionPercent: *threshold},
		})
	}
	// Each arm's nth launch pairs with the other's, and two pairs make a block.
	for first := 0; first < len(byArm["A"]); first += 2 {
		halves := map[int]uint32{}
		for pair := first; pair < min(first+2, len(byArm["A"])); pair++ {
			halves[byArm["A"][pair]], halves[byArm["B"][pair]] = uint32(pair-first), uint32(pair-first)
		}
		if err := e.addBlock(l, uint32(first/2+1), halves); err != nil {
			return err
		}
	}
	return nil
}

func isMeasured(p *pb.Phase) bool { return p.Kind == pb.PhaseKind_PHASE_KIND_MEASURED }

func addPhases(spec *pb.Lane, phases []phase) {
	for _, p := range phases {
		kind := pb.PhaseKind_PHASE_KIND_WARMUP
		if strings.HasPrefix(p.Name, "measured") {
			kind = pb.PhaseKind_PHASE_KIND_MEASURED
		}
		if !slices.ContainsFunc(spec.Phases, func(known *pb.Phase) bool { return known.Name == p.Name }) {
			spec.Phases = append(spec.Phases, &pb.Phase{Name: p.Name, Kind: kind})
		}
	}
}

// addBlock adds a block of the latest lane, given the half of each of its incarnations.
func (e *Experiment) addBlock(l *lane, repeat uint32, halves map[int]uint32) error {
	s := e.Snapshot.Schedule
	block := &pb.Block{Number: uint32(len(s.Blocks) + 1), Repeat: repeat, Lanes: []uint32{uint32(len(s.Lanes) - 1)}}
	var records []*pb.Record
	for _, at := range slices.Sorted(maps.Keys(halves)) {
		i := &l.Incarnations[at]
		for _, p := range i.Phases {
			for _, count := range []int{p.Expected, p.SummaryExpected, p.Completed, p.Failed, p.Missing} {
				if count < 0 || count > maxRequests-e.requests {
					return fmt.Errorf("%s, %s: a count is negative, or past the limit of %d requests in a file", i.Name, p.Name, maxRequests)
				}
			}
			e.requests += p.Completed + p.Failed
		}
		arm := uint32(i.Arm[0] - 'A')
		block.Incarnations = append(block.Incarnations, &pb.Incarnation{Name: i.Name, Arm: arm, Half: halves[at]})
		more, err := i.records(s.Lanes[len(s.Lanes)-1], l.PrimaryMetric)
		if err != nil {
			return fmt.Errorf("%s: %w", i.Name, err)
		}
		records = append(records, more...)
	}
	s.Blocks, s.MaxRepeats, e.records = append(s.Blocks, block), max(s.MaxRepeats, repeat), append(e.records, records)
	e.Snapshot.Attempts = append(e.Snapshot.Attempts, &pb.Attempt{
		Key: &pb.AttemptKey{Block: block.Number, Attempt: 1}, State: pb.AttemptState_ATTEMPT_STATE_COMPLETE,
	})
	return nil
}

func (i *incarnation) records(spec *pb.Lane, primaryField string) (records []*pb.Record, err error) {
	rows := map[string][]*pb.Row{}
	for at, fields := range i.Rows {
		converted, err := convertRow(fields, spec, primaryField)
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", at+1, err)
		}
		rows[converted.Phase] = append(rows[converted.Phase], converted)
	}
	for _, p := range i.Phases {
		start := &pb.PhaseStart{Lane: spec.Name, Phase: p.Name, Cases: uint32(max(p.Expected, p.SummaryExpected))}
		records = append(records, &pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
		all := p.withUnlisted(rows[p.Name], spec.Name)
		for _, r := range all {
			records = append(records, &pb.Record{Body: &pb.Record_Row{Row: r}})
		}
		end := &pb.PhaseEnd{Lane: spec.Name, Phase: p.Name, Started: uint32(len(all) + p.Missing)}
		if len(all) > int(start.Cases) {
			end.Started = start.Cases
		}
		records = append(records, &pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
	}
	stop := &pb.Stop{}
	for _, issue := range i.Issues {
		message := "the file notes an issue: " + text.Clip(string(issue), 300)
		stop.Warnings = append(stop.Warnings, message)
		stop.Notices = append(stop.Notices, finding.FileIssue.Notice(message))
	}
	records = append(records, &pb.Record{Body: &pb.Record_Stop{Stop: stop}})
	for _, record := range records {
		record.Incarnation = i.Name
	}
	return records, nil
}

// withUnlisted adds rows for the requests that the file only counts: failures, and all that were not measured.
func (p phase) withUnlisted(rows []*pb.Row, lane string) []*pb.Row {
	unlisted := analysis.Counts{Failed: p.Failed}
	if !strings.HasPrefix(p.Name, "measured") {
		unlisted.Completed = p.Completed
	}
	for _, r := range rows {
		if !r.Ok {
			unlisted.Failed--
		}
	}
	for n := range unlisted.Completed + max(0, unlisted.Failed) {
		r := &pb.Row{Lane: lane, Phase: p.Name, CaseId: fmt.Sprintf("(unlisted %d)", n+1), Turn: 1, Ok: n < unlisted.Completed}
		if rows = append(rows, r); !r.Ok {
			r.Error = "the file counts a failure that it has no row of"
		}
	}
	return rows
}
