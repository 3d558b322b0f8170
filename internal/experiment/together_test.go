package experiment_test

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestTurnsFavourNoLaunch(t *testing.T) {
	for launches := 2; launches <= 4; launches++ {
		var turns []int
		for round := range 2 * launches {
			turns = append(turns, experiment.TurnOrder(launches, round)...)
		}
		places := make([]int, launches)
		followsItself := make([]int, launches)
		for at, launch := range turns {
			places[launch] += at
			if turns[(at+1)%len(turns)] == launch {
				followsItself[launch]++
			}
		}
		for launch := range launches {
			what := fmt.Sprintf("launch %d of %d", launch, launches)
			Equal(t, what+": the sum of its places", places[launch], places[0])
			Equal(t, what+": turns after its own", followsItself[launch], followsItself[0])
		}
	}
}

func TestHalfABlockIsUpAtOnce(t *testing.T) {
	block := &pb.Block{Incarnations: []*pb.Incarnation{
		{Name: "1-a"}, {Name: "2-b", Arm: 1}, {Name: "3-b", Arm: 1, Half: 1}, {Name: "4-a", Half: 1},
	}}
	for together, want := range map[bool]string{false: "[1 1 1 1 1 1]", true: "[1 1 2 2]"} {
		schedule := &pb.Schedule{Arms: make([]*pb.Arm, 2), Together: together}
		var sizes []int
		for _, group := range experiment.UpAtOnce(schedule, experiment.Launches(schedule, block, true)) {
			sizes = append(sizes, len(group))
		}
		Equal(t, "groups, with the discarded launches first", fmt.Sprint(sizes), want)
	}
}

func TestWhichArmsFitSideBySide(t *testing.T) {
	for name, c := range map[string]struct {
		arms  []*pb.Arm
		owned int
		fit   bool
	}{
		"one each":             {[]*pb.Arm{{Gpus: 1}, {Gpus: 1}}, 2, true},
		"one too many":         {[]*pb.Arm{{Gpus: 1}, {Gpus: 2}}, 2, false},
		"one that takes all":   {[]*pb.Arm{{Gpus: 1}, {}}, 8, false},
		"on the CPU":           {[]*pb.Arm{{}, {}}, 0, false},
		"beside a running one": {[]*pb.Arm{{}, {Url: "http://a", Gpus: 8}}, 1, true},
		"a launch by itself":   {[]*pb.Arm{{}}, 0, true},
	} {
		Equal(t, name, experiment.FitSideBySide(c.arms, c.owned), c.fit)
	}
}

func TestWhichSetupsMayClash(t *testing.T) {
	limit := []string{"limit"}
	watts := map[string]string{"WATTS": "450"}
	for name, c := range map[string]struct {
		arms   []*pb.Arm
		differ bool
	}{
		"none":                 {[]*pb.Arm{{}, {Env: watts}}, false},
		"the same":             {[]*pb.Arm{{Setup: limit}, {Setup: limit}}, false},
		"in one arm":           {[]*pb.Arm{{}, {Setup: limit}}, true},
		"with other variables": {[]*pb.Arm{{Setup: limit}, {Setup: limit, Env: watts}}, true},
	} {
		Equal(t, name, experiment.SetupsDiffer(c.arms), c.differ)
	}
}
