package dashboard

import (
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

	// Queue holds the oldest of those that run, and Queued counts all of them.
	Queue  []queued
	Queued int
	Latest jobRows
	Ended  int

	Agents []agentRow
	Fleet  fleetCounts
}

type queued struct {
	*pb.Experiment
	Progress progress
}

func (d dashboard) overview(*http.Request) (v view, err error) {
	var o overview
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
	o.Queued = len(live)
	if o.Queue, err = d.queue(firstRows(live)); err != nil {
		return v, err
	}
	o.Ended = len(ended)
	o.Latest = jobRows{Items: firstRows(ended)}

	agents := d.Scheduler.Agents()
	o.Fleet = countAgents(agents)
	slices.SortStableFunc(agents, byNeedOfAttention)
	o.Agents, err = d.agentRows(firstRows(agents))
	return view{Template: "overview.html", Title: "Overview", Section: "Overview", Content: o}, err
}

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
