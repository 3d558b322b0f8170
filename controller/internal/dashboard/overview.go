package dashboard

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// overviewRows is how much of each list the first page shows.
const overviewRows = 8

type overview struct {
	jobs
	// StorageFailure says why nothing can be written.
	StorageFailure string

	// Queue holds the first of those that have not ended, and Queued counts all of them.
	Queue  []queued
	Queued int
	Latest jobRows
	Ended  int

	// Agents holds the first of those that are connected, and Gone the first of the others.
	Agents, Gone []agentRow
	Fleet        fleetCounts
	Removal      *removal
	Connection   string
}

type queued struct {
	*pb.Experiment
	Progress progress
}

func (d dashboard) overview(r *http.Request) (v view, err error) {
	o := overview{Removal: removalOn(r), Connection: connectionOf(r)}
	if o.jobs, err = d.jobs(); err != nil {
		return v, err
	}
	if _, err := d.Store.Failing(); err != nil {
		o.StorageFailure = err.Error()
	}
	var live, ended []*pb.Experiment
	for _, e := range o.all {
		if experiment.IsLive(e) {
			live = append(live, e)
		} else {
			ended = append(ended, e)
		}
	}
	slices.Reverse(live)
	// A long queue must not hide what runs.
	isWaiting := func(e *pb.Experiment) bool { return e.PlainState == experiment.PlainWaiting }
	waiting := slices.DeleteFunc(slices.Clone(live), func(e *pb.Experiment) bool { return !isWaiting(e) })
	live = append(slices.DeleteFunc(live, isWaiting), waiting...)
	o.Queued = len(live)
	if o.Queue, err = d.queue(firstRows(live)); err != nil {
		return v, err
	}
	o.Ended = len(ended)
	slices.SortStableFunc(ended, func(a, b *pb.Experiment) int { return cmp.Compare(endOf(b), endOf(a)) })
	o.Latest = jobRows{Items: d.rowsOf(o.jobs, firstRows(ended)), ByEnd: true}

	agents := d.Scheduler.Agents()
	o.Fleet = countAgents(agents)
	slices.SortStableFunc(agents, busyFirst)
	connected := len(agents) - o.Fleet.Disconnected()
	if o.Agents, err = d.agentRows(firstRows(agents[:connected]), nil); err != nil {
		return v, err
	}
	o.Gone, err = d.agentRows(firstRows(agents[connected:]), o.Removal)
	return view{Template: "overview.html", Title: "Overview", Section: "Overview", Content: o}, err
}

// endOf falls back on the submission for what was interrupted, which has no end.
func endOf(e *pb.Experiment) int64 { return cmp.Or(e.EndedUnixUs, e.SubmittedUnixUs) }

func firstRows[T any](all []T) []T { return all[:min(len(all), overviewRows)] }

func (d dashboard) queue(live []*pb.Experiment) (queue []queued, err error) {
	for _, e := range live {
		current, err := d.progressOf(e)
		if err != nil {
			return nil, err
		}
		queue = append(queue, queued{Experiment: e, Progress: current})
	}
	return queue, nil
}

func (d dashboard) progressOf(job *pb.Experiment) (progress, error) {
	if job.StudyKind != "" {
		current, err := d.Studies.Status(job.Id)
		if err != nil {
			return progress{}, err
		}
		return studyProgress(current), nil
	}
	current, err := d.Experiments.Status(job.Id)
	if err != nil {
		return progress{}, err
	}
	return experimentProgress(current), nil
}
