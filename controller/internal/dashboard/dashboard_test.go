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

func TestTimes(t *testing.T) {
	now := time.Date(2026, 3, 20, 12, 0, 0, 0, time.UTC)
	Equal(t, "lately", ago(now.Add(-3*time.Minute), now), "3 minutes ago")
	Equal(t, "long ago", ago(now.AddDate(0, 0, -8), now), "12 Mar 2026")
	for d, want := range map[time.Duration]string{0: "1s", 130 * time.Second: "2m10s", 130 * time.Minute: "2h10m"} {
		Equal(t, d.String(), roughly(d), want)
	}
}
