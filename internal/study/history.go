package study

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study/history"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// A history's study is one fresh experiment: the candidate from before its suspects against the one from after them.
// The plan's selection has those two arms, and a gate with a threshold of zero for each suspect.

const leastHistoryBlocks, mostHistoryBlocks = 2, 8

func suspectsOf(spec *pb.StudySpec) (*document.History, error) {
	h := &document.History{}
	if err := json.Unmarshal(spec.History, h); err != nil {
		return nil, fmt.Errorf("the suspects cannot be read: %w", err)
	}
	return h, nil
}

func historyCost(s Subject) (Cost, error) {
	h, err := suspectsOf(s.Spec)
	if err != nil {
		return Cost{}, err
	}
	isGateOf := func(gate *pb.Gate, c document.Change) bool { return gate.Lane == c.Lane && gate.Metric == c.Metric }
	gates := s.Spec.Plan.GetSelection().GetGates()
	if len(gates) == 0 || len(s.Outline.Arms) != 2 || !slices.EqualFunc(gates, h.Changes, isGateOf) {
		return Cost{}, errors.New("a confirmation needs two arms, and a gate for each suspect")
	}
	perRepeat := s.launchesPerRepeat()
	return Cost{Expected: mostHistoryBlocks * perRepeat, Least: leastHistoryBlocks * perRepeat}, nil
}

func (s Subject) launchesPerRepeat() int {
	return s.LaunchesOf(&pb.Selection{Arms: choose("", ""), MinRepeats: 1})
}

func advanceHistory(s State, d *document.Study) []*pb.StudyStep {
	// The study was checked, so they can be read.
	d.History, _ = suspectsOf(s.Spec)
	if len(s.Steps) == 0 {
		selection := proto.CloneOf(s.Spec.Plan.Selection)
		selection.MinRepeats = leastHistoryBlocks
		selection.MaxRepeats = uint32(min(mostHistoryBlocks, s.Room()/s.launchesPerRepeat()))
		selection.Seed = s.FreshSeed()
		title := s.Outline.Arms[1].Name + " against " + s.Outline.Arms[0].Name
		return []*pb.StudyStep{{Purpose: confirmationStep, Title: title, Selection: selection}}
	}
	if s.Busy() {
		return nil
	}
	d.Confirmation = s.Steps[0].Analysis
	// The gates only ask whether anything changed, and the changes give their answers.
	d.Findings = slices.DeleteFunc(findingsOf(d.Confirmation), func(f document.Finding) bool {
		return f.IsOfGate() || f.Code == finding.DiagnosticOnly
	})
	for i := range d.Changes {
		history.Judge(&d.Changes[i], d.ID, d.Confirmation)
	}
	verdict, outcome := history.Conclude(d.Changes)
	conclude(d, verdict, outcome)
	return nil
}
