package tally

import (
	"testing"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestWhichFailuresOfAnInterruptedAttemptAreTheArms(t *testing.T) {
	answered := aftermath{laterAnswer: true}
	relaunched := aftermath{laterLaunch: true}
	aborted := &pb.Row{Cause: pb.Cause_CAUSE_SERVER_ERROR, FinishReason: "abort"}
	for name, c := range map[string]struct {
		row   *pb.Row
		after aftermath
		want  bool
	}{
		"an HTTP 500":                   {&pb.Row{Cause: pb.Cause_CAUSE_SERVER_ERROR}, aftermath{}, true},
		"a server that gives up":        {aborted, aftermath{}, false},
		"a connection at the end":       {&pb.Row{Cause: pb.Cause_CAUSE_CONNECTION}, aftermath{}, false},
		"a connection before an answer": {&pb.Row{Cause: pb.Cause_CAUSE_CONNECTION}, answered, true},
		"a timeout in the last launch":  {&pb.Row{Cause: pb.Cause_CAUSE_TIMEOUT}, answered, false},
		"a timeout in an earlier one":   {&pb.Row{Cause: pb.Cause_CAUSE_TIMEOUT}, relaunched, true},
	} {
		Equal(t, name, isArmsFailure(c.row, c.after), c.want)
	}
}
