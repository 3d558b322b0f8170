// Package dashboard serves a controller's read-only pages and its Prometheus metrics.
package dashboard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/scheduler"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/report"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxListed   = 200
	maxLogBytes = 1 << 20
)

var home = report.Link{Name: "Fleet", Target: "/"}

type dashboard struct {
	scheduler *scheduler.Scheduler
	store     *store.Store
}

// New returns the pages. The caller decides who may see them.
func New(s *scheduler.Scheduler, data *store.Store) http.Handler {
	d, routes := dashboard{s, data}, http.NewServeMux()
	routes.Handle("GET /{$}", page(d.fleet))
	routes.Handle("GET /experiments/{id}", page(d.experiment))
	routes.Handle("GET /experiments/{id}/report", page(d.report))
	routes.Handle("GET /experiments/{id}/logs/{attempt}/{incarnation}", page(d.log))
	routes.Handle("GET /metrics", d.metrics())
	return routes
}

type page func(io.Writer, *http.Request) error

func (p page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var content bytes.Buffer
	switch err := p(&content, r); {
	case status.Code(err) == codes.NotFound, status.Code(err) == codes.InvalidArgument, errors.Is(err, os.ErrNotExist):
		http.NotFound(w, r)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", report.ContentPolicy+"; frame-ancestors 'none'")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = content.WriteTo(w)
	}
}

func pathOf(e *pb.Experiment) string { return "/experiments/" + e.Id }

func linksOf(e *pb.Experiment) []report.Link {
	return []report.Link{home, {Name: "Blocks and logs", Target: pathOf(e)}, {Name: "Report", Target: pathOf(e) + "/report"}}
}

func (d dashboard) fleet(to io.Writer, _ *http.Request) error {
	all, err := d.scheduler.List()
	if err != nil {
		return err
	}
	queue := &report.Table{Title: "Queue", Header: []string{"id", "progress", "waiting"}}
	for _, e := range slices.Backward(all) {
		if !store.IsLive(e) {
			continue
		}
		current, err := d.scheduler.Status(e.Id)
		if err != nil {
			return err
		}
		queue.Rows = append(queue.Rows, []string{e.Id, report.StatusLine(current), strings.Join(current.Waiting, "; ")})
		queue.Links = append(queue.Links, pathOf(e))
	}
	agents, experiments := report.Agents(d.scheduler.Agents()), report.Experiments(all[:min(len(all), maxListed)])
	agents.Title, experiments.Title = "Agents", "Experiments"
	for _, e := range all[:len(experiments.Rows)] {
		experiments.Links = append(experiments.Links, pathOf(e)+"/report")
	}
	return report.Page{Title: "Fleet", Live: true, Tables: []*report.Table{queue, agents, experiments}}.Write(to)
}

func (d dashboard) experiment(to io.Writer, r *http.Request) error {
	current, err := d.scheduler.Status(r.PathValue("id"))
	if err != nil {
		return err
	}
	e := current.Experiment
	snapshot, err := d.scheduler.Snapshot(e.Id)
	if err != nil {
		return err
	}
	blocks, logs := report.Attempts(current), &report.Table{Title: "Logs", Header: []string{"incarnation", "block", "attempt", "bytes"}}
	blocks.Title = "Blocks"
	for _, attempt := range snapshot.Attempts {
		for _, name := range scheduler.Launches(snapshot.Schedule, attempt) {
			if info, err := os.Stat(d.store.LogPath(attempt.Key, name)); err == nil {
				logs.Rows = append(logs.Rows, []string{name, fmt.Sprint(attempt.Key.Block), fmt.Sprint(attempt.Key.Attempt), fmt.Sprint(info.Size())})
				logs.Links = append(logs.Links, fmt.Sprintf("%s/logs/%d/%s", pathOf(e), attempt.Key.Attempt, name))
			}
		}
	}
	return report.Page{
		Title: e.Name, Live: store.IsLive(e), Links: linksOf(e), Lines: append([]string{report.StatusLine(current)}, current.Waiting...),
		Tables: []*report.Table{blocks, logs},
	}.Write(to)
}

func (d dashboard) report(to io.Writer, r *http.Request) error {
	source, err := d.scheduler.Report(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	var document analysis.Document
	if err := json.Unmarshal(source, &document); err != nil {
		return err
	}
	return report.HTML(to, &document, linksOf(&pb.Experiment{Id: document.ID})...)
}

func (d dashboard) log(to io.Writer, r *http.Request) error {
	snapshot, err := d.scheduler.Snapshot(r.PathValue("id"))
	if err != nil {
		return err
	}
	name := r.PathValue("incarnation")
	at := slices.IndexFunc(snapshot.Attempts, func(a *pb.Attempt) bool {
		return fmt.Sprint(a.Key.Attempt) == r.PathValue("attempt") && slices.Contains(scheduler.Launches(snapshot.Schedule, a), name)
	})
	if at < 0 {
		return os.ErrNotExist
	}
	content, err := os.ReadFile(d.store.LogPath(snapshot.Attempts[at].Key, name))
	if err != nil {
		return err
	}
	shown := report.Page{Title: "Log of " + name, Links: linksOf(snapshot.Experiment), Log: string(content[max(0, len(content)-maxLogBytes):])}
	if len(content) > maxLogBytes {
		shown.Lines = []string{"This is its end. orchestrator logs prints all of it."}
	}
	return shown.Write(to)
}
