package study

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// MaxRevisions is the most values that a bisection takes, both ends included.
const MaxRevisions = 10_000

// revisionsAtOnce is how many values one expansion checks, which keeps it within the limits on a plan's size.
const revisionsAtOnce = 64

// BisectedArm is the selection with which a bisection's plan is loaded and sent: its arm, at the good end.
func BisectedArm(b *pb.Bisection) *pb.Selection {
	selection := atRevisions(b, b.Revisions[0])
	selection.Study = Bisect
	return selection
}

// atRevisions chooses the bisection's arm once for each revision.
func atRevisions(b *pb.Bisection, revisions ...*pb.Revision) *pb.Selection {
	selection := &pb.Selection{AnyRegression: true, DropFailedArms: new(false)}
	if b.Lane != "" {
		selection.Lanes = []string{b.Lane}
	}
	if b.Metric != "" {
		selection.Gates = []*pb.Gate{{Metric: b.Metric}}
	}
	for _, revision := range revisions {
		values := map[string]string{b.Variable: revision.Value}
		choice := &pb.ArmChoice{Arm: b.Arm, Name: nameOf(revision), Vars: values}
		selection.Arms = append(selection.Arms, choice)
	}
	return selection
}

func nameOf(revision *pb.Revision) string { return cmp.Or(revision.GetName(), revision.GetValue()) }

func bisectCost(s Subject) (Cost, error) {
	if err := checkBisection(s); err != nil {
		return Cost{}, err
	}
	test := leastTestBlocks * s.launchesPerPairBlock()
	suspects := len(s.Spec.Bisection.Revisions) - 1
	if suspects == 1 {
		return Cost{Expected: test, Least: test}, nil
	}
	halvings := math.Log2(float64(suspects))
	return Cost{
		// Noise, skipped values and probes side by side take about half as many again.
		Expected: 2*test + int(math.Ceil(1.5*halvings))*s.launchesPerPairBlock(),
		Least:    2*test + int(math.Ceil(halvings))*s.launchesPerPairBlock(),
	}, nil
}

// launchesPerPairBlock is what one block of two arms costs.
func (s Subject) launchesPerPairBlock() int {
	return s.LaunchesOf(&pb.Selection{Arms: choose("", ""), MinRepeats: 1})
}

func checkBisection(s Subject) error {
	b := s.Spec.GetBisection()
	switch count := len(b.GetRevisions()); {
	case count < 2:
		return fmt.Errorf("bisect needs a good value and a bad one, and has %s", text.Count(count, "value"))
	case count > MaxRevisions:
		return fmt.Errorf("bisect has %d values, past the limit of %d", count, MaxRevisions)
	case !proto.Equal(s.Spec.Plan.Selection, BisectedArm(b)):
		return errors.New("the plan of a bisection must select its arm at the good value, with any_regression")
	}
	values, names := map[string]bool{}, map[string]bool{}
	for _, revision := range b.Revisions {
		if err := plans.CheckValue(revision.GetValue()); err != nil {
			return err
		}
		if values[revision.Value] || names[nameOf(revision)] {
			return fmt.Errorf("the value %q is given twice", nameOf(revision))
		}
		values[revision.Value] = true
		names[nameOf(revision)] = true
	}
	return s.checkEveryRevision()
}

// checkEveryRevision finds a value that the plan cannot take, which would otherwise end the search halfway.
func (s Subject) checkEveryRevision() error {
	b := s.Spec.Bisection
	plan := proto.CloneOf(s.Spec.Plan)
	for revisions := range slices.Chunk(b.Revisions, revisionsAtOnce) {
		plan.Selection = atRevisions(b, revisions...)
		if _, err := plans.Expand(plan, plans.Options{ListOnly: true}); err != nil {
			return err
		}
	}
	return nil
}
