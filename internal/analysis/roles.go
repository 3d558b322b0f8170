package analysis

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// describeRoles is nil for an arm that has none.
func describeRoles(arm *pb.Arm, runs []*tally.Run) (figures []document.RoleFigures) {
	if len(arm.Roles) == 0 || len(runs) == 0 {
		return nil
	}
	seen := observe(runs)
	for _, role := range arm.Roles {
		figures = append(figures, describeRole(tally.WorkOf(role, runs), seen))
	}
	return figures
}

func describeRole(work tally.RoleWork, seen map[string]*sightings) document.RoleFigures {
	d := document.RoleFigures{
		Role: work.Name, Replicas: work.ArmRole.Replicas, Activity: work.Total.Describe(), ShareOf: work.ShareOf,
	}
	var busiest, idlest []float64
	for _, amounts := range work.Launches {
		busiest = append(busiest, slices.Max(amounts)/floats.Sum(amounts))
		idlest = append(idlest, slices.Min(amounts)/floats.Sum(amounts))
	}
	d.BusiestShare = document.Summarize(busiest).Mean
	d.IdlestShare = document.Summarize(idlest).Mean
	for _, place := range roles.Processes(&pb.Arm{Roles: []*pb.ArmRole{work.ArmRole}}) {
		d.Processes = append(d.Processes, describeProcess(work, place, seen[roles.Name(place)]))
	}
	d.GPU = gpusOfRole(d.Processes)
	return d
}

func describeProcess(work tally.RoleWork, place *pb.ProcessPlace, seen *sightings) document.ProcessFigures {
	d := document.ProcessFigures{
		Process: roles.Name(place), Hosts: []string{},
		Activity: document.Activity{Requests: document.Null, Metrics: map[string]document.Number{}},
		Share:    document.Null, MinShare: document.Null, MaxShare: document.Null, Startup: document.Null,
	}
	if place.Rank == 0 {
		d.Activity = work.Replicas[place.Replica].Describe()
		var own, all float64
		var shares []float64
		for _, amounts := range work.Launches {
			own += amounts[place.Replica]
			all += floats.Sum(amounts)
			shares = append(shares, amounts[place.Replica]/floats.Sum(amounts))
		}
		byLaunch := document.Summarize(shares)
		d.Share = document.Number(own / all)
		d.MinShare = byLaunch.Min
		d.MaxShare = byLaunch.Max
	}
	if seen != nil {
		d.Hosts = slices.Compact(slices.Sorted(slices.Values(seen.hosts)))
		d.Startup = document.Summarize(seen.startups).Mean
		d.GPU = seen.gpuFigures()
	}
	return d
}

// sightings is what the hosts saw of one process, over several launches.
type sightings struct {
	hosts    []string
	startups []float64
	gpuCount int
	gpus     []*pb.GpuUsage
}

// observe is by the name of each process.
func observe(runs []*tally.Run) map[string]*sightings {
	seen := map[string]*sightings{}
	for _, run := range runs {
		for _, process := range run.Launch.Record.GetProcesses() {
			if seen[process.Name] == nil {
				seen[process.Name] = &sightings{}
			}
			seen[process.Name].add(process, run.Launch.StartupOf(process.Name))
		}
		for phase := range run.MeasuredPhases() {
			for _, usage := range phase.End.GetGpus() {
				if owner := seen[usage.Process]; owner != nil {
					owner.gpus = append(owner.gpus, usage)
				}
			}
		}
	}
	return seen
}

func (s *sightings) add(process *pb.Process, startup document.Number) {
	s.hosts = append(s.hosts, process.HostLabel)
	s.gpuCount = max(s.gpuCount, len(process.Host.GetGpus()))
	if startup.Known() {
		s.startups = append(s.startups, float64(startup))
	}
}

func (s *sightings) gpuFigures() *document.GPUFigures {
	if s.gpuCount == 0 {
		return nil
	}
	var memory []float64
	var reasons []string
	for _, usage := range s.gpus {
		if usage.MaxMemoryMib != nil {
			memory = append(memory, *usage.MaxMemoryMib)
		}
		reasons = append(reasons, usage.ThrottleReasons...)
	}
	power := s.meanOverTime(func(usage *pb.GpuUsage) *float64 { return usage.MeanPowerW })
	return &document.GPUFigures{
		Count:           s.gpuCount,
		MeanUtilization: s.meanOverTime(func(usage *pb.GpuUsage) *float64 { return usage.MeanUtilizationPercent }),
		MeanPower:       power * document.Number(s.gpuCount),
		MaxMemory:       document.Summarize(memory).Max,
		ThrottleReasons: slices.Compact(slices.Sorted(slices.Values(reasons))),
	}
}

// meanOverTime is null where no GPU gave the figure.
func (s *sightings) meanOverTime(figure func(*pb.GpuUsage) *float64) document.Number {
	var sum, samples float64
	for _, usage := range s.gpus {
		if value := figure(usage); value != nil {
			sum += *value * float64(usage.Samples)
			samples += float64(usage.Samples)
		}
	}
	return document.Number(sum / samples)
}

// gpusOfRole has a null wherever one of its processes has. They all have the same number of GPUs.
func gpusOfRole(processes []document.ProcessFigures) *document.GPUFigures {
	total := &document.GPUFigures{}
	var utilization []float64
	for _, process := range processes {
		if process.GPU == nil {
			return nil
		}
		total.Count += process.GPU.Count
		total.MeanPower += process.GPU.MeanPower
		total.MaxMemory = max(total.MaxMemory, process.GPU.MaxMemory)
		total.ThrottleReasons = append(total.ThrottleReasons, process.GPU.ThrottleReasons...)
		utilization = append(utilization, float64(process.GPU.MeanUtilization))
	}
	total.MeanUtilization = document.Number(stats.Mean(utilization))
	total.ThrottleReasons = slices.Compact(slices.Sorted(slices.Values(total.ThrottleReasons)))
	return total
}

func processesOf(l *tally.Launch) (processes []document.Process) {
	for _, p := range l.Record.Processes {
		processes = append(processes, document.Process{
			Process: p.Name, Role: p.Role, Replica: p.Replica, Rank: p.Rank, Agent: p.Agent, HostLabel: p.HostLabel,
			Host: p.Host, Command: p.Command, Env: p.Env, URL: p.Url, Startup: l.StartupOf(p.Name),
		})
	}
	return processes
}
