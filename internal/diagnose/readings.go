package diagnose

import (
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// counterKey names an indicator or an engine's counter, of the whole arm or of one role or replica.
type counterKey struct{ name, process string }

// readings holds what one launch showed in one lane. What it did not show is missing or null.
type readings map[counterKey]float64

func readingsOf(run *tally.Run) readings {
	r := readings{}
	for _, m := range []*metric.Metric{metric.PromptTokens, metric.CompletionTokens} {
		r[counterKey{name: m.Name}] = run.Figure(m, metric.Mean)
	}
	for _, name := range []string{"cache_hit_rate", "draft_acceptance"} {
		r[counterKey{name: name}] = run.PerRequest(metric.Find(name).OfWindow)
	}
	r[counterKey{name: "preemptions"}] = run.PerRequest(func(w *metric.Window) float64 {
		return metric.Find("preemptions").OfWindow(w) / w.Requests
	})
	r.addPhases(run)
	r.addRoles(run)
	return r
}

// addPhases takes means over the phases, and over the processes of a role.
func (r readings) addPhases(run *tally.Run) {
	seen := map[counterKey][]float64{}
	for phase := range run.MeasuredPhases() {
		for key, values := range gaugesIn(phase) {
			seen[key] = append(seen[key], stats.Mean(values))
		}
		for key, value := range countersIn(phase) {
			seen[key] = append(seen[key], value)
		}
	}
	for key, values := range seen {
		r[key] = stats.Mean(values)
	}
}

func gaugesIn(phase *tally.Phase) map[counterKey][]float64 {
	gauges := map[counterKey][]float64{}
	add := func(name, process string, value float64) {
		key := counterKey{name: name, process: phase.RoleOf(process)}
		gauges[key] = append(gauges[key], value)
	}
	for process, usage := range phase.End.GetProcesses() {
		for name, mean := range usage.Gauges {
			add(name, process, mean)
		}
	}
	for _, gpu := range phase.End.GetGpus() {
		for name, value := range map[string]*float64{
			metric.SMClock: gpu.MeanSmClockMhz, metric.MemoryClock: gpu.MeanMemoryClockMhz,
			metric.Power: gpu.MeanPowerW, metric.PowerLimit: gpu.PowerLimitW,
		} {
			add(name, gpu.Process, float64(document.Optional(value)))
		}
		add(metric.Utilization, gpu.Process, float64(document.Optional(gpu.MeanUtilizationPercent))/100)
	}
	for _, values := range gauges {
		// A sum must not depend on the order of a map.
		slices.Sort(values)
	}
	return gauges
}

// countersIn gives CPU time and each of the engine's counters for one request, and each of its histograms as a mean.
func countersIn(phase *tally.Phase) readings {
	r := readings{}
	requests := float64(phase.Counts.Completed)
	for _, process := range slices.Sorted(maps.Keys(phase.End.GetProcesses())) {
		usage := phase.End.Processes[process]
		r[counterKey{name: metric.CPUTime, process: phase.RoleOf(process)}] +=
			float64(document.Optional(usage.CpuSeconds)) / requests
	}
	if phase.CounterMismatch() != "" {
		return r
	}
	changes := phase.End.GetCounters().GetChanges()
	for name, change := range changes {
		histogram, isSum := strings.CutSuffix(name, "_sum")
		switch count := changes[histogram+"_count"]; {
		case isSum && count > 0:
			r[counterKey{name: histogram}] = change / count
		case !strings.HasSuffix(name, "_count"):
			r[counterKey{name: name}] = change / requests
		}
	}
	return r
}

func (r readings) addRoles(run *tally.Run) {
	for _, role := range run.Lane.Collector.Schedule.Arms[run.Launch.Arm].Roles {
		work := tally.WorkOf(role, []*tally.Run{run})
		if role.Replicas > 1 {
			r.addReplicas(run, role, work)
		}
		// The times of a lone role are the arm's, which the split has.
		if timesOf(run).isCounted() {
			continue
		}
		activity := work.Total.Describe()
		for _, name := range []string{"queue_time", "prefill_time", "decode_time"} {
			r[counterKey{name: name, process: role.Name}] = float64(activity.Figure(name))
		}
	}
}

// addReplicas sets each replica against the median of the others, which the luck of a launch's host does not move.
func (r readings) addReplicas(run *tally.Run, role *pb.ArmRole, work tally.RoleWork) {
	for _, amounts := range work.Launches {
		r[counterKey{name: metric.BusiestShare, process: role.Name}] =
			slices.Max(amounts) / (stats.Mean(amounts) * float64(len(amounts)))
	}
	var names []string
	var paces []float64
	for _, name := range work.Names {
		if pace := run.PaceOf(name); document.Number(pace).Known() {
			names = append(names, name)
			paces = append(paces, pace)
		}
	}
	for i, name := range names {
		others := document.Summarize(slices.Delete(slices.Clone(paces), i, i+1)).Median
		r[counterKey{name: metric.TimeAgainstPeers, process: name}] = paces[i] / float64(others)
	}
}
