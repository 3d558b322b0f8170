package embedded

import (
	"errors"
	"io"
	"net"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestGPUsAreTakenOnlyWhereTheyMayBeUsed(t *testing.T) {
	launched := &pb.Arm{Command: []string{"serve"}}
	attached := &pb.Arm{Url: "http://h"}
	for _, c := range []struct {
		what   string
		arms   []*pb.Arm
		placed *uint32
		want   int
	}{
		{"a launched server", []*pb.Arm{attached, launched}, nil, 1},
		{"only running servers", []*pb.Arm{attached}, nil, 0},
		{"a placement of none", []*pb.Arm{launched}, new(uint32(0)), 0},
		{"a placement of four", []*pb.Arm{attached}, new(uint32(4)), 4},
	} {
		Equal(t, c.what, gpusPerAgent(&pb.Schedule{Arms: c.arms, Placement: &pb.Placement{Gpus: c.placed}}), c.want)
	}
}

func TestASecretMustBeSet(t *testing.T) {
	schedule := &pb.Schedule{Arms: []*pb.Arm{{Url: "http://h", ApiKey: "${secret:KEY}"}}, Placement: &pb.Placement{}}
	t.Setenv("KEY", "")
	_, err := AgentsFor(t.Context(), schedule)
	Equal(t, "refused", errors.Is(err, ErrSecretUnset), true)
	t.Setenv("KEY", "value")
	agents, err := AgentsFor(t.Context(), schedule)
	Must(t, err)
	Equal(t, "the secret", agents.secrets["KEY"], "value")
	Equal(t, "agents", len(agents.gpuGroups), 1)
}

func TestASecondCommandSharesAFolderAndThenTakesItOver(t *testing.T) {
	dir := t.TempDir()
	start := func() *Controller {
		c, err := Start(dir, io.Discard, func(err error) { t.Error(err) })
		Must(t, err)
		t.Cleanup(c.Stop)
		return c
	}
	first := start()
	second := start()
	Equal(t, "address", second.Address, first.Address)
	first.Stop()
	Await(t, "the second serves", func() bool {
		conn, err := net.Dial("unix", second.socket)
		return err == nil && conn.Close() == nil
	})
}
