package dashboard

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/api"
	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// button is how a page offers an action on an experiment or a study.
type button struct {
	Action api.Action
	// Effect is read before the action is confirmed.
	Effect string
	states []pb.ExperimentState
}

var buttons = []button{
	{
		Action: api.Cancel,
		Effect: "Stops its servers now. Complete blocks are kept, and you can resume it later.",
		states: []pb.ExperimentState{experiment.Running, experiment.Interrupted},
	},
	{
		Action: api.Resume,
		Effect: "Continues from where it stopped. Blocks that were not complete run again.",
		states: []pb.ExperimentState{experiment.Cancelled, experiment.Failed, experiment.Interrupted},
	},
	{
		Action: api.Rerun,
		Effect: "Starts a new run with the same plan, values, files and seed. This one stays as it is.",
		states: []pb.ExperimentState{experiment.Finished, experiment.Cancelled, experiment.Failed},
	},
}

// offer is a button on one page.
type offer struct {
	button
	// Key is sent with the form, so that a double click reruns once.
	Key string
	// Obstacle says why it cannot be done from here, though the token may do it.
	Obstacle string
}

// offers leaves out what the viewer's token may not do.
func (d dashboard) offers(r *http.Request, job *pb.Experiment) (offers []offer) {
	for _, b := range buttons {
		if !slices.Contains(b.states, job.State) {
			continue
		}
		err := d.May(r.Context(), viewerOf(r).Token, b.Action, job.Id)
		if err == nil {
			err = d.checkHost(r)
		} else if status.Code(err) != codes.FailedPrecondition {
			continue
		}
		offers = append(offers, offer{button: b, Key: rand.Text(), Obstacle: messageOf(err)})
	}
	return offers
}

// checkHost refuses a name that is not the controller's, such as another site's that has been pointed at its address
// (DNS rebinding). An IP address cannot be pointed anywhere.
func (d dashboard) checkHost(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	if net.ParseIP(host) != nil || d.identity.Covers(host) {
		return nil
	}
	return status.Errorf(codes.PermissionDenied, "changes are refused at the name %.100q, which is not in the "+
		"controller's certificate; use a name that is, or start the controller with --tls-name for this one", host)
}

// change does something, and returns the page to go on to, or on an error the page to go back to.
type change func(*http.Request) (next string, err error)

// posted answers with a redirect, so that reloading the page that follows changes nothing.
func (d dashboard) posted(do change) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		next, err := "/", d.checkHost(r)
		if err == nil {
			err = readForm(r)
		}
		if err == nil {
			next, err = do(r)
		}
		if err != nil {
			refusalView(err, next).write(w, r)
			return
		}
		http.Redirect(w, r, next, http.StatusSeeOther)
	})
}

func readForm(r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return status.Errorf(codes.InvalidArgument, "the form cannot be read: %v", err)
	}
	return nil
}

func refusalView(err error, back string) view {
	v := view{Template: "refused.html", Title: "Not done", Status: statusOf(err)}
	if status.Code(err) == codes.InvalidArgument {
		v.Status = http.StatusBadRequest
	}
	v.Content = struct{ Cause, Back string }{messageOf(err), back}
	return v
}

// steer takes the action on the experiment or study that find gives the whole id of.
func steer[J interface{ GetId() string }](d dashboard, action api.Action, find func(string) (J, error)) change {
	return func(r *http.Request) (string, error) {
		job, err := find(r.PathValue("id"))
		if err != nil {
			return "/", err
		}
		var key string
		if sent := r.PostFormValue("key"); sent != "" {
			key = fmt.Sprintf("dashboard/%s/%s", job.GetId(), sent)
		}
		next, err := d.Do(r.Context(), viewerOf(r).Token, action, job.GetId(), key)
		if err != nil {
			return pathOf(job.GetId()), err
		}
		return pathOf(next), nil
	}
}

// forgetAgents removes the agent that the form names, or all that are disconnected.
func (d dashboard) forgetAgents(r *http.Request) (string, error) {
	next := ownPage(r.PostFormValue("next"))
	if err := mayForget(r); err != nil {
		return next, err
	}
	ids := r.PostForm["agent"]
	for _, agent := range d.Scheduler.Agents() {
		if r.PostForm.Has("all") && isForgettable(agent) {
			ids = append(ids, agent.Id)
		}
	}
	for _, id := range ids {
		// The second of two clicks finds it gone.
		if err := d.Scheduler.Forget(id); err != nil && status.Code(err) != codes.NotFound {
			return next, err
		}
	}
	return next, nil
}

func mayForget(r *http.Request) error {
	_, err := auth.Allow(r.Context(), viewerOf(r).Token, pb.FleetService_ForgetAgent_FullMethodName)
	return err
}

// isForgettable leaves an agent its block for as long as its lease lasts.
func isForgettable(agent *pb.Agent) bool { return !agent.Connected && agent.Running == nil }
