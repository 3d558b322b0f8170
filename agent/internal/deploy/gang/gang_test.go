package gang

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestWhatAReadinessPageMustCount(t *testing.T) {
	const page = `{"healthy": 2, "workers": [{"up": 1}], "stats": {"decode": 0}, "name": "r"}`
	for _, c := range []struct{ page, path, least, want string }{
		{page, "healthy", "2", "<nil>"},
		{page, "healthy", "3", "healthy is 2, and must reach 3"},
		{page, "workers", "1", "<nil>"},
		{page, "workers", "2", "workers is 1"},
		{page, "workers.0.up", "1", "<nil>"},
		{page, "stats.decode", "1", "stats.decode is 0"},
		{page, "stats.prefill", "1", "has no stats.prefill"},
		{page, "name", "1", "name is 0"},
		{"ok", "healthy", "1", "no JSON"},
	} {
		Says(t, fmt.Sprint(checkCount([]byte(c.page), c.path, c.least)), c.want)
	}
}

func TestALineOfTheLogShowsReadiness(t *testing.T) {
	for _, c := range []struct {
		pieces []string
		want   bool
	}{
		{[]string{"loading\nready\n"}, true},
		{[]string{"loading\nrea", "dy\r\n"}, true},
		{[]string{"\x1b[32mready\x1b[0m\n"}, true},
		{[]string{"not ", "ready\n"}, false},
		{[]string{"rea\n", "dy\n"}, false},
	} {
		log := newProcessLog("^ready$")
		for _, piece := range c.pieces {
			log.add([]byte(piece))
		}
		Equal(t, fmt.Sprintf("%q", c.pieces), log.hasMatched(), c.want)
	}
}

func TestOnlyTheHolderOfItsTokenMayCallANode(t *testing.T) {
	server, endpoint, err := listen(pb.UnimplementedNodeServiceServer{}, deploy.Loopback)
	Must(t, err)
	defer server.Stop()
	own, err := connect.ParseToken(endpoint.Token)
	Must(t, err)
	for token, want := range map[connect.Token]codes.Code{
		own:                                 codes.Unimplemented,
		{Pin: own.Pin}:                      codes.Unauthenticated,
		{Pin: own.Pin, Secret: rand.Text()}: codes.Unauthenticated,
		{Pin: "other", Secret: own.Secret}:  codes.Unavailable,
	} {
		unary, streaming := callBothKinds(t.Context(), t, connect.Target{Address: endpoint.Address, Token: token})
		Equal(t, "a call", status.Code(unary), want)
		Equal(t, "a stream", status.Code(streaming), want)
	}
}

func callBothKinds(ctx context.Context, t *testing.T, target connect.Target) (unary, streaming error) {
	conn, err := target.Dial()
	Must(t, err)
	defer conn.Close()
	client := pb.NewNodeServiceClient(conn)
	_, unary = client.Check(ctx, &pb.CheckRequest{})
	stream, streaming := client.Join(ctx, &pb.JoinRequest{})
	if streaming == nil {
		_, streaming = stream.Recv()
	}
	return unary, streaming
}
