package finding

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestWhatAnAcceptanceMatches(t *testing.T) {
	accept := []*pb.Acceptance{
		{Code: string(LessInput)},
		{Code: string(GuardWorse), Lane: "chat", Metric: "ttft"},
		{Code: string(GateRegressed)},
	}
	for name, c := range map[string]struct {
		code         Code
		lane, metric string
		accepted     bool
	}{
		"a bare code, anywhere":      {LessInput, "batch", "e2e", true},
		"another code":               {BlankAnswers, "batch", "e2e", false},
		"its lane and metric":        {GuardWorse, "chat", "ttft", true},
		"a level of its lane":        {GuardWorse, "chat/c4", "ttft", true},
		"a lane that starts alike":   {GuardWorse, "chatter", "ttft", false},
		"another metric":             {GuardWorse, "chat", "tpot", false},
		"what no plan can accept":    {GateRegressed, "chat", "e2e", false},
		"a finding about every lane": {GuardWorse, "", "ttft", false},
	} {
		Equal(t, name, Accepted(accept, c.code, c.lane, c.metric), c.accepted)
	}
}

func TestCodesAreDistinctAndNoneThatIsInvalidCanBeAccepted(t *testing.T) {
	seen := map[Code]bool{}
	for _, kind := range Kinds() {
		Equal(t, string(kind.Code)+" is defined twice", seen[kind.Code], false)
		Equal(t, string(kind.Code)+" is invalid and can be accepted", kind.Effect == Invalid && !kind.Final, false)
		seen[kind.Code] = true
	}
}
