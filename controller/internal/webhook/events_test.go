package webhook

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestWhatIsTold(t *testing.T) {
	ended := func(state pb.ExperimentState, verdict, reason string) *pb.Experiment {
		return &pb.Experiment{Id: "e1", Name: "n", State: state, Verdict: verdict, Reason: reason}
	}
	change := func(confirmed bool, direction string) document.Change {
		return document.Change{
			Mention: document.Mention{Experiment: "e2", Labels: map[string]string{"commit": "c"}},
			Lane:    "l", Metric: "ttft", Percent: 12, Confirmed: confirmed, Direction: direction,
		}
	}
	tested := &document.Study{Name: "n", History: &document.History{Changes: []document.Change{
		change(true, document.Better), change(false, document.Worse), change(true, document.Worse),
	}}}
	bisected := &pb.Study{
		Id: "s1", Kind: "bisect", Name: "n", State: experiment.Finished, Verdict: "pass", Outcome: "found",
	}
	for want, bodies := range map[string][][]byte{
		"experiment.finished n (e1): regress. Slower.": OfExperiment(
			ended(experiment.Finished, "regress", ""), "Slower."),
		"experiment.finished n (e1): finished.": OfExperiment(ended(experiment.Finished, "none", ""), ""),
		"experiment.failed n (e1) could not run: &lt;!channel&gt; @\u200ball \\x1b": OfExperiment(
			ended(experiment.Failed, "", "<!channel>\n@all \x1b"), ""),
		"study.finished bisect n (s1): found. It is c.": OfStudy(bisected, "It is c."),

		"regression.confirmed n: confirmed regression: ttft +12.0% in lane l, " +
			"since experiment e2 commit=c": OfConfirmation(tested),
		"": append(OfExperiment(ended(experiment.Cancelled, "", "by me"), ""),
			OfExperiment(&pb.Experiment{State: experiment.Finished, Study: "s1"}, "")...),
	} {
		var told []string
		for _, body := range bodies {
			var e struct{ Type, Text string }
			Must(t, json.Unmarshal(body, &e))
			told = append(told, e.Type+" "+e.Text)
		}
		Equal(t, "told", strings.Join(told, "; "), want)
	}
}

func TestAStudysStateTellsOfItsSubject(t *testing.T) {
	for kind, state := range map[string]string{"bisect": "regress", "tune": "pass"} {
		var e event[jobData]
		bodies := OfStudy(&pb.Study{Kind: kind, State: experiment.Finished, Verdict: "pass"}, "")
		Must(t, json.Unmarshal(bodies[0], &e))
		Equal(t, kind+": state", e.Data.State, state)
		Equal(t, kind+": verdict", e.Data.Verdict, "pass")
	}
}
