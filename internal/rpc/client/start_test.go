package client

import (
	"context"
	"testing"

	"google.golang.org/grpc"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAnInterruptedStartStillLearnsWhatItStarted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	calls := 0
	submit := func(ofCall context.Context, _ string, _ ...grpc.CallOption) (string, error) {
		calls++
		interrupt()
		return "id", ofCall.Err()
	}
	id, err := Start(ctx, &Client{}, submit, "plan")
	Must(t, err)
	Equal(t, "the answer", id, "id")

	_, err = Start(ctx, &Client{}, submit, "plan")
	Equal(t, "a start after the interrupt", err, context.Canceled)
	Equal(t, "calls", calls, 1)
}
