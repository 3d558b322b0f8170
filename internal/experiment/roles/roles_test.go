package roles

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// deployment has two replicas of two ranks each, and a router.
func deployment() *pb.Arm {
	return &pb.Arm{
		Setup: []string{"prepare", "${port.admin}"},
		Env:   map[string]string{"TRACE": "${port.trace}"},
		Roles: []*pb.ArmRole{
			{
				Name: "worker", Replicas: 2, Nodes: 2, Gpus: 4, PortRuns: map[string]uint32{"port.init": 8},
				Command: []string{"lead"}, FollowerCommand: []string{"follow", "${leader.port.init}"},
			},
			{
				Name: "router", Replicas: 1, Nodes: 1, Serves: true, After: []string{"worker"},
				Command: []string{"route", "${each worker {port.boot}}"},
			},
		},
	}
}

// scopeOf puts process i on the host hi, with the ports 800i and 900i.
func scopeOf(arm *pb.Arm, self int) Scope {
	s := Scope{Arm: arm}
	for i, p := range Processes(arm) {
		s.Addresses = append(s.Addresses, &pb.ProcessAddress{
			Role: p.Role, Replica: p.Replica, Rank: p.Rank, Host: fmt.Sprint("h", i),
			Ports: map[string]uint32{"port": uint32(8000 + i), "port.boot": uint32(9000 + i)},
		})
	}
	s.Self = s.Addresses[self]
	return s
}

func TestProcessesAndTheirNames(t *testing.T) {
	var names []string
	for _, p := range Processes(deployment()) {
		names = append(names, Name(p))
	}
	Equal(t, "processes", strings.Join(names, " "), "worker/0 worker/0.1 worker/1 worker/1.1 router/0")
	Equal(t, "logs", NodeLog("2-b", 0)+" "+NodeLog("2-b", 1)+" "+ProcessLog("2-b", names[1]),
		"2-b 2-b/node/1 2-b/worker/0.1")
	worker := Find(deployment(), "worker")
	Equal(t, "programs", Command(worker, 0)[0]+" "+Command(worker, 1)[0], "lead follow")
}

func TestAPlainArmIsOneRole(t *testing.T) {
	plain, attached := &pb.Arm{Command: []string{"serve"}, Gpus: 2}, &pb.Arm{Url: "http://h"}
	Equal(t, "the plain arm's", fmt.Sprint(Names(plain), Serving(plain).Gpus), "[server] 2")
	Equal(t, "the url's", Serving(attached), nil)
	Equal(t, "plain arms", UsedBy(&pb.Schedule{Arms: []*pb.Arm{plain, attached}}), false)
	Equal(t, "beside roles", UsedBy(&pb.Schedule{Arms: []*pb.Arm{plain, deployment()}}), true)
	Equal(t, "a client apart", UsedBy(&pb.Schedule{Placement: &pb.Placement{ClientApart: true}}), true)
}

func TestWhatPassesTheCheckResolves(t *testing.T) {
	arm := deployment()
	lastRank := scopeOf(arm, 3)
	for name, want := range map[string]string{
		"host": "h3", "url": "http://h3:8003", "replica": "1", "rank": "1", "nodes": "2", "start_rank": "4",
		"leader.host": "h2", "leader.port.boot": "9002", "leader.rank": "0",
		"worker.urls": "http://h0:8000|http://h2:8002", "worker.hosts": "h0|h2", "worker.ports": "8000|8002",
		"worker.replicas": "2",

		"each worker -p {url} {port.boot}": "-p|http://h0:8000|9000|-p|http://h2:8002|9002",
		"join worker {host}:{port}":        "h0:8000,h2:8002",
		"join worker.ranks {host}":         "h0,h1,h2,h3",
	} {
		Must(t, CheckVariable(arm, name))
		words, err := lastRank.Resolve(name)
		Must(t, err)
		Equal(t, name, strings.Join(words, "|"), want)
	}
}

func TestWhatFailsTheCheckGivesNoWords(t *testing.T) {
	arm := deployment()
	for _, name := range []string{
		"gpus", "leader.ip", "other.urls", "other.replicas", "worker.url", "each worker", "each other {url}",
		"each worker {ip}",
	} {
		Equal(t, name+" is refused", CheckVariable(arm, name) != nil, true)
		words, err := scopeOf(arm, 0).Resolve(name)
		Equal(t, name+" resolves", err == nil && words != nil, false)
	}
}

func TestAURLOfAnIPv6Host(t *testing.T) {
	address := &pb.ProcessAddress{Host: "fd00::1", Ports: map[string]uint32{"port": 80}}
	Equal(t, "url", URL(address), "http://[fd00::1]:80")
}

func TestEachRoleGetsThePortsThatAreNamedOfIt(t *testing.T) {
	arm := deployment()
	Equal(t, "worker", fmt.Sprint(Ports(arm, arm.Roles[0])), "map[port:1 port.boot:1 port.init:8 port.trace:1]")
	Equal(t, "router", fmt.Sprint(Ports(arm, arm.Roles[1])), "map[port:1 port.admin:1 port.trace:1]")
	Equal(t, "only listed", fmt.Sprint(PortsOnlyListed(arm, arm.Roles[0])), "[port.boot]")
}

func TestTheOrderOfStarting(t *testing.T) {
	for _, c := range []struct{ after, cycle, firstWaitsFor string }{
		{"a:b,c b:d c:d d:", "", "b c d"},
		{"a:a", "a a", "a"},
		{"a:b b:c c:d d:b", "b c d b", "b c d"},
		{"a:unknown", "", "unknown"},
	} {
		arm := &pb.Arm{}
		for role := range strings.FieldsSeq(c.after) {
			name, earlier, _ := strings.Cut(role, ":")
			after := strings.Fields(strings.ReplaceAll(earlier, ",", " "))
			arm.Roles = append(arm.Roles, &pb.ArmRole{Name: name, After: after})
		}
		Equal(t, "the cycle of "+c.after, strings.Join(Cycle(arm), " "), c.cycle)
		Equal(t, "what a waits for in "+c.after, strings.Join(WaitsFor(arm, "a"), " "), c.firstWaitsFor)
	}
}
