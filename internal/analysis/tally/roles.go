package tally

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// RoleWork is what one role of an arm did in the measured phases of a lane.
type RoleWork struct {
	*pb.ArmRole
	// Names are those of its replicas.
	Names []string
	// Total and Replicas pool the launches.
	Total    Work
	Replicas []Work
	// Launches holds, for each launch that shows it, how much each replica did, in the unit that ShareOf names.
	Launches [][]float64
	ShareOf  string
}

// Work totals some phases of a role or a replica.
type Work struct {
	counters map[string]float64
	// counted holds the requests of the phases that had counters, and sent those that the client itself addressed.
	counted, sent float64
}

// WorkOf totals what a role did in some runs of its arm.
func WorkOf(role *pb.ArmRole, runs []*Run) RoleWork {
	work := RoleWork{ArmRole: role, Replicas: make([]Work, role.Replicas)}
	for replica := range role.Replicas {
		work.Names = append(work.Names, roles.Name(&pb.ProcessPlace{Role: role.Name, Replica: replica}))
	}
	for _, run := range runs {
		amounts := make([]float64, role.Replicas)
		for phase := range run.MeasuredPhases() {
			if phase.End != nil {
				work.addPhase(phase, amounts)
			}
		}
		if slices.Max(amounts) > 0 {
			work.Launches = append(work.Launches, amounts)
		}
	}
	return work
}

// addPhase takes counters only where all replicas gave them, since a sum or a share of some would mislead.
func (w *RoleWork) addPhase(p *Phase, amounts []float64) {
	wasRead := func(name string) bool { return p.End.Counters.GetReplicas()[name] != nil }
	sum := map[string]float64{}
	if !slices.ContainsFunc(w.Names, func(name string) bool { return !wasRead(name) }) {
		for _, name := range w.Names {
			addCounters(sum, p.countersOf(name))
		}
	}
	_, countsRequests := sum[metric.RoleRequests]
	_, countsTokens := sum[metric.RoleOutputTokens]
	sent, requests := metric.Null, p.requestsIn(sum)
	if w.Serves {
		sent = float64(p.Counts.Attempted)
	}
	w.Total.add(sum, requests, sent)
	for i, name := range w.Names {
		own := p.countersOf(name)
		switch {
		case len(w.Names) == 1:
			w.Replicas[i].add(sum, requests, sent)
		case w.Serves:
			w.Replicas[i].add(ifAny(sum, own), float64(p.sentTo[name]), float64(p.sentTo[name]))
			amounts[i] += float64(p.sentTo[name])
			w.ShareOf = document.ShareOfRequests
		case countsRequests:
			// A counter that has never moved may be missing.
			w.Replicas[i].add(withRequests(own), own[metric.RoleRequests], metric.Null)
			amounts[i] += own[metric.RoleRequests]
			w.ShareOf = document.ShareOfRequests
		case countsTokens:
			w.Replicas[i].add(own, metric.Null, metric.Null)
			amounts[i] += own[metric.RoleOutputTokens]
			w.ShareOf = document.ShareOfOutputTokens
		default:
			w.Replicas[i].add(ifAny(sum, own), metric.Null, metric.Null)
		}
	}
}

func ifAny(ofRole, own map[string]float64) map[string]float64 {
	if len(ofRole) == 0 {
		return nil
	}
	return own
}

func withRequests(counters map[string]float64) map[string]float64 {
	all := map[string]float64{metric.RoleRequests: 0}
	addCounters(all, counters)
	return all
}

// requestsIn is how many requests a role's counters are of. One that counts none had all if it made all the tokens.
func (p *Phase) requestsIn(counters map[string]float64) float64 {
	if requests, counted := counters[metric.RoleRequests]; counted {
		return requests
	}
	completed, tokens := float64(p.Counts.Completed), p.Whole.CompletionTokens
	made, counted := counters[metric.RoleOutputTokens]
	if counted && isWithin(made, tokens-completed, tokens+completed) {
		return completed
	}
	return metric.Null
}

func (w *Work) add(counters map[string]float64, counted, sent float64) {
	w.sent += sent
	if len(counters) == 0 {
		return
	}
	if w.counters == nil {
		w.counters = map[string]float64{}
	}
	addCounters(w.counters, counters)
	w.counted += counted
}

func addCounters(total, more map[string]float64) {
	for name, change := range more {
		total[name] += change
	}
}

// Describe leaves out the GPUs.
func (w Work) Describe() document.Activity {
	activity := document.Activity{Requests: document.Number(w.sent), Metrics: map[string]document.Number{}}
	if w.counters == nil {
		return activity
	}
	if math.IsNaN(w.sent) {
		activity.Requests = document.Number(w.counted)
	}
	window := &metric.Window{
		Roles: w.counters, Requests: w.counted,
		PromptTokens: metric.Null, CachedTokens: metric.Null, CompletionTokens: metric.Null, Joules: metric.Null,
	}
	if tokens, counted := w.counters[metric.RoleOutputTokens]; counted {
		window.CompletionTokens = tokens
	}
	keep := func(name string, value float64) {
		if document.Number(value).Known() {
			activity.Metrics[name] = document.Number(value)
		}
	}
	for _, m := range metric.All {
		if m.Scope == metric.PerPhase {
			keep(m.Name, m.OfWindow(window))
		}
	}
	keep(document.RequestTime, window.RequestSeconds())
	if failed, counted := w.counters[metric.RoleFailedTransfers]; counted {
		keep(document.FailedTransfers, failed)
	}
	return activity
}

// processGPUs counts those that the processes of a launch on a gang had.
func (l *Launch) processGPUs() (count int) {
	for _, process := range l.Record.GetProcesses() {
		count += len(process.Host.GetGpus())
	}
	return count
}

// StartupOf is in seconds. It is null for a rank above 0.
func (l *Launch) StartupOf(process string) document.Number {
	if us, known := l.Ready.GetReplicaStartupUs()[process]; known {
		return document.Number(us) / 1e6
	}
	return document.Null
}
