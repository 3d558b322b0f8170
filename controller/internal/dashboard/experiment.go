package dashboard

import (
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// sidePageSize is the length of a list beside the report.
const sidePageSize = 12

// job is what the pages of an experiment and of a study share.
type job struct {
	*pb.Experiment
	Progress progress
	// Edition changes whenever the report may have. It is empty while there is none.
	Edition string
	Files   []file
	Offers  []offer
}

// IsLive reports whether more is to come without anyone's doing.
func (j job) IsLive() bool { return experiment.IsLive(j.Experiment) }

// LabelLinks leads from a label to all that have it.
func (job) LabelLinks() jobRows { return jobRows{} }

type experimentPage struct {
	job
	Arms      []arm
	Attempts  paged[*pb.Attempt]
	Blocks    []block
	Live      []liveBlock
	Log       *shownLog
	Artifacts paged[*pb.Artifact]
}

type arm struct{ Letter, Name string }

func (d dashboard) experiment(r *http.Request) (v view, err error) {
	current, err := d.Experiments.Status(r.PathValue("id"))
	if err != nil {
		return v, err
	}
	e := current.Experiment
	snapshot, err := d.Experiments.Snapshot(e.Id)
	if err != nil {
		return v, err
	}
	var artifacts []*pb.Artifact
	if experiment.HasArtifacts(snapshot.Schedule) {
		if artifacts, err = d.Experiments.Artifacts(e.Id); err != nil {
			return v, err
		}
	}
	query := queryOf(r.URL, "blocks", "artifacts")
	p := experimentPage{
		job: job{
			Experiment: e, Progress: experimentProgress(current), Edition: editionOf(current), Files: experimentFiles,
			Offers: d.offers(r, e),
		},
		Attempts:  pageOf(snapshot.Attempts, sidePageSize, query, "blocks"),
		Artifacts: pageOf(artifacts, sidePageSize, query, "artifacts"),
	}
	for index, each := range snapshot.Schedule.Arms {
		p.Arms = append(p.Arms, arm{Letter: experiment.Letter(index), Name: each.Name})
	}
	if p.Log, err = d.chooseLog(snapshot, r); err != nil {
		return v, err
	}
	if p.Live, err = d.liveBlocks(snapshot, p.Attempts.Items); err != nil {
		return v, err
	}
	for _, attempt := range p.Attempts.Items {
		p.Blocks = append(p.Blocks, d.blockOf(snapshot.Schedule, attempt))
	}
	return view{Template: "experiment.html", Title: e.Name, Section: "Experiments", Content: p}, nil
}

// ArtifactPath names an artifact among those of its experiment.
func (experimentPage) ArtifactPath(a *pb.Artifact) string { return experiment.ArtifactPath(a) }

// editionOf leaves out the rows of open attempts, which no report counts.
func editionOf(s *pb.Status) string {
	e := s.Experiment
	closed := len(slices.DeleteFunc(slices.Clone(s.Attempts), experiment.IsOpen))
	if e.FailedConcluding || closed == 0 && e.State != experiment.Finished {
		return ""
	}
	return fmt.Sprint(experiment.StateName(e.State), "-", closed)
}

func (d dashboard) analysis(r *http.Request) (*document.Document, error) {
	source, err := d.Experiments.Report(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	result, err := document.Decode(source)
	if err != nil {
		return nil, err
	}
	result.Origin = originOf(r)
	return result, nil
}

func (d dashboard) experimentReport(to io.Writer, r *http.Request) error {
	result, err := d.analysis(r)
	if err != nil {
		return err
	}
	return report.HTML.Write(to, report.OfExperiment(result))
}

// framedWhileLive sends a browser that opens the report of a running experiment to the page that keeps it up to date.
func (d dashboard) framedWhileLive(alone http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e, err := d.Experiments.Find(r.PathValue("id"))
		if err == nil && experiment.IsLive(e) && r.Header.Get("Sec-Fetch-Dest") == "document" {
			http.Redirect(w, r, pathOf(e.Id), http.StatusFound)
			return
		}
		alone.ServeHTTP(w, r)
	})
}
