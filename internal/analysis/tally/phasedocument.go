package tally

import (
	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Describe gives the phase as the document shows it.
func (p *Phase) Describe() *document.Phase {
	d := &document.Phase{
		Phase: p.Name, Counts: p.Counts, Workload: p.Start.GetWorkloadVersion(),
		WorkloadSHA256: p.Start.GetWorkloadSha256(), GPUs: []document.GPUUsage{},
		Seconds: document.Null, PeakInFlight: document.Null, MeanInFlight: document.Null, SendRate: document.Null,
		ClientCPUShare: document.Null,
	}
	if p.End.GetPeakInFlight() == 0 {
		return d
	}
	wallUs := document.Optional(p.End.WallUs)
	d.Seconds = wallUs / 1e6
	d.PeakInFlight = document.Number(p.End.PeakInFlight)
	d.MeanInFlight = document.Number(p.Whole.BusyUs) / wallUs
	d.SendRate = document.Number(p.Whole.Rows-1) / (document.Number(p.Whole.LastSendUs-p.Whole.FirstUs) / 1e6)
	d.ClientCPUShare = document.Optional(p.End.ClientCpuShare)
	d.Server = p.End.Counters.GetRoles()
	d.Counters = p.End.Counters.GetChanges()
	d.Replicas = p.describeReplicas()
	for _, usage := range p.End.Gpus {
		d.GPUs = append(d.GPUs, describeGPU(usage))
	}
	return d
}

func (p *Phase) describeReplicas() map[string]document.ReplicaPhase {
	replicas := map[string]document.ReplicaPhase{}
	for name, counters := range p.End.Counters.GetReplicas() {
		replicas[name] = document.ReplicaPhase{Server: counters.Roles, Counters: counters.Changes}
	}
	for name, sent := range p.sentTo {
		replica := replicas[name]
		replica.Sent = new(sent)
		replicas[name] = replica
	}
	if len(replicas) == 0 {
		return nil
	}
	return replicas
}

func describeGPU(g *pb.GpuUsage) document.GPUUsage {
	usage := document.GPUUsage{
		UUID: g.Uuid, Samples: g.Samples, Process: g.Process,
		MeanSMClock:     document.Optional(g.MeanSmClockMhz),
		MinSMClock:      document.Optional(g.MinSmClockMhz),
		MeanMemoryClock: document.Optional(g.MeanMemoryClockMhz),
		MaxTemperature:  document.Optional(g.MaxTemperatureC),
		MeanPower:       document.Optional(g.MeanPowerW),
		PowerLimit:      document.Optional(g.PowerLimitW),
		MaxMemory:       document.Optional(g.MaxMemoryMib),
		MeanUtilization: document.Optional(g.MeanUtilizationPercent),
	}
	if g.ThrottleKnown {
		usage.ThrottleReasons = append([]string{}, g.ThrottleReasons...)
	}
	return usage
}
