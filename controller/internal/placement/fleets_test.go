package placement

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// hostOf returns a host's agents, named by their first GPU as a0, a1, and each with size GPUs. A GPU's UUID is like
// the name. With a size of 0 there is one agent, named as the host.
func hostOf(name string, gpus, size int, labels ...string) []*Agent {
	labels = append([]string{"host=" + name}, labels...)
	if size == 0 {
		agent := owning(name, 0, labels...)
		agent.Hello.Address = name + ".example"
		return []*Agent{agent}
	}
	var agents []*Agent
	for first := 0; first < gpus; first += size {
		agent := owning(fmt.Sprint(name, first), size, append([]string{"gpu_model=H100"}, labels...)...)
		agent.Hello.Address = name + ".example"
		agent.Hello.GpuPool = "pool"
		for at, gpu := range agent.Hello.Host.Gpus {
			gpu.Index = uint32(first + at)
			gpu.Uuid = fmt.Sprint(name, first+at)
		}
		agents = append(agents, agent)
	}
	return agents
}

func perGPU(name string, gpus int, labels ...string) []*Agent {
	return hostOf(name, gpus, 1, labels...)
}

func noGPU(name string, labels ...string) []*Agent { return hostOf(name, 0, 0, labels...) }

func fleetOf(hosts ...[]*Agent) []*Agent { return slices.Concat(hosts...) }

// with changes some of a host's agents.
func with(agents []*Agent, change func(*Agent), which ...int) []*Agent {
	for _, at := range which {
		change(agents[at])
	}
	return agents
}

func makeBusy(agent *Agent) { agent.Heartbeat.Busy = true }

func drain(agent *Agent) { agent.Drained = true }

func role(name string, replicas, nodes, gpus uint32, labels ...string) *pb.ArmRole {
	made := &pb.ArmRole{Name: name, Replicas: replicas, Nodes: nodes, Gpus: gpus, Labels: map[string]string{}}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		made.Labels[key] = value
	}
	return made
}

func armOf(all ...*pb.ArmRole) *pb.Arm { return &pb.Arm{Roles: all} }

func plain(gpus uint32) *pb.Arm { return &pb.Arm{Command: []string{"serve"}, Gpus: gpus} }

// experimentOf has arms named A, B and so on.
func experimentOf(id string, blocks uint32, arms ...*pb.Arm) *pb.Snapshot {
	snapshot := newSnapshot(id, 1)
	schedule := snapshot.Schedule
	schedule.Arms = arms
	for index, arm := range arms {
		arm.Name = string(rune('A' + index))
		if len(arm.Command) > 0 {
			schedule.Placement.MinGpus = max(schedule.Placement.MinGpus, arm.Gpus)
		}
	}
	schedule.MinRepeats = blocks
	schedule.MaxRepeats = blocks
	schedule.Blocks = nil
	for number := range blocks {
		schedule.Blocks = append(schedule.Blocks, &pb.Block{Number: number + 1, Repeat: number + 1})
	}
	return snapshot
}

func oneBlockOf(arms ...*pb.Arm) *pb.Snapshot { return experimentOf("x", 1, arms...) }

func placed(snapshot *pb.Snapshot, change func(*pb.Placement)) *pb.Snapshot {
	change(snapshot.Schedule.Placement)
	return snapshot
}

func apart(placement *pb.Placement) { placement.ClientApart = true }

func exclusive(placement *pb.Placement) { placement.ExclusiveHost = true }

func studyOn(model string, snapshot *pb.Snapshot) *pb.Snapshot {
	snapshot.Experiment.GpuModel = &model
	return snapshot
}

func decideOn(agents []*Agent, live ...*pb.Snapshot) Decisions {
	return Decide(State{Now: time.Unix(100, 0), Lease: lease, Agents: agents, Live: live})
}

// describeAgentsOf gives an attempt's agents by node, such as "a0 a1 | b0".
func describeAgentsOf(attempt *pb.Attempt) string {
	var nodes []string
	for _, node := range nodesOf(attempt) {
		var names []string
		for _, member := range node.Members {
			names = append(names, member.AgentId)
		}
		nodes = append(nodes, strings.Join(names, " "))
	}
	return strings.Join(nodes, " | ")
}

// describeLayouts gives each process with its node and GPUs, such as "worker/0@0[a0 a1] router/0@0[]; server/0@…".
func describeLayouts(gang *pb.Gang) string {
	var arms []string
	for _, layout := range gang.GetLayouts() {
		var processes []string
		for _, p := range layout.Processes {
			processes = append(processes, fmt.Sprintf("%s@%d%v", roles.Name(p), p.Node, p.Gpus))
		}
		arms = append(arms, strings.Join(processes, " "))
	}
	return strings.Join(arms, "; ")
}
