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

	"github.com/orchestrator/orchestrator/controller/internal/experiments"
	"github.com/orchestrator/orchestrator/controller/internal/scheduler"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxListed   = 200
	maxLogBytes = 1 << 20
)

var home = report.Link{Name: "Fleet", Target: "/"}

type dashboard struct {
	scheduler   *scheduler.Scheduler
	experiments *experiments.Service
	store       *store.Store
}

// New returns the pages. The caller decides who may see them.
func New(fleet *scheduler.Scheduler, service *experiments.Service, data *store.Store) http.Handler {
	d := dashboard{scheduler: fleet, experiments: service, store: data}
	routes := http.NewServeMux()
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
	case isNotFound(err):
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

func isNotFound(err error) bool {
	code := status.Code(err)
	return code == codes.NotFound || code == codes.InvalidArgument || errors.Is(err, os.ErrNotExist)
}

func pathOf(e *pb.Experiment) string { return "/experiments/" + e.Id }

func linksOf(e *pb.Experiment) []report.Link {
	return []report.Link{
		home,
		{Name: "Blocks and logs", Target: pathOf(e)},
		{Name: "Report", Target: pathOf(e) + "/report"},
	}
}

func (d dashboard) fleet(to io.Writer, _ *http.Request) error {
	var lines []string
	all, err := d.experiments.List()
	if store.AsDamage(err) != nil {
		lines = []string{err.Error()}
	} else if err != nil {
		return err
	}
	queue := &report.Table{Title: "Queue", Header: []string{"id", "progress", "waiting"}}
	for _, e := range slices.Backward(all) {
		if !experiment.IsLive(e) {
			continue
		}
		current, err := d.experiments.Status(e.Id)
		if err != nil {
			return err
		}
		row := []string{e.Id, report.StatusLine(current), strings.Join(current.Waiting, "; ")}
		queue.Rows = append(queue.Rows, row)
		queue.Links = append(queue.Links, pathOf(e))
	}
	agents := report.Agents(d.scheduler.Agents())
	agents.Title = "Agents"
	newest := all[:min(len(all), maxListed)]
	listed := report.Experiments(newest)
	listed.Title = "Experiments"
	for _, e := range newest {
		listed.Links = append(listed.Links, pathOf(e)+"/report")
	}
	tables := []*report.Table{queue, agents, listed}
	return report.Page{Title: "Fleet", Live: true, Lines: lines, Tables: tables}.Write(to)
}

func (d dashboard) experiment(to io.Writer, r *http.Request) error {
	current, err := d.experiments.Status(r.PathValue("id"))
	if err != nil {
		return err
	}
	e := current.Experiment
	snapshot, err := d.experiments.Snapshot(e.Id)
	if err != nil {
		return err
	}
	blocks := report.Attempts(current)
	blocks.Title = "Blocks"
	return report.Page{
		Title:  e.Name,
		Live:   experiment.IsLive(e),
		Links:  linksOf(e),
		Lines:  append([]string{report.StatusLine(current)}, current.Waiting...),
		Tables: []*report.Table{blocks, d.logTable(snapshot)},
	}.Write(to)
}

func (d dashboard) logTable(snapshot *pb.Snapshot) *report.Table {
	page := pathOf(snapshot.Experiment)
	logs := &report.Table{Title: "Logs", Header: []string{"incarnation", "block", "attempt", "bytes"}}
	for _, attempt := range snapshot.Attempts {
		key := attempt.Key
		for _, name := range experiment.LogNames(snapshot.Schedule, attempt) {
			info, err := os.Stat(d.store.LogPath(key, name))
			if err != nil {
				continue
			}
			row := []string{name, fmt.Sprint(key.Block), fmt.Sprint(key.Attempt), fmt.Sprint(info.Size())}
			logs.Rows = append(logs.Rows, row)
			logs.Links = append(logs.Links, fmt.Sprintf("%s/logs/%d/%s", page, key.Attempt, name))
		}
	}
	return logs
}

func (d dashboard) report(to io.Writer, r *http.Request) error {
	source, err := d.experiments.Report(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	var result document.Document
	if err := json.Unmarshal(source, &result); err != nil {
		return err
	}
	return report.HTML(to, &result, linksOf(&pb.Experiment{Id: result.ID})...)
}

func (d dashboard) log(to io.Writer, r *http.Request) error {
	snapshot, err := d.experiments.Snapshot(r.PathValue("id"))
	if err != nil {
		return err
	}
	name := r.PathValue("incarnation")
	at := slices.IndexFunc(snapshot.Attempts, func(a *pb.Attempt) bool {
		return fmt.Sprint(a.Key.Attempt) == r.PathValue("attempt") &&
			slices.Contains(experiment.LogNames(snapshot.Schedule, a), name)
	})
	if at < 0 {
		return os.ErrNotExist
	}
	content, err := os.ReadFile(d.store.LogPath(snapshot.Attempts[at].Key, name))
	if err != nil {
		return err
	}
	shown := report.Page{
		Title: "Log of " + name,
		Links: linksOf(snapshot.Experiment),
		Log:   string(content[max(0, len(content)-maxLogBytes):]),
	}
	if len(content) > maxLogBytes {
		shown.Lines = []string{"This is its end. orchestrator logs prints all of it."}
	}
	return shown.Write(to)
}
