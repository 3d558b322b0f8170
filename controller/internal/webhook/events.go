// Package webhook tells a URL of verdicts, confirmed regressions and agents that leave service.
//
// events.go makes the body of each event, which its caller stores in the transaction of the change that it tells of.
// sender.go posts the stored ones until each is taken, and signature.go signs them as Standard Webhooks specifies.
package webhook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxTextLength = 600

type event[Data jobData | regressionData | agentData] struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Text      string    `json:"text"`
	Data      Data      `json:"data"`
}

type jobData struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	State     string            `json:"state"`
	Verdict   string            `json:"verdict,omitempty"`
	Reason    string            `json:"reason,omitempty"`
	Submitter string            `json:"submitter"`
	Labels    map[string]string `json:"labels,omitempty"`
	RerunOf   string            `json:"rerun_of,omitempty"`
	Kind      string            `json:"kind,omitempty"`
	Outcome   string            `json:"outcome,omitempty"`
}

type regressionData struct {
	Name       string            `json:"name"`
	Lane       string            `json:"lane"`
	Metric     string            `json:"metric"`
	Percent    document.Number   `json:"percent"`
	Study      string            `json:"study"`
	Experiment string            `json:"experiment"`
	Labels     map[string]string `json:"labels,omitempty"`
}

type agentData struct {
	ID     string            `json:"id"`
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Cause  Cause             `json:"cause"`
	Reason string            `json:"reason"`
}

// chatEscaper keeps a name or a server's words from being read as a link or a mention, as in <!channel> or @all.
var chatEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

func encode[Data jobData | regressionData | agentData](eventType, line string, data Data) []byte {
	line = chatEscaper.Replace(text.Clip(text.Line(strings.Join(strings.Fields(line), " ")), maxTextLength))
	now := time.Now().UTC().Truncate(time.Second)
	// Each of the types has an encoding.
	body, _ := json.Marshal(event[Data]{Type: eventType, Timestamp: now, Text: line, Data: data})
	return body
}

// OfExperiment tells of one that has just finished or failed. There is nothing to tell of a study's step or a profile.
func OfExperiment(e *pb.Experiment, headline string) [][]byte {
	if e.Study != "" || e.ProfileOf != "" {
		return nil
	}
	return ofJob("experiment", e.State, headline, jobData{
		ID: e.Id, Name: e.Name, Verdict: e.Verdict, Reason: e.Reason, Submitter: e.Submitter, Labels: e.Labels,
		State: experiment.PlainState(e.State, e.Verdict, experiment.UnderWay), RerunOf: e.RerunOf,
	})
}

// OfStudy tells of one that has just finished or failed.
func OfStudy(s *pb.Study, headline string) [][]byte {
	return ofJob("study", s.State, headline, jobData{
		ID: s.Id, Name: s.Name, Verdict: s.Verdict, Reason: s.Reason, Submitter: s.Submitter, RerunOf: s.RerunOf,
		State: experiment.PlainState(s.State, study.ShownVerdict(s), experiment.UnderWay),
		Kind:  s.Kind, Outcome: s.Outcome,
	})
}

func ofJob(noun string, state pb.ExperimentState, headline string, job jobData) [][]byte {
	subject := fmt.Sprintf("%s %s (%s)", job.Kind, job.Name, job.ID)
	switch {
	case state == experiment.Failed:
		return [][]byte{encode(noun+".failed", subject+" could not run: "+job.Reason, job)}
	case state != experiment.Finished:
		return nil
	}
	result := cmp.Or(job.Outcome, job.State)
	return [][]byte{encode(noun+".finished", subject+": "+result+". "+headline, job)}
}

// OfConfirmation tells of each regression that a history's study has just confirmed.
func OfConfirmation(result *document.Study) (bodies [][]byte) {
	for _, change := range result.Changes {
		if !change.Confirmed || change.Direction != document.Worse {
			continue
		}
		line := fmt.Sprintf("%s: confirmed regression: %s %s in lane %s, since experiment %s %s",
			result.Name, change.Metric, figure.Change(change.Percent, document.UnitPercent), change.Lane,
			change.Experiment, strings.Join(text.Assignments(change.Labels), " "))
		bodies = append(bodies, encode("regression.confirmed", line, regressionData{
			Name: result.Name, Lane: change.Lane, Metric: change.Metric, Percent: change.Percent,
			Study: result.ID, Experiment: change.Experiment, Labels: change.Labels,
		}))
	}
	return bodies
}

// Cause is why an agent left service.
type Cause string

// An agent finds a fault in its host, is told to exit, or falls silent.
const (
	OutOfService Cause = "out_of_service"
	Stopped      Cause = "stopped"
	Disconnected Cause = "disconnected"
)

// OfAgent tells of one that has just left service.
func OfAgent(agent *pb.Agent, cause Cause, reason string) []byte {
	name := agent.Hello.Name
	return encode("agent.left_service", "agent "+name+" left service: "+reason,
		agentData{ID: agent.Id, Name: name, Labels: agent.Hello.Labels, Cause: cause, Reason: reason})
}
