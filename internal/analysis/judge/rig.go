package judge

import (
	"iter"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// idleStreams is the share of their time that streams may spend between requests, at the plan's load.
	idleStreams = 0.10
	// lateShare is the share of requests that may be sent late, and of their time that the lateness may be.
	lateShare = 0.05
)

// clientKeptUp looks at both arms. A client at its limit measures itself, and makes unlike servers look alike.
func clientKeptUp(x *examination) confounder {
	if x.Lane.Divergence || x.Lane.Search != nil {
		// The one is untimed, and the other says by itself what limited it.
		return confounder{}
	}
	return gravest(clientLimit(x.Lane, x.Runs), clientLimit(x.Lane, x.BaselineRuns()))
}

// mostlyFailed holds for a phase that says nothing about the client: none keeps up with a server that refuses at once.
func mostlyFailed(p *tally.Phase) bool { return p.Counts.Failed > p.Counts.Completed }

func clientLimit(lane *tally.Lane, runs []*tally.Run) confounder {
	var cpu, idle []float64
	var busyUs int64
	for _, run := range runs {
		for phase := range run.MeasuredPhases() {
			if mostlyFailed(phase) {
				continue
			}
			cpu = append(cpu, phase.End.GetClientCpuShare())
			idle = append(idle, phase.End.GetClientIdleShare())
			busyUs += phase.Whole.BusyUs
		}
	}
	// The median, since a host's hiccup may spoil one phase.
	cpuShare, idleShare := stats.Describe(cpu).Median, stats.Describe(idle).Median
	mostIdle := idleStreams
	if lane.Concurrency <= 1 {
		// A lone stream waits for no other, so its pauses only add the same time to both arms.
		mostIdle = tally.StarvedStreams
	}
	sent := tally.SymptomsOf(runs)
	const limited = "the client was the limit, not the server: "
	switch {
	case cpuShare > tally.BusyClient:
		return newConfounder(finding.ClientLimited, blocksFigure,
			limited+"the load generator kept %.0f%% of its cores busy", 100*cpuShare)
	case float64(sent.Late) > lateShare*float64(completedIn(runs)) && float64(sent.LateUs) > lateShare*float64(busyUs):
		found := newConfounder(finding.ClientLimited, blocksFigure,
			limited+"%d of %d requests were sent over %d ms late", sent.Late, completedIn(runs), tally.LateUs/1000)
		found.mayLift = true
		return found
	case idleShare > mostIdle:
		found := newConfounder(finding.ClientLimited, blocksFigure,
			limited+"streams spent %.0f%% of their time between requests", 100*idleShare)
		found.bias = func(m *metric.Metric, _ string) float64 {
			return unsizedIf(m.Scope == metric.PerWindow || m.Scope == metric.PerFamily)
		}
		return found
	}
	return confounder{}
}

// programUnchanged finds an arm whose launches were not all of one program. Their mean is true of none.
func programUnchanged(j *Judgement, candidate uint32) confounder {
	return gravest(j.programChange(candidate), j.programChange(0))
}

// programChange compares launches on one host, since each host has builds of its own.
func (j *Judgement) programChange(arm uint32) confounder {
	if known, done := j.programChanges[arm]; done {
		return known
	}
	type sighting struct{ launch, value string }
	firstSeen := map[programPart]sighting{}
	var found confounder
	for _, l := range j.Launches {
		if l.Arm != arm || l.Record.GetDiscarded() {
			continue
		}
		for key, value := range partsOfProgram(l) {
			first, seen := firstSeen[key]
			if !seen {
				firstSeen[key] = sighting{launch: l.Name, value: value}
			} else if first.value != value {
				found = gravest(found, newConfounder(finding.ProgramChanged, blocksAll,
					"the program of %s changed between the launches %s and %s: %s differs",
					j.ArmName(arm), first.launch, l.Name, key.name))
			}
		}
	}
	j.programChanges[arm] = found
	return found
}

// programPart is something that should not change on one host, or on one set of them.
type programPart struct{ host, name string }

func partsOfProgram(l *tally.Launch) iter.Seq2[programPart, string] {
	return func(yield func(programPart, string) bool) {
		// What stands for a version of a hosted API changes from one request to the next.
		version := l.Ready.GetEngineVersion()
		hasVersion := version != "" && l.Ready.GetEngine() != dialect.Generic.Name
		if hasVersion && !yield(programPart{host: serverHosts(l), name: "the engine's version"}, version) {
			return
		}
		host := l.Record.GetHost().GetName()
		if len(l.Attempt.Gang.GetNodes()) > 1 {
			// Each path begins with its own host, whichever led the gang.
			host = ""
		}
		for _, file := range l.Stop.GetProgram() {
			if !yield(programPart{host: host, name: text.Clip(file.Path, 300)}, strconv.FormatUint(file.Checksum, 16)) {
				return
			}
		}
	}
}

// serverHosts names where a launch's processes ran, which need not be where its client did.
func serverHosts(l *tally.Launch) string {
	if len(l.Record.GetProcesses()) == 0 {
		return l.Record.GetHost().GetName()
	}
	var hosts []string
	for _, process := range l.Record.Processes {
		hosts = append(hosts, process.HostLabel)
	}
	return strings.Join(hosts, "\n")
}
