package study

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study/history"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Suspects are changes that one experiment can test, since they lie between the same two candidates.
type Suspects []document.Change

// SuspectsIn groups the open suspects of a history. Those that look like regressions come first.
func SuspectsIn(h *document.History) (groups []Suspects) {
	for _, c := range h.Changes {
		if c.Status != document.Suspect || !c.Open {
			continue
		}
		at := slices.IndexFunc(groups, func(group Suspects) bool {
			first := group[0]
			return first.Earlier.Experiment == c.Earlier.Experiment && first.Later.Experiment == c.Later.Experiment &&
				first.Later.Arm == c.Later.Arm && (first.Direction == "") == (c.Direction == "")
		})
		if at < 0 {
			at = len(groups)
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], c)
	}
	rank := func(group Suspects) int {
		if slices.ContainsFunc(group, func(c document.Change) bool { return c.Direction == document.Worse }) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(groups, func(a, b Suspects) int { return rank(a) - rank(b) })
	return groups
}

// night is one of the two experiments that a confirmation takes an arm from.
type night struct {
	*pb.Snapshot
	point document.Point
	arm   *pb.Arm
}

func nightOf(stored *pb.Snapshot, point document.Point) night {
	n := night{Snapshot: stored, point: point}
	for _, arm := range stored.Schedule.Arms {
		if arm.Name == point.Arm {
			n.arm = arm
		}
	}
	return n
}

// Spec returns the study that tests the suspects, given their earlier and later experiments. An error says why no
// experiment could.
func (suspects Suspects) Spec(h *document.History, before, after *pb.Snapshot) (*pb.StudySpec, error) {
	earlier, later := nightOf(before, suspects[0].Earlier), nightOf(after, suspects[0].Later)
	if err := checkTestable(suspects[0], earlier, later); err != nil {
		return nil, err
	}
	plan := proto.CloneOf(later.Plan)
	plan.Selection = &pb.Selection{
		Name: later.Schedule.Name, Arms: []*pb.ArmChoice{earlier.lend("earlier"), later.lend("later")},
	}
	if !maps.Equal(earlier.armFiles(), later.armFiles()) {
		plan.Selection.Arms[0].Folder = "earlier"
		plan.Selection.Arms[1].Folder = "later"
	}
	tested := &document.History{Query: h.Query, Omitted: []document.Omission{}}
	spec := &pb.StudySpec{Kind: history.Kind, Plan: plan}
	for _, c := range suspects {
		plan.Selection.Lanes = append(plan.Selection.Lanes, later.laneFor(c))
		plan.Selection.Gates = append(plan.Selection.Gates, &pb.Gate{
			Lane: c.Lane, Metric: c.Metric, Stat: metric.Mean, Limit: &pb.Gate_MaxRegressionPercent{},
		})
		c.Test = nil
		tested.Changes = append(tested.Changes, c)
		tested.Series = append(tested.Series, h.SeriesOf(c))
		points := h.PointsOf(c.Series)
		tested.Points = append(tested.Points, points[max(0, len(points)-history.Window):]...)
	}
	// Points from several models at once leave the choice to the study.
	if model := tested.Series[0].GPUModel; !strings.Contains(model, history.ModelSeparator) {
		spec.GpuModel = &model
	}
	var err error
	spec.History, err = json.Marshal(tested)
	return spec, err
}

func checkTestable(c document.Change, earlier, later night) error {
	switch {
	case c.Direction == "":
		return fmt.Errorf("%s is neither better nor worse when it grows", c.Metric)
	case earlier.arm == nil || later.arm == nil:
		return errors.New("its experiments no longer have the arm")
	case history.ArmKey(earlier.arm, earlier.Schedule) == history.ArmKey(later.arm, later.Schedule) &&
		maps.Equal(earlier.armFiles(), later.armFiles()):
		return fmt.Errorf("%s and %s start or reach their candidate in the same way, so the earlier one cannot be "+
			"brought back; name its version in the plan, as with --set rev=COMMIT",
			earlier.point.Experiment, later.point.Experiment)
	case earlier.arm.Url != "" && earlier.arm.Url == later.arm.Url && earlier.arm.Model == later.arm.Model &&
		slices.Equal(earlier.arm.Setup, later.arm.Setup) && earlier.arm.RequestJson == later.arm.RequestJson:
		return errors.New("both experiments measured the server at one url, so the earlier one cannot be brought back")
	}
	return nil
}

func (n night) lend(role string) *pb.ArmChoice {
	return &pb.ArmChoice{Plan: n.Plan, Arm: n.arm.Name, Name: role + " (" + n.point.Experiment + ")"}
}

// armFiles holds the hashes of the files that an arm might read, by name: all but the lanes' own.
func (n night) armFiles() map[string]string {
	files := map[string]string{}
	for _, file := range n.Schedule.Files {
		ofLane := slices.ContainsFunc(n.Schedule.Lanes, func(lane *pb.Lane) bool { return history.Names(lane, file) })
		if !ofLane || history.Names(n.arm, file) {
			files[file.Name] = file.Sha256
		}
	}
	return files
}

// laneFor names what must run for a change's figure. Capacity is a figure of all the levels of a lane.
func (n night) laneFor(c document.Change) string {
	for _, lane := range n.Schedule.Lanes {
		if lane.Name == c.Lane && c.Metric == metric.Capacity.Name {
			return lane.Family
		}
	}
	return c.Lane
}
