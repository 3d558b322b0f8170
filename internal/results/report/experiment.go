package report

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

// OfExperiment is the report of an experiment's analysis.
func OfExperiment(d *document.Document) Report {
	return Report{writeJSON: d.EncodeIndented, build: result{d}.page}
}

// opening starts a page with what an experiment's report and its diagnosis share.
func (r result) opening() *page.Page {
	return &page.Page{
		ID: r.ID, Title: r.Name, Verdict: string(r.Verdict),
		Decision: r.decision(), Headline: r.headline(), Cause: r.causeLine(), Basis: r.basis(),
		Quotes: r.quotes(),
	}
}

func (r result) page(f form) *page.Page {
	p := r.opening()
	p.Details.Command = r.command("report", "--verbose")
	left := r.open(p)
	if f == long {
		newView(r.Document).addLongForm(p)
		return p
	}
	r.addShortForm(p, left)
	p.Tests = []page.Test{verdictTest(p, "verdict", r.Finished())}
	p.Tests[0].Details = append(p.Tests[0].Details, slices.Concat(r.rankingLines(), r.roleLines())...)
	for _, g := range r.Gates {
		p.Tests = append(p.Tests, r.gateTest(g))
	}
	return p
}

func (v view) addLongForm(p *page.Page) {
	p.Byline = byline(v.ID, figure.Time(v.Provenance.Submitted), v.Provenance.Submitter)
	p.Badge = v.badge()
	p.Simulated = v.Simulated
	p.Facts = v.facts()
	p.AddSections(v.sections()...)
}

func (r result) badge() string {
	switch {
	case r.Verdict == document.None:
		return "no verdict"
	case r.Verdict != document.Invalid && !r.Finished():
		return r.State
	}
	return string(r.Verdict)
}

func (r result) failures() (logs []page.Verbatim) {
	for _, f := range r.Failures {
		title := fmt.Sprintf("On host %s, %s", f.Agent, r.placed(f.Finding()).Line())
		logs = append(logs, page.Verbatim{Title: title, Text: f.LogTail})
	}
	return logs
}

// capitalised gives each line a capital, unless it begins with a name, whose case matters.
func (r result) capitalised(lines ...string) []string {
	lines = slices.Clone(lines)
	for i, line := range lines {
		word := firstWord.FindString(line)
		isArm := func(letter string) bool { return strings.HasPrefix(line, r.armName(letter)+" ") }
		if word != "" && !isKey(word[:len(word)-1]) && !slices.ContainsFunc(r.letters(), isArm) {
			lines[i] = strings.ToUpper(line[:1]) + line[1:]
		}
	}
	return lines
}

var firstWord = regexp.MustCompile(`^[a-z][a-z-]*[ ,:]`)

// isKey holds for a metric's key that is no word.
func isKey(word string) bool { return metric.Label(word) != word }

func (r result) sentences(lines []string) []string {
	lines = slices.Clone(lines)
	for i, line := range lines {
		lines[i] = r.sentence(line)
	}
	return lines
}

// sentence gives a line its capital and its full stop.
func (r result) sentence(line string) string {
	return strings.TrimSuffix(r.capitalised(line)[0], ".") + "."
}

func byline(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

// facts says how much evidence there is, and where it comes from.
func (r result) facts() []page.Term {
	var requests document.Counts
	for _, lane := range r.lanes() {
		for _, arm := range lane.Arms {
			requests.Add(arm.Requests)
		}
	}
	agents, gpus, engines := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, l := range r.Provenance.Incarnations {
		agents[l.Agent] = true
		for _, process := range l.Processes {
			agents[process.Agent] = true
		}
		engines[strings.TrimSpace(l.Engine+" "+l.EngineVersion)] = true
		for _, g := range l.Host.GetGpus() {
			gpus[g.Model] = true
		}
	}
	evidence := text.Count(len(r.Provenance.Incarnations), "launch") + " on " + text.Count(len(agents), "host")
	completed := ""
	if requests.Expected > 0 {
		completed = fmt.Sprintf("%d of %d completed", requests.Completed, requests.Expected)
	}
	return slices.DeleteFunc([]page.Term{
		{Name: "Gates", Meaning: r.gateTally()},
		{Name: "Evidence", Meaning: evidence},
		{Name: "Requests", Meaning: completed},
		{Name: "Engine", Meaning: fewOf(engines)},
		{Name: "GPU", Meaning: fewOf(gpus)},
	}, func(fact page.Term) bool { return fact.Meaning == "" })
}

func (r result) gateTally() string {
	hasNoPart := func(j judged) bool { return j.gate == nil || j.gate.Severity != "" }
	return tallyOf(slices.DeleteFunc(r.judgements(), hasNoPart))
}

func fewOf(set map[string]bool) string {
	delete(set, "")
	return text.Clip(strings.Join(slices.Sorted(maps.Keys(set)), ", "), 80)
}
