package dashboard

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func query(t *testing.T, spelled string, known ...string) url.Values {
	t.Helper()
	address, err := url.Parse("/?" + spelled)
	Must(t, err)
	return queryOf(address, known...)
}

func TestPaging(t *testing.T) {
	for spelled, want := range map[string]string{
		"":                           "[a b] 1 2 <>?page=2",
		"page=2&name=+x+&other=kept": "[c d] 3 4 ?name=x&page=1<>?name=x&page=3",
		"page=99999999999999999999":  "[e] 5 5 ?page=2<>",
		"page=-1":                    "[a b] 1 2 <>?page=2",
		"page=two&name=":             "[a b] 1 2 <>?page=2",
	} {
		p := pageOf(strings.Fields("a b c d e"), 2, query(t, spelled, "page", "name"), "page")
		Equal(t, spelled, fmt.Sprintf("%v %d %d %s<>%s", p.Items, p.From, p.To, p.Previous, p.Next), want)
	}
}

func TestFiltersThatAreRefused(t *testing.T) {
	for spelled, cause := range map[string]string{
		"label=a%3D1%3D2&label=b%3D2&state=failed&verdict=pass": "<nil>",
		"label=main":              "NAME=VALUE",
		"label=a%3D1&label=a%3D2": "two values",
		"state=runnin_":           `did you mean "running"`,
		"verdict=good":            "expected one of pass",
	} {
		_, err := filtersOf(query(t, spelled, "label", "state", "verdict"))
		Says(t, fmt.Sprint(err), cause)
	}
}

func TestSigningInLeadsOnlyToAPageOfTheDashboard(t *testing.T) {
	for address, want := range map[string]string{
		"/agents?state=idle":    "/agents?state=idle",
		"":                      "/",
		"//other.invalid":       "/",
		`/\other.invalid`:       "/",
		"https://other.invalid": "/",
		"/agents?t=orc1.a.b":    "/",
	} {
		Equal(t, address, ownPage(address), want)
	}
}

func TestWhichLogIsShown(t *testing.T) {
	schedule := &pb.Schedule{Blocks: []*pb.Block{
		{Incarnations: []*pb.Incarnation{{Name: "1-a"}, {Name: "2-b"}}},
		{Incarnations: []*pb.Incarnation{{Name: "3-b"}, {Name: "4-a"}}},
	}}
	at := func(block uint32, state pb.AttemptState, name, failure string, failed ...string) *pb.Attempt {
		return &pb.Attempt{
			Key: &pb.AttemptKey{Block: block}, State: state, Progress: &pb.Progress{Incarnation: name},
			Failure: failure, FailedLaunches: failed,
		}
	}
	const running, complete, failed = experiment.AttemptRunning, experiment.AttemptComplete, experiment.AttemptFailed
	for name, c := range map[string]struct {
		first, second *pb.Attempt
		want          string
	}{
		"none has begun":      {at(1, running, "", ""), at(2, running, "", ""), " "},
		"the first that runs": {at(1, running, "2-b", ""), at(2, running, "3-b", ""), "2-b running"},
		"the last":            {at(1, complete, "2-b", ""), at(2, complete, "4-a", ""), "4-a "},
		"the failure":         {at(1, running, "2-b", ""), at(2, failed, "4-a", "crash", "3-b"), "3-b failed"},
		"after an arm left":   {at(1, complete, "2-b", "", "2-b"), at(2, running, "4-a", ""), "4-a running"},
		"not of its block":    {at(1, complete, "2-b", ""), at(2, running, "../x", ""), "2-b "},
	} {
		l := likeliestLog(&pb.Snapshot{Schedule: schedule, Attempts: []*pb.Attempt{c.first, c.second}})
		state := ""
		if l.attempt != nil {
			state = l.State()
		}
		Equal(t, name, l.Name+" "+state, c.want)
	}
}

func TestALongLogIsShownFromItsEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	line := "\x1b[31m" + strings.Repeat("é", 1000) + "\n"
	Must(t, os.WriteFile(path, []byte(strings.Repeat(line, 600)+"last"), 0o600))
	var log shownLog
	Must(t, log.read(path))
	Equal(t, "cut", log.Cut, true)
	Equal(t, "the first line", log.Lines[0].Spans[0], logSpan{strings.Repeat("é", 1000), "ink-red"})
	Equal(t, "where the last begins", log.Lines[len(log.Lines)-1].Offset, 600*len(line))

	Must(t, os.WriteFile(path, []byte(strings.Repeat("x\n", 5000)), 0o600))
	Must(t, log.read(path))
	Equal(t, "of many short lines", fmt.Sprint(len(log.Lines), log.Lines[0].Offset, log.Cut), "1000 8000 true")
}

