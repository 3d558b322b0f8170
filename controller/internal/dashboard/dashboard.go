// Package dashboard serves a controller's pages and its Prometheus metrics.
//
// Every page is whole as the server writes it. One script, static/live.js, asks for the page again and changes what
// differs, so a page is live without any code of its own. An element that can come, go or move needs an id for that.
//
// Only the forms of actions.go change anything. They are posted, pass the same rules as the API's calls, and are
// refused from another origin or at another host name.
//
// The routes are in dashboard.go. A page has a Go file and a template of the same name, and render.go puts it in its
// frame. static/patch.js is the part of the script that matches elements.
package dashboard

import (
	"embed"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/api"
	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/internal/results/render"
)

//go:embed templates static
var files embed.FS

type dashboard struct {
	api.Parts
	identity auth.Identity
	// answers holds what answerOf has read, and histories a judgedHistory for each name.
	answers, histories *sync.Map
}

// New returns the pages. Only the sign-in page and its style need no token.
func New(parts api.Parts, identity auth.Identity) http.Handler {
	d := dashboard{Parts: parts, identity: identity, answers: &sync.Map{}, histories: &sync.Map{}}
	guarded := http.NewServeMux()
	guarded.Handle("GET /{$}", page(d.overview))
	guarded.Handle("GET /experiments", page(d.experimentList))
	guarded.Handle("GET /experiments/{id}", page(d.experiment))
	guarded.Handle("GET /experiments/{id}/logs/{attempt}/{log...}", page(d.experiment))
	guarded.Handle("GET /experiments/{id}/report", d.framedWhileLive(reportPage(d.experimentReport)))
	guarded.Handle("GET /experiments/{id}/files/{name}", download(d.experimentFile))
	guarded.Handle("GET /experiments/{id}/files/logs/{attempt}/{log...}", download(d.wholeLog))
	guarded.Handle("GET /experiments/{id}/files/artifacts/{path...}", download(d.artifact))
	guarded.Handle("GET /studies", page(d.studyList))
	guarded.Handle("GET /studies/{id}", page(d.study))
	guarded.Handle("GET /studies/{id}/report", reportPage(d.studyReport))
	guarded.Handle("GET /studies/{id}/files/{name}", download(d.studyFile))
	guarded.Handle("GET /history", page(d.historyList))
	guarded.Handle("GET /history/of", page(d.history))
	guarded.Handle("GET /history/report", reportPage(d.historyReport))
	guarded.Handle("GET /agents", page(d.agentList))
	guarded.Handle("GET /metrics", d.metrics())
	guarded.Handle("GET /", page(noSuchPage))
	for _, b := range buttons {
		guarded.Handle("POST /experiments/{id}/"+string(b.Action), d.posted(steer(d, b.Action, d.Experiments.Find)))
		guarded.Handle("POST /studies/{id}/"+string(b.Action), d.posted(steer(d, b.Action, d.Studies.Find)))
	}
	guarded.Handle("POST /agents/forget", d.posted(d.forgetAgents))

	routes := http.NewServeMux()
	routes.Handle("/", d.forViewers(guarded))
	routes.HandleFunc("GET /static/{name}", serveStatic)
	routes.Handle("GET /static/base.css", reportStyle(render.BaseStyle))
	routes.Handle("GET /static/pictures.css", reportStyle(render.PictureStyle))
	routes.HandleFunc("GET /sign-in", showSignIn)
	routes.HandleFunc("POST /sign-in", d.signIn)
	routes.HandleFunc("POST /sign-out", signOut)
	routes.HandleFunc("GET /password-prompt", d.promptForPassword)
	return http.NewCrossOriginProtection().Handler(routes)
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("name"))
}

// reportStyle is a style sheet that the pages share with reports.
type reportStyle string

func (s reportStyle) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, r.URL.Path, time.Time{}, strings.NewReader(string(s)))
}
