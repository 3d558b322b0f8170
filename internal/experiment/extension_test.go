package experiment_test

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func expanded(t *testing.T, arms, isolation string, blocks int) *pb.Schedule {
	plan := fmt.Sprintf(`{version: 1, seed: 1, server: {command: x}, arms: %s, isolation: %s, blocks: %d,
  lanes: [{name: l, workload: {use: synthetic}, concurrency: [1, 2], requests: 2}]}`, arms, isolation, blocks)
	schedule, err := plans.Expand(&pb.Plan{Text: []byte(plan)}, plans.Options{})
	Must(t, err)
	return schedule
}

func TestAnExtensionHasTheBlocksOfALongerPlan(t *testing.T) {
	for _, arms := range []string{"[{name: a}]", "[{name: a}, {name: b}]", "[{name: a}, {name: b}, {name: c}]"} {
		for _, isolation := range []string{"shared", "lane"} {
			extended := experiment.Extended(expanded(t, arms, isolation, 2), 7)
			want := expanded(t, arms, isolation, 7)
			want.MinRepeats = 2
			want.PlannedRepeats = 2
			if !proto.Equal(extended, want) {
				t.Errorf("%s, %s: got %v, want %v", arms, isolation, extended.Blocks, want.Blocks)
			}
			Equal(t, "analyses of the plan", experiment.MaxAnalyses(extended), 1)
		}
	}
}

func TestHowFarAnExperimentCanBeExtended(t *testing.T) {
	const arms = "[{name: a}, {name: b}]"
	Equal(t, "sixteen times", experiment.MostRepeats(expanded(t, arms, "shared", 3)), 48)
	Equal(t, "once extended", experiment.MostRepeats(experiment.Extended(expanded(t, arms, "lane", 3), 9)), 48)
	Equal(t, "the limit on blocks", experiment.MostRepeats(expanded(t, arms, "lane", 200)), 2500)
}
