package scheduler

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func oneGPUAgent(number int) *member {
	name, host := fmt.Sprintf("agent-%04d", number), fmt.Sprint("host-", number/8)
	gpu := &pb.Gpu{Index: uint32(number % 8), Uuid: fmt.Sprintf("GPU-%036d", number), Model: "H100", Driver: "580.65"}
	hello := &pb.Hello{
		Name: name, BootId: "boot", GpuPool: host, Host: &pb.Host{Name: host, Gpus: []*pb.Gpu{gpu}},
		Labels: map[string]string{
			experiment.AgentLabel: name, experiment.HostLabel: host, experiment.GPUModelLabel: gpu.Model,
		},
	}
	return &member{record: &pb.Agent{Id: name, Hello: hello}, heartbeat: &pb.ConnectRequest{}, session: &Session{}}
}

func gangSchedule(replicas, gpus uint32) *pb.Schedule {
	arm := &pb.Arm{Roles: []*pb.ArmRole{{Name: "worker", Replicas: replicas, Nodes: 1, Gpus: gpus}}}
	schedule := &pb.Schedule{Arms: []*pb.Arm{arm, arm}, MinRepeats: 100, MaxRepeats: 100}
	for number := range schedule.MaxRepeats {
		schedule.Blocks = append(schedule.Blocks, &pb.Block{Number: number + 1, Repeat: number + 1})
	}
	return schedule
}

// BenchmarkRound includes the store. 1,000 agents run 60 experiments of 1 to 32 GPUs, and have each completed 3 blocks.
func BenchmarkRound(b *testing.B) {
	data, err := store.Open(b.TempDir())
	Must(b, err)
	defer data.Close()
	s, err := New(data, lease, slog.New(slog.DiscardHandler))
	Must(b, err)
	for number := range 1000 {
		agent := oneGPUAgent(number)
		s.agents[agent.record.Id] = agent
	}
	Must(b, data.Update(func(tx *store.Tx) error {
		for number := range 60 {
			id, gpus := fmt.Sprint("x", number), uint32(1)<<(number%6)
			schedule := gangSchedule(max(1, gpus/8), min(gpus, 8))
			tx.Submit(id, &pb.Experiment{Id: id, State: experiment.Running}, &pb.Plan{}, schedule)
		}
		return nil
	}))
	for range 3 {
		Must(b, s.makeRound())
		Must(b, data.Update(func(tx *store.Tx) error {
			for _, order := range s.Decided().Orders {
				attempt := tx.Attempt(order.Key)
				attempt.State = experiment.AttemptComplete
				tx.PutAttempt(attempt)
			}
			return nil
		}))
	}
	Must(b, s.makeRound())
	b.ReportAllocs()
	for b.Loop() {
		Must(b, s.makeRound())
	}
	b.ReportMetric(float64(len(s.Decided().Orders)), "busy-agents")
}
