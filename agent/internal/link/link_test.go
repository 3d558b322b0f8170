package link

import (
	"errors"
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestWhichErrorsEndADelivery(t *testing.T) {
	for err, want := range map[error]bool{
		errors.New("the spool is unreadable"):         true,
		status.Error(codes.NotFound, ""):              true,
		status.Error(codes.InvalidArgument, ""):       true,
		status.Error(codes.Unavailable, ""):           false,
		status.Error(codes.ResourceExhausted, "full"): false,
	} {
		Equal(t, err.Error(), isFinal(err), want)
	}
}

func TestWhichErrorsEndAnAgent(t *testing.T) {
	stranger := status.Error(codes.Unavailable, connect.WrongController)
	for _, c := range []struct {
		err                 error
		everConnected, want bool
	}{
		{status.Error(codes.Unauthenticated, ""), true, true},
		{status.Error(codes.FailedPrecondition, ""), false, true},
		{status.Error(codes.Unavailable, ""), false, false},
		{stranger, false, true},
		{stranger, true, false},
	} {
		Equal(t, fmt.Sprint(c), isRefusal(c.err, c.everConnected), c.want)
	}
}