func TestALogSaysWhatItLacks(t *testing.T) {
	start := strings.Repeat("x\n", experiment.LogStartBytes/2)
	const running, complete = experiment.AttemptRunning, experiment.AttemptComplete
	gap := string(experiment.LogGap(3 << 20))
	for name, c := range map[string]struct {
		content string
		state   pb.AttemptState
		want    string
	}{
		"short, with a gap of the server's own": {"a" + gap, running, ""},
		"long and whole":                        {start + "end\n", complete, ""},
		"long and running":                      {start, running, "This log has reached the limit of 8.0 MiB"},
		"long and lost":                         {start, experiment.AttemptLost, "This log has reached the limit"},
		"trimmed":                               {start + gap + "end\n", complete, "3.0 MiB was dropped"},
	} {
		path := filepath.Join(t.TempDir(), "log")
		Must(t, os.WriteFile(path, []byte(c.content), 0o600))
		log := shownLog{launch: launch{attempt: &pb.Attempt{State: c.state}}}
		Must(t, log.read(path))
		Says(t, log.Loss(), c.want)
		Equal(t, name+": nothing is missing", log.Loss() == "", c.want == "")
	}
}

func TestTheNameFilter(t *testing.T) {
	all := []*pb.Experiment{
		{Id: "a1b2c3d4e5f6", Name: "nightly"}, {Id: "0123456789ab", Name: "Nightly-fp8"},
		{Id: "s77777777777", Name: "t"},
	}
	step := &pb.Experiment{Id: "feedfeedfeed", Name: "nightly", Study: all[2].Id}
	known := jobs{all: all, experiments: []*pb.Experiment{all[0], all[1], step}}
	known.studies = map[string]*pb.Study{step.Study: {}}
	for spelled, want := range map[string]string{
		"exact=on":                   "a1b2 0123 s777 ",
		"name=nightly":               "a1b2 0123 ",
		"name=nightly&exact=on":      "a1b2 ",
		"name=night&exact=on":        "",
		"name=A1B2":                  "a1b2 ",
		"name=a1":                    "",
		"name=s777":                  "s777 ",
		"name=feed":                  "feed ",
		"name=0123456789ab&exact=on": "0123 ",
	} {
		found := ""
		for _, e := range known.named(nameFilterOf(query(t, spelled, "name", "exact"))) {
			found += e.Id[:4] + " "
		}
		Equal(t, spelled, found, want)
	}
}

func TestAStudysRowNamesItsAnswer(t *testing.T) {
	values := []document.Revision{{Value: "aaaa1111", Name: "aaaa", Subject: "Fuse the norm"}, {Value: "2", Name: "2"}}
	bisected := func(culprit *string, among ...string) *document.Study {
		return &document.Study{
			Bisection: &document.Bisection{Variable: "tag", Values: values, Culprit: culprit, Range: among},
		}
	}
	winner := &document.Winner{Name: "fp8", Change: &document.Interval{Percent: -12}}
	for want, finished := range map[string]*document.Study{
		"aaaa Fuse the norm": bisected(new("aaaa1111")),
		"tag=2":              bisected(new("2"), "2", "2"),
		"aaaa to 2":          bisected(nil, "aaaa1111", "2"),
		"fp8 (-12.0%)":       {Tuning: &document.Tuning{Winner: winner}},
		"":                   {Tuning: &document.Tuning{}},
	} {
		Equal(t, "the answer", answerIn(finished), want)
	}
}

func TestTimes(t *testing.T) {
	now := time.Date(2026, 3, 20, 12, 0, 0, 0, time.UTC)
	Equal(t, "lately", ago(now.Add(-3*time.Minute), now), "3 minutes ago")
	Equal(t, "long ago", ago(now.AddDate(0, 0, -8), now), "12 Mar 2026")
	for d, want := range map[time.Duration]string{0: "1s", 130 * time.Second: "2m10s", 130 * time.Minute: "2h10m"} {
		Equal(t, d.String(), roughly(d), want)
	}
}
