package agent

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestWhatAnAgentDoesAboutAnOrder(t *testing.T) {
	attempt := func(number uint32) *pb.AttemptKey { return &pb.AttemptKey{Experiment: "e", Block: 1, Attempt: number} }
	for name, c := range map[string]struct {
		state    *pb.ConnectRequest
		assigned *pb.AttemptKey
		want     move
	}{
		"idle, with no work":   {&pb.ConnectRequest{}, nil, carryOn},
		"idle, with work":      {&pb.ConnectRequest{Taken: attempt(1)}, attempt(2), startAssigned},
		"running it":           {&pb.ConnectRequest{Taken: attempt(1), Busy: true}, attempt(1), carryOn},
		"done with it":         {&pb.ConnectRequest{Taken: attempt(1)}, attempt(1), carryOn},
		"withdrawn":            {&pb.ConnectRequest{Taken: attempt(1), Busy: true}, nil, stopRunning},
		"running another":      {&pb.ConnectRequest{Taken: attempt(1), Busy: true}, attempt(2), stopRunning},
		"leaving":              {&pb.ConnectRequest{Leaving: true}, attempt(1), carryOn},
		"taken out of service": {&pb.ConnectRequest{OutOfService: "full"}, attempt(1), carryOn},
	} {
		Equal(t, name, nextMove(c.state, c.assigned), c.want)
	}
}
