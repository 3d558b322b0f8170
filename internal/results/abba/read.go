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

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxFileBytes = 512 << 20
	maxRequests  = 2_000_000
)

// Experiment is a file in our terms.
type Experiment struct {
	Snapshot *pb.Snapshot

	recordsByBlock [][]*pb.Record
	requests       int
	simulated      bool
}

// Records yields an attempt's records in order.
func (e *Experiment) Records(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		for _, record := range e.recordsByBlock[attempt.Key.Block-1] {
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
	finished := &pb.Experiment{Id: fmt.Sprintf("%.6x", sha256.Sum256(source)), State: experiment.Finished}
	e := &Experiment{Snapshot: &pb.Snapshot{Schedule: s, Experiment: finished}, simulated: f.Simulated}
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
	if f.Objection != "" {
		e.note(finding.ExportedObjection, "the experiment that this file came from had more gates and checks, and "+
			"did not clear the candidate ("+text.Clip(f.Objection, 300)+")")
	}
	return e, nil
}

// note passes a finding to the analysis, as an agent would at the end of a launch.
func (e *Experiment) note(code finding.Code, message string) {
	firstBlock := e.recordsByBlock[0]
	addNotice(firstBlock[len(firstBlock)-1].GetStop(), code, message)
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
		line := 1 + bytes.Count(source[:syntax.Offset], []byte("\n"))
		return nil, fmt.Errorf("it is neither a whole bundle nor JSON: line %d: %w", line, err)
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

func (e *Experiment) addLane(name string, l *lane, threshold *float64) error {
	primary := metricOf(l.PrimaryMetric)
	if primary == nil {
		return errors.New("it has no primary_metric")
	}
	blocks, err := l.blocks()
	if err != nil {
		return err
	}
	spec := &pb.Lane{
		Name:          name,
		Family:        name,
		Phases:        l.phases(),
		Cache:         pb.Cache_CACHE_AS_IS,
		PrimaryMetric: primary.Name,
		EqualOutput:   true,
		EqualWork:     true,
	}
	if !slices.ContainsFunc(spec.Phases, isMeasured) {
		return errors.New("it has no measured phase")
	}
	s := e.Snapshot.Schedule
	s.Lanes = append(s.Lanes, spec)
	if threshold != nil {
		limit := &pb.Gate_MaxRegressionPercent{MaxRegressionPercent: *threshold}
		s.Gates = append(s.Gates, &pb.Gate{Lane: name, Metric: primary.Name, Stat: metric.Mean, Limit: limit})
	}
	for i, launches := range blocks {
		if err := e.addBlock(uint32(i+1), launches, l.PrimaryMetric); err != nil {
			return err
		}
	}
	return nil
}

// launch is an incarnation with its half of a block.
type launch struct {
	*incarnation
	half uint32
}

// blocks groups a lane's incarnations. Each arm's nth pairs with the other's, and two pairs make a block.
func (l *lane) blocks() ([][]launch, error) {
	var blocks [][]launch
	launchesOf := map[string]int{}
	taken := map[string]bool{}
	for at := range l.Incarnations {
		i := &l.Incarnations[at]
		if i.Name == "" || taken[i.Name] || i.Arm != "A" && i.Arm != "B" {
			return nil, fmt.Errorf("incarnation %d needs a name of its own, and A or B as its arm", at+1)
		}
		taken[i.Name] = true
		pair := launchesOf[i.Arm]
		launchesOf[i.Arm]++
		if pair/2 == len(blocks) {
			blocks = append(blocks, nil)
		}
		blocks[pair/2] = append(blocks[pair/2], launch{incarnation: i, half: uint32(pair % 2)})
	}
	if launchesOf["A"] != launchesOf["B"] || len(blocks) == 0 {
		return nil, fmt.Errorf("%d incarnations of A and %d of B cannot be paired", launchesOf["A"], launchesOf["B"])
	}
	return blocks, nil
}

// phases lists those of all the lane's incarnations, each once.
func (l *lane) phases() []*pb.Phase {
	var phases []*pb.Phase
	listed := map[string]bool{}
	for _, i := range l.Incarnations {
		for _, p := range i.Phases {
			if listed[p.Name] {
				continue
			}
			listed[p.Name] = true
			kind := pb.PhaseKind_PHASE_KIND_WARMUP
			if p.isMeasured() {
				kind = pb.PhaseKind_PHASE_KIND_MEASURED
			}
			phases = append(phases, &pb.Phase{Name: p.Name, Kind: kind})
		}
	}
	return phases
}

func isMeasured(p *pb.Phase) bool { return p.Kind == pb.PhaseKind_PHASE_KIND_MEASURED }

// addBlock adds a block of the latest lane, with one complete attempt.
func (e *Experiment) addBlock(repeat uint32, launches []launch, primaryField string) error {
	s := e.Snapshot.Schedule
	latestLane := len(s.Lanes) - 1
	block := &pb.Block{Number: uint32(len(s.Blocks) + 1), Repeat: repeat, Lanes: []uint32{uint32(latestLane)}}
	var records []*pb.Record
	for _, l := range launches {
		if err := e.countRequests(l.incarnation); err != nil {
			return err
		}
		more, err := l.records(s.Lanes[latestLane], primaryField)
		if err != nil {
			return fmt.Errorf("%s: %w", l.Name, err)
		}
		if e.simulated {
			ready := &pb.Record_Ready{Ready: &pb.Ready{Simulated: true}}
			records = append(records, &pb.Record{Incarnation: l.Name, Body: ready})
		}
		records = append(records, more...)
		arm := uint32(experiment.ArmOf(l.Arm))
		block.Incarnations = append(block.Incarnations, &pb.Incarnation{Name: l.Name, Arm: arm, Half: l.half})
	}
	s.Blocks = append(s.Blocks, block)
	s.MaxRepeats = max(s.MaxRepeats, repeat)
	e.recordsByBlock = append(e.recordsByBlock, records)
	e.Snapshot.Attempts = append(e.Snapshot.Attempts, &pb.Attempt{
		Key:   &pb.AttemptKey{Block: block.Number, Attempt: 1},
		State: experiment.AttemptComplete,
	})
	return nil
}

// countRequests keeps a file within its limit, since each request that it counts becomes a row.
func (e *Experiment) countRequests(i *incarnation) error {
	for _, p := range i.Phases {
		counts := []int{p.Expected, p.SummaryExpected, p.Completed, p.Failed, p.Missing}
		if slices.Min(counts) < 0 || slices.Max(counts) > maxRequests-e.requests {
			return fmt.Errorf("%s, %s: a count is negative, or past the limit of %d requests in a file",
				i.Name, p.Name, maxRequests)
		}
		e.requests += p.Completed + p.Failed
	}
	return nil
}
