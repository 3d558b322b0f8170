package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/listing"
	"github.com/orchestrator/orchestrator/internal/system/version"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// agentStates holds the words of listing.AgentState, in the order in which agents are listed.
var agentStates = []string{"busy", "draining", "out of service", "idle", "drained", disconnected}

const disconnected = "disconnected"

// overdue is three of the longest intervals between heartbeats.
const overdue = 15 * time.Second

func busyFirst(a, b *pb.Agent) int {
	rank := func(agent *pb.Agent) int { return slices.Index(agentStates, listing.AgentState(agent)) }
	return cmp.Compare(rank(a), rank(b))
}

type fleetCounts struct {
	All     int
	ByState map[string]int
}

func countAgents(agents []*pb.Agent) fleetCounts {
	counts := fleetCounts{All: len(agents), ByState: map[string]int{}}
	for _, state := range agentStates {
		counts.ByState[state] = 0
	}
	for _, agent := range agents {
		counts.ByState[listing.AgentState(agent)]++
	}
	return counts
}

// Disconnected counts the agents that are gone.
func (c fleetCounts) Disconnected() int { return c.ByState[disconnected] }

// States lists all that an agent can be in.
func (fleetCounts) States() []string { return agentStates }

type agentList struct {
	Fleet      fleetCounts
	Query      url.Values
	Page       paged[*pb.Agent]
	Rows       []agentRow
	Removal    *removal
	Connection string
}

// States is the choice of a filter.
func (l agentList) States() choice { return choiceOf(l.Query, "state", agentStates) }

// ListsAllGone reports whether there are disconnected agents, and the filters leave none of them out.
func (l agentList) ListsAllGone() bool {
	return l.Fleet.Disconnected() > 0 && !l.Query.Has("search") &&
		cmp.Or(l.Query.Get("state"), disconnected) == disconnected
}

func (d dashboard) agentList(r *http.Request) (v view, err error) {
	agents := d.Scheduler.Agents()
	list := agentList{Fleet: countAgents(agents), Query: queryOf(r.URL, "search", "state", "page")}
	list.Removal = removalOn(r)
	list.Connection = connectionOf(r)
	state := list.Query.Get("state")
	search := strings.ToLower(list.Query.Get("search"))
	matching := slices.DeleteFunc(agents, func(a *pb.Agent) bool {
		return state != "" && state != listing.AgentState(a) || !mentions(a.Hello, search)
	})
	slices.SortStableFunc(matching, busyFirst)
	list.Page = pageOf(matching, listPageSize, list.Query, "page")
	list.Query.Del("page")
	list.Rows, err = d.agentRows(list.Page.Items, list.Removal)
	return view{Template: "agents.html", Title: "Agents", Section: "Agents", Content: list}, err
}

// mentions reports whether an agent's name or one of its labels holds some text in lower case.
func mentions(hello *pb.Hello, search string) bool {
	for name, value := range hello.Labels {
		if strings.Contains(strings.ToLower(name+"="+value), search) {
			return true
		}
	}
	return strings.Contains(strings.ToLower(hello.Name), search)
}

type agentRow struct {
	*pb.Agent
	State string
	// Experiment and Activity are set while it has a block.
	Experiment *pb.Experiment
	Activity   string
	// Removal is nil unless the viewer may remove it.
	Removal *removal
}

// removal is what a form that removes agents needs.
type removal struct {
	// Next is the page that it is on.
	Next string
}

func removalOn(r *http.Request) *removal {
	if mayForget(r) != nil {
		return nil
	}
	return &removal{Next: ownPage(r.URL.RequestURI())}
}

func (d dashboard) agentRows(agents []*pb.Agent, allowed *removal) (rows []agentRow, err error) {
	err = d.Store.View(func(tx *store.Tx) error {
		for _, agent := range agents {
			row := agentRow{Agent: agent, State: listing.AgentState(agent)}
			if key := agent.Running; key != nil {
				row.Experiment = tx.Experiment(key.Experiment)
				row.Activity = activityOf(tx.Attempt(key))
			}
			if isForgettable(agent) {
				row.Removal = allowed
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

// activityOf takes nil for an attempt that was deleted a moment ago.
func activityOf(attempt *pb.Attempt) string {
	if attempt == nil {
		return ""
	}
	return listing.LiveActivity(attempt, time.Now())
}

// Duty says what it does in a gang.
func (a agentRow) Duty() string { return listing.DutyOf(a.Agent) }

// IsOverdue reports whether the agent has missed heartbeats, though its lease may still hold.
func (a agentRow) IsOverdue() bool { return time.Since(time.UnixMicro(a.LastContactUnixUs)) > overdue }

// OtherBuild is empty for an agent of the controller's own build.
func (a agentRow) OtherBuild() string {
	if build := a.Hello.Host.GetRevision(); build != version.String() {
		return build
	}
	return ""
}

// GPUs says what the agent owns.
func (a agentRow) GPUs() string {
	gpus := a.Hello.Host.GetGpus()
	if len(gpus) == 0 {
		return "no GPU"
	}
	return fmt.Sprintf("%d × %s", len(gpus), gpus[0].Model)
}

// Labels leaves out those that the row shows otherwise.
func (a agentRow) Labels() map[string]string {
	labels := maps.Clone(a.Hello.Labels)
	delete(labels, experiment.AgentLabel)
	delete(labels, experiment.GPUModelLabel)
	return labels
}
