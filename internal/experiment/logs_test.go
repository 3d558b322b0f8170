package experiment_test

import (
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestLogsAreSelectedByLaunchRoleOrProcess(t *testing.T) {
	schedule := &pb.Schedule{
		Arms: []*pb.Arm{{Command: []string{"serve"}}, {Build: []string{"make"}, Roles: []*pb.ArmRole{
			{Name: "pre", Replicas: 2, Nodes: 1}, {Name: "prefill", Replicas: 1, Nodes: 2},
		}}},
		Blocks: []*pb.Block{{Number: 1, Incarnations: []*pb.Incarnation{{Name: "1-a"}, {Name: "2-b", Arm: 1}}}},
	}
	attempt := &pb.Attempt{
		Key: &pb.AttemptKey{Block: 1}, DiscardFirstLaunch: true, Gang: &pb.Gang{Nodes: []*pb.Node{{}, {}}},
	}
	for selector, want := range map[string]string{
		"build-b":              "build-b build-b/node/1",
		"1-a":                  "1-a 1-a/node/1 1-a/server/0",
		"2-b":                  "2-b 2-b/node/1 2-b/pre/0 2-b/pre/1 2-b/prefill/0 2-b/prefill/0.1",
		"2-b/pre":              "2-b/pre/0 2-b/pre/1",
		"2-b/prefill/0":        "2-b/prefill/0",
		"2-b-discarded/pre/1":  "2-b-discarded/pre/1",
		"2-b/pre/2":            "",
		"2-b/../../../outside": "",
		"1-a/pre":              "",
	} {
		Equal(t, selector, strings.Join(experiment.SelectLogs(schedule, attempt, selector), " "), want)
		isLog := strings.HasPrefix(want+" ", selector+" ")
		Equal(t, "has "+selector, experiment.HasLog(schedule, attempt, selector), isLog)
	}
	Equal(t, "all", len(experiment.LogNames(schedule, attempt)), 2+2*(3+6))
}
