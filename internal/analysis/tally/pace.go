package tally

import (
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
)

// AtEqualLoad is the comparison itself, or in a lane that searches that of the first probes. Each launch ends its
// search at a load of its own, so only those can tell where a request's time goes in one arm and not in the other.
func (c Comparison) AtEqualLoad() Comparison {
	if c.Lane.Search == nil {
		return c
	}
	first := Comparison{Lane: c.Lane, Arm: c.Arm}
	for _, p := range c.Pairs {
		if p.A.Search.chosen != nil && p.B.Search.chosen != nil {
			pair := newPair(p.A.Search.probes[0].run, p.B.Search.probes[0].run)
			first.Pairs = append(first.Pairs, pair)
			first.Runs = append(first.Runs, pair.B)
		}
	}
	return first
}

// PerRequest is the mean over a run's requests of a figure that each phase has of its own requests. It is null if any
// phase lacks it.
func (r *Run) PerRequest(figureOf func(*metric.Window) float64) float64 {
	var sum, requests float64
	for phase := range r.MeasuredPhases() {
		for _, window := range phase.windows(false) {
			sum += window.Requests * figureOf(&window)
			requests += window.Requests
		}
	}
	return sum / requests
}

// PaceOf is the seconds that one replica took for a request, or for an output token where it counts no requests. It
// compares only between the replicas of a role, and is null where nothing shows it.
func (r *Run) PaceOf(replica string) float64 {
	var seconds, units float64
	for phase := range r.MeasuredPhases() {
		if sent := phase.sentTo[replica]; sent > 0 {
			seconds += float64(phase.busyUs[replica]) / 1e6
			units += float64(sent)
			continue
		}
		counters := phase.countersOf(replica)
		if requests := counters[metric.RoleRequests]; requests > 0 {
			seconds += requests * (&metric.Window{Roles: counters, Requests: requests}).RequestSeconds()
			units += requests
			continue
		}
		seconds += counters[metric.RolePrefill] + counters[metric.RoleDecode]
		units += counters[metric.RoleOutputTokens]
	}
	if !(seconds > 0 && units > 0) {
		return metric.Null
	}
	return seconds / units
}

// RoleOf names the role of one of the launch's processes. It is empty for an arm without roles, also on a gang.
func (p *Phase) RoleOf(process string) string {
	for _, each := range p.launch.Record.GetProcesses() {
		if each.Name == process && each.Role != roles.Server {
			return each.Role
		}
	}
	return ""
}
