package study

import (
	"regexp"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	"github.com/orchestrator/orchestrator/internal/study/history"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const markup = "<img src=x>|=B[a](b)"

func tuningWithMarkup(t *testing.T) *document.Study {
	plan := strings.ReplaceAll(`
version: 1
name: 'TEXT'
vars: {n: 0, v: x}
server: {command: [serve, '${n}', '${v}'], before_phase: [echo, 'TEXT']}
arms: [{name: 'base TEXT'}, {name: 'TEXT', matrix: {n: [1, 2], v: ['TEXT', b]}}]
lanes: [`+strings.Replace(chatLane, "chat", "'TEXT'", 1)+"]", "TEXT", markup)
	spec := &pb.StudySpec{Kind: Tune, Plan: &pb.Plan{Text: []byte(plan)}}
	return ladder(map[int]server{1: {crashes: true}}).run(t, spec)
}

func bisectionWithMarkup(t *testing.T) *document.Study {
	spec := bisectionOf(4, "lanes: ["+strings.Replace(oneRequestLane, "chat", "'"+markup+"'", 1)+"]")
	for _, revision := range spec.Bisection.Revisions {
		revision.Subject = markup + "\x1b[2J"
	}
	return commits{slowerFrom(2), nil}.quiet().run(t, spec)
}

func historyWithMarkup(t *testing.T) *document.Study {
	c := newCalendar(1, 0.01, false)
	c.addNights(1, 1, 1, 1, 1, 1, 1.3, 1.3)
	labels := map[string]string{"branch": markup + "\x1b[2J"}
	for _, entry := range c.entries {
		entry.Experiment.Labels = labels
		entry.Summary.Baseline = markup
		entry.Summary.GpuModel = markup
		lane := entry.Summary.Lanes[0]
		lane.Lane = markup
		lane.Arm = markup
		lane.AmongOthers = true
	}
	c.entries[7].Summary.Lanes[0].Omission = "it was invalid"
	c.entries[7].Summary.Lanes[0].Cause = "\n\n" + markup
	d, err := history.Of(&pb.HistoryRequest{Name: markup, Labels: labels}, c.entries, nil)
	Must(t, err)
	return d
}

var codeSpans = regexp.MustCompile(" `[^`]*`")

func TestUsersTextStaysTextInEveryReportOfAStudy(t *testing.T) {
	for _, d := range []*document.Study{tuningWithMarkup(t), bisectionWithMarkup(t), historyWithMarkup(t)} {
		for _, format := range report.Formats {
			t.Run(d.Kind+" as "+format.Name, func(t *testing.T) {
				var out strings.Builder
				Must(t, format.Write(&out, report.OfStudy(d)))
				if format.Name != "json" {
					resultstest.MatchesGolden(t, resultstest.GoldenName(d.Kind, format.File), out.String())
				}
				Says(t, out.String(), "src=x")
				Omits(t, out.String(), "\x1b")
				if format.Name == "summary" {
					Equal(t, "at most 15 lines", strings.Count(out.String(), "\n") <= 15, true)
				}
				checkMarkupIsInert(t, format, out.String())
			})
		}
	}
}

func checkMarkupIsInert(t *testing.T, format report.Format, written string) {
	t.Helper()
	isMarkdown := strings.HasSuffix(format.File, ".md")
	for line := range strings.Lines(written) {
		isCode := strings.HasPrefix(line, "    ")
		switch {
		case isMarkdown && !isCode:
			Omits(t, codeSpans.ReplaceAllString(line, ""), "<img", ";|=B", "[a](b)")
		case !isMarkdown && format.Name != "text":
			Omits(t, line, "<img")
		}
	}
}

func TestAServedStudyLinksItsExperimentsAndLeadsWithTheLatest(t *testing.T) {
	served := func(d *document.Study) string {
		var out strings.Builder
		Must(t, report.HTML.Write(&out, report.OfServedStudy(d, "/experiments/")))
		return out.String()
	}
	firstLink := func(d *document.Study) string {
		_, rest, _ := strings.Cut(served(d), `href="/experiments/`)
		id, _, _ := strings.Cut(rest, `"`)
		return id
	}
	d := tuningWithMarkup(t)
	for _, step := range d.Steps {
		Says(t, served(d), `href="/experiments/`+step.Experiment+`"`)
	}
	Equal(t, "of a finished study", firstLink(d), d.Confirmation.ID)
	Equal(t, "of a history, the change", firstLink(historyWithMarkup(t)), "6")

	d.State = "running"
	d.Confirmation, d.Winner = nil, nil
	d.Findings = []document.Finding{{Message: "the study is running"}}
	d.Steps[1].State = "running"
	Equal(t, "of a running one", firstLink(d), d.Steps[1].Experiment)
	opening, _, _ := strings.Cut(served(d), "</header>")
	Says(t, opening, "Running now", "round 1")
}
