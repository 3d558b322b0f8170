package dashboard

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type studyPage struct {
	job
	Result result
	Steps  paged[step]
}

type step struct {
	*pb.Experiment
	Title    string
	Launches string
	// Running holds what the first few of its agents are doing.
	Running []string
}

const activitiesInStep = 3

func (d dashboard) study(r *http.Request) (v view, err error) {
	current, err := d.Studies.Status(r.PathValue("id"))
	if err != nil {
		return v, err
	}
	var steps []step
	ended := 0
	for i, each := range current.Steps {
		steps = append(steps, stepOf(each, current.Study.Steps[i].Title))
		if !experiment.IsLive(each.Experiment) {
			ended++
		}
	}
	// The running step and the confirmation are the last, and what a reader comes for.
	slices.Reverse(steps)
	p := studyPage{
		job: job{
			Experiment: study.ListedWith(nil, []*pb.Study{current.Study})[0],
			Progress:   studyProgress(current),
			Files:      studyFiles,
		},
		Result: d.resultOfStudy(current.Study),
		Steps:  pageOf(steps, sidePageSize, queryOf(r.URL, "steps"), "steps"),
	}
	p.Offers = d.offers(r, p.Experiment)
	if ended > 0 || p.State == experiment.Finished {
		p.Edition = fmt.Sprint(experiment.StateName(p.State), "-", ended)
	}
	return view{Template: "study.html", Title: p.Name, Section: "Studies", Content: p}, nil
}

func stepOf(s *pb.Status, title string) step {
	made := step{Experiment: s.Experiment, Title: title}
	made.Launches = text.Count(experiment.LaunchesEnded(s.Attempts), "launch")
	for _, attempt := range s.Attempts {
		if experiment.IsOpen(attempt) && len(made.Running) < activitiesInStep {
			made.Running = append(made.Running, attempt.AgentName+": "+activityOf(attempt))
		}
	}
	return made
}

// Standing leaves out a step's own verdict, which decides nothing.
func (s step) Standing() string {
	if s.State == experiment.Finished {
		return experiment.PlainFinished
	}
	return s.PlainState
}

func (d dashboard) studyResult(r *http.Request) (*document.Study, error) {
	source, err := d.ShownReport(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	var result document.Study
	if err := json.Unmarshal(source, &result); err != nil {
		return nil, err
	}
	result.SetOrigin(originOf(r))
	return &result, nil
}

func (d dashboard) studyReport(to io.Writer, r *http.Request) error {
	result, err := d.studyResult(r)
	if err != nil {
		return err
	}
	return report.HTML.Write(to, report.OfServedStudy(result, "/experiments/"))
}
