package placement

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// owning gives an agent GPUs, and labels of the form name=value.
func owning(name string, gpus int, labels ...string) *Agent {
	agent := idleAgent(name)
	agent.Hello.Host = &pb.Host{}
	for range gpus {
		agent.Hello.Host.Gpus = append(agent.Hello.Host.Gpus, &pb.Gpu{})
	}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		agent.Hello.Labels[key] = value
	}
	return agent
}

func gone(agent *Agent) *Agent {
	agent.Present = false
	return agent
}

func TestWhyNoAgentServes(t *testing.T) {
	const advice = "; the count is exact, so start agents with --gpus-per-agent 1, " +
		"or move gpus: 1 from placement to server"
	oneGPU := &pb.Placement{Gpus: new(uint32(1))}
	rack := &pb.Placement{Gpus: new(uint32(1)), Labels: map[string]string{"rack": "7"}}
	for name, c := range map[string]struct {
		placement *pb.Placement
		studyOn   *string
		agents    []*Agent
		want      string
	}{
		"too many GPUs": {oneGPU, nil, []*Agent{owning("a", 2), owning("b", 2)},
			"no agent matches the placement (1 GPU): agent a (and 1 more) owns 2 GPUs" + advice},
		"beside a job that has ended": {oneGPU, nil, []*Agent{gone(owning("a", 1)), owning("b", 2)},
			"no connected agent matches the placement (1 GPU): agent b owns 2 GPUs" + advice},
		"too few GPUs": {oneGPU, nil, []*Agent{gone(owning("a", 1)), owning("b", 0)},
			"no connected agent matches the placement (1 GPU): agent b owns 0 GPUs"},
		"none for an arm": {&pb.Placement{MinGpus: 1}, nil, []*Agent{owning("a", 0)},
			"no agent matches the placement (an arm needs 1 GPU of one agent): agent a owns 0 GPUs"},
		"other labels": {rack, nil, []*Agent{owning("a", 1), owning("b", 1, "rack=8"), owning("c", 2)},
			"no agent matches the placement (1 GPU, rack=7): " +
				"agent a has no label rack, agent b has rack=8, agent c owns 2 GPUs"},
		"many others": {
			rack, nil, []*Agent{owning("a", 1), owning("b", 1, "rack=8"), owning("c", 2), owning("d", 4)},
			"no agent matches the placement (1 GPU, rack=7): " +
				"agent a has no label rack, agent b has rack=8, agent c owns 2 GPUs, and so on"},
		"another model than the study's": {
			nil, new("H100"), []*Agent{gone(owning("a", 1, "gpu_model=H100")), owning("b", 1, "gpu_model=L4")},
			"no matching connected agent has H100, on which the study began: agent b has gpu_model=L4"},
		"a study that began without GPUs": {nil, new(""), []*Agent{owning("a", 1, "gpu_model=L4")},
			"no agent is without GPUs, as those on which the study began: agent a has gpu_model=L4"},
		"all have gone":    {oneGPU, nil, []*Agent{gone(owning("a", 1))}, "no agent is connected"},
		"none ever came":   {oneGPU, nil, nil, "no agent matches the placement (1 GPU)"},
		"the advice works": {&pb.Placement{MinGpus: 1}, nil, []*Agent{owning("a", 2)}, ""},
	} {
		x := newSnapshot("x", 1)
		x.Schedule.Placement = c.placement
		x.Experiment.GpuModel = c.studyOn
		_, why := Offer(c.agents, x.Experiment, x.Schedule)
		Equal(t, name, why, c.want)
	}
}
