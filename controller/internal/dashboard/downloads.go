package dashboard

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"path"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/export"
	"github.com/orchestrator/orchestrator/internal/results/report"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// file is a download that a page offers.
type file struct{ Name, Holds string }

var experimentFiles = []file{
	{"bundle.zip", "all data and logs"},
	{"rows.csv", "one row per request"},
	{"rows.jsonl", "the same rows, as JSON"},
	{"rows.parquet", "the same rows, for pandas"},
	{"report.html", "to share or print"},
	{"summary.md", "for a pull request"},
	{"report.md", "the report in Markdown"},
	{"analysis.json", "every figure, as JSON"},
	{"plan.yaml", "to run it again"},
}

var studyFiles = []file{
	{"report.html", "to share or print"},
	{"summary.md", "for a pull request"},
	{"report.md", "the report in Markdown"},
	{"analysis.json", "every figure, as JSON"},
	{"plan.yaml", "to run it again"},
}

// attachment is a response that becomes a file with its first byte. Until then, an error can take its place.
type attachment struct {
	response http.ResponseWriter
	name     string
	begun    bool
}

func (a *attachment) Write(content []byte) (int, error) {
	if !a.begun {
		a.begun = true
		header := a.response.Header()
		header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
		header.Set("Content-Type", "application/octet-stream")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
	}
	return a.response.Write(content)
}

// download names an attachment, and then writes it.
type download func(*attachment, *http.Request) error

func (write download) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	to := &attachment{response: w}
	switch err := write(to, r); {
	case err == nil:
		// An empty file is a file too.
		_, _ = to.Write(nil)
	case to.begun:
		// Breaking the connection keeps a part of a file from passing for all of it.
		panic(http.ErrAbortHandler)
	default:
		errorView(err).write(w, r)
	}
}

var errNoSuchFile = status.Error(codes.NotFound, "there is no such file")

func (d dashboard) experimentFile(to *attachment, r *http.Request) error {
	snapshot, err := d.Experiments.Exported(r.PathValue("id"))
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	to.name = snapshot.Experiment.Id + "-" + name
	rows := export.Rows(snapshot, export.Current(snapshot), d.Store.Records)
	table := export.RowTable(export.Experiment{Snapshot: snapshot, Rows: rows})
	switch name {
	case "bundle.zip":
		return d.writeBundle(to, snapshot)
	case "rows.csv":
		return table.CSV(to)
	case "rows.jsonl":
		return table.JSONLines(to)
	case "rows.parquet":
		return table.Parquet(to)
	case "plan.yaml":
		_, err := to.Write(plans.Standalone(snapshot.Plan, snapshot.Schedule.Seed))
		return err
	}
	format, err := formatOfFile(name)
	if err != nil {
		return err
	}
	result, err := d.analysis(r)
	if err != nil {
		return err
	}
	return format.Write(to, report.OfExperiment(result))
}

func (d dashboard) studyFile(to *attachment, r *http.Request) error {
	found, err := d.Studies.Find(r.PathValue("id"))
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	to.name = found.Id + "-" + name
	if name == "plan.yaml" {
		spec, err := d.ShownSpec(found.Id)
		if err != nil {
			return err
		}
		// The selection is that of the study's command, which makes it again.
		spec.Plan.Selection = nil
		_, err = to.Write(plans.Standalone(spec.Plan, found.Seed))
		return err
	}
	format, err := formatOfFile(name)
	if err != nil {
		return err
	}
	result, err := d.studyResult(r)
	if err != nil {
		return err
	}
	return format.Write(to, report.OfStudy(result))
}

func formatOfFile(name string) (report.Format, error) {
	at := slices.IndexFunc(report.Formats, func(f report.Format) bool { return f.File == name })
	if at < 0 {
		return report.Format{}, errNoSuchFile
	}
	return report.Formats[at], nil
}

func (d dashboard) wholeLog(to *attachment, r *http.Request) error {
	snapshot, err := d.Experiments.Snapshot(r.PathValue("id"))
	if err != nil {
		return err
	}
	attempt, name, err := d.namedLog(snapshot, r)
	if err != nil {
		return err
	}
	prefix := snapshot.Experiment.Id
	if experiment.IsBuild(name) {
		prefix += fmt.Sprint("-block-", attempt.Key.Block)
	}
	to.name = prefix + "-" + experiment.LogFileName(name) + ".log"
	return d.copyLog(to, attempt.Key, name)
}

// copyLog writes nothing for a launch that printed nothing.
func (d dashboard) copyLog(to io.Writer, key *pb.AttemptKey, name string) error {
	log, err := os.Open(d.Store.LogPath(key, name))
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(to, log)
	return err
}

func (d dashboard) artifact(to *attachment, r *http.Request) error {
	all, err := d.Experiments.Artifacts(r.PathValue("id"))
	if err != nil {
		return err
	}
	at := slices.IndexFunc(all, func(a *pb.Artifact) bool { return experiment.ArtifactPath(a) == r.PathValue("path") })
	if at < 0 {
		return errNoSuchFile
	}
	to.name = all[at].Incarnation + "-" + path.Base(all[at].Name)
	return d.Experiments.CopyArtifact(to, r.PathValue("id"), all[at])
}
