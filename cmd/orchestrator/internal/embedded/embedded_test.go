package embedded

import (
	"errors"
	"fmt"
	"io"
	"net"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestGPUsAreTakenOnlyWhereTheyMayBeUsed(t *testing.T) {
	launched := &pb.Arm{Command: []string{"serve"}}
	attached := &pb.Arm{Url: "http://h"}
	withRole := func(gpus uint32) *pb.Arm { return &pb.Arm{Roles: []*pb.ArmRole{{Replicas: 2, Nodes: 1, Gpus: gpus}}} }
	for _, c := range []struct {
		what   string
		arms   []*pb.Arm
		placed *uint32
		want   int
	}{
		{"a launched server", []*pb.Arm{attached, launched}, nil, 1},
		{"only running servers", []*pb.Arm{attached}, nil, 0},
		{"roles, which pool their agents", []*pb.Arm{withRole(2)}, nil, 1},
		{"roles without GPUs", []*pb.Arm{withRole(0)}, nil, 0},
		{"a plain arm beside those", []*pb.Arm{launched, withRole(0)}, nil, 1},
		{"a placement of none", []*pb.Arm{launched}, new(uint32(0)), 0},
		{"a placement of four", []*pb.Arm{attached}, new(uint32(4)), 4},
	} {
		Equal(t, c.what, gpusPerAgent(&pb.Schedule{Arms: c.arms, Placement: &pb.Placement{Gpus: c.placed}}), c.want)
	}
}

func TestWhatOneMachineCannotSupplyIsRefused(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for want, c := range map[string]struct {
		role  *pb.ArmRole
		apart bool
	}{
		"role w of arm a needs 2 hosts":                 {&pb.ArmRole{Name: "w", Replicas: 1, Nodes: 2}, false},
		"client: apart needs a second host":             {&pb.ArmRole{Replicas: 1, Nodes: 1}, true},
		"arm a needs 6 GPUs, and this machine has 0 to": {&pb.ArmRole{Replicas: 3, Nodes: 1, Gpus: 2}, false},
	} {
		_, err := AgentsFor(t.Context(), &pb.Schedule{
			Arms:      []*pb.Arm{{Name: "a", Roles: []*pb.ArmRole{c.role}}},
			Placement: &pb.Placement{ClientApart: c.apart},
		})
		Says(t, fmt.Sprint(err), want)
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
