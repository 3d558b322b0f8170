package study

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxNameInStep keeps a step's name within the limit on names.
const maxNameInStep = 150

// Subject is what a study searches.
type Subject struct {
	Spec *pb.StudySpec
	// Outline is the plan with all its arms, and no blocks.
	Outline *pb.Schedule
	// BlocksPerRepeat is 1, or the number of lanes that have launches of their own.
	BlocksPerRepeat int
}

// NewSubject checks a study's plan. The seed is for a plan that has none.
func NewSubject(spec *pb.StudySpec, seed uint64) (Subject, error) {
	outline, err := plans.Expand(spec.GetPlan(), plans.Options{Seed: seed, ListOnly: true})
	if err != nil {
		return Subject{}, err
	}
	s := Subject{Spec: spec, Outline: outline}
	one := &pb.Selection{Arms: choose(""), Lanes: spec.Plan.GetSelection().GetLanes(), MinRepeats: 1}
	if spec.Plan.GetSelection().GetAnyRegression() {
		// A bisection has narrowed the lanes, and the plan's own arm may have no value for its variable.
		one = proto.CloneOf(spec.Plan.Selection)
		one.MinRepeats = 1
	}
	_, first, err := s.expand(one)
	s.BlocksPerRepeat = len(first.GetBlocks())
	return s, err
}

// PlanOf returns the plan and the schedule of a study's step, which is numbered from 1.
func (s Subject) PlanOf(study string, number int, step *pb.StudyStep) (*pb.Plan, *pb.Schedule, error) {
	selection := proto.CloneOf(step.Selection)
	selection.Study = study
	selection.Name = fmt.Sprintf("%s, step %d", text.Clip(s.Outline.Name, maxNameInStep), number)
	return s.expand(selection)
}

func (s Subject) expand(selection *pb.Selection) (*pb.Plan, *pb.Schedule, error) {
	plan := proto.CloneOf(s.Spec.Plan)
	plan.Selection = selection
	schedule, err := plans.Expand(plan, plans.Options{Seed: s.Outline.Seed})
	return plan, schedule, err
}
