package report

import (
	"fmt"
	"slices"
	"sync"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

const (
	termsID       = "terms"
	launchMeaning = "One start of an arm's server, with all that is measured on it. " +
		"Launch 3-a is the experiment's third, and runs the first arm."
)

// basicTerms are the words that a report relies on, besides the names of metrics. docs/glossary.md is made from both.
var basicTerms = []page.Term{
	{Name: "arm", Meaning: "One way to run the server: the baseline, or a candidate that is compared with it."},
	{Name: "automatic check", Meaning: "A limit that every plan has, on a metric that no gate covers. " +
		"It catches a large slowdown, failed requests and broken answers."},
	{Name: "baseline", Meaning: "The plan's first arm, with which the others are compared."},
	{Name: "block", Meaning: "One ABBA round of launches: each arm twice on the same hosts, in mirrored order, " +
		"which cancels steady drift."},
	{Name: "canary", Meaning: "Built-in questions with known answers, which check that a server is still right."},
	{Name: "candidate", Meaning: "An arm that is compared with the baseline."},
	{Name: "confidence interval", Meaning: "The range in which the true value very probably lies, given how much " +
		"launches vary. Its level is at least 95%."},
	{Name: "frontier", Meaning: "The most throughput that a server gives while each user still gets a set speed."},
	{Name: "gate", Meaning: "A limit that the plan sets on a metric. It passes if the whole confidence interval is " +
		"within the limit, and fails if all of it is beyond."},
	{Name: "inconclusive", Meaning: "The verdict when the data show neither a pass nor a regression."},
	{Name: "invalid", Meaning: "The verdict when a server crashed, requests failed, or the arms did different work."},
	{Name: "lane", Meaning: "One workload at one level of load."},
	{Name: "launch", Meaning: launchMeaning},
	{Name: "pair", Meaning: "A launch of a candidate and the baseline's launch from the same half of a block. " +
		"Each gives one sample of the change."},
	{Name: "plan", Meaning: "The YAML file that names an experiment's arms, lanes and gates."},
	{Name: "recommended", Meaning: "A candidate that passes, is significantly better on a primary or gated metric, " +
		"and has no drawback that an automatic check found."},
	{Name: "regress", Meaning: "The verdict when a gate or an automatic check fails."},
	{Name: "SLO", Meaning: "Service level objective: latency limits that a set share of the requests must meet."},
	{Name: "stream", Meaning: "One simulated user, who sends the next request as soon as the last has ended."},
}

// allTerms adds the metrics, each under its name for people.
var allTerms = sync.OnceValue(func() []page.Term {
	terms := slices.Clone(basicTerms)
	for _, m := range append(slices.Clone(metric.All), metric.Failures) {
		terms = append(terms, termOf(m))
	}
	return terms
})

func termOf(m *metric.Metric) page.Term {
	return page.Term{Name: m.Label(), Meaning: fmt.Sprintf("%s Its key is %s.", m.Definition, m.Name)}
}

// addTerms defines the words that a page opens with, and those of its folded tables.
func addTerms(p *page.Page) {
	texts := p.OpeningTexts()
	for _, t := range p.Details.Tables {
		texts = append(texts, t.Texts()...)
	}
	p.Terms = page.NewLinker(allTerms(), p.Quotes...).Mentioned(texts...)
	if len(p.Sections) == 0 {
		return
	}
	if p.Sections[len(p.Sections)-1].ID != termsID {
		p.Sections = append(p.Sections, &page.Section{ID: termsID, Title: page.TermsHeading})
	}
	// The long form uses the basic terms throughout.
	isBasic := func(term page.Term) bool { return slices.Contains(basicTerms, term) }
	p.Terms = slices.Concat(basicTerms, slices.DeleteFunc(p.Terms, isBasic))
	p.Sections[len(p.Sections)-1].Terms = p.Terms
}

// columnMeanings explains the headers of tables. A metric's comes from its own definition.
var columnMeanings = map[string]string{
	"completed":     "Measured requests that completed, of those that the plan asked for.",
	"p99 TTFT":      "The TTFT that 99% of requests stay within.",
	"end-to-end":    metric.E2E.Definition,
	"output":        metric.OutputTPS.Definition,
	"requests":      "Completed requests a second, or their count in a table of roles.",
	"right answers": "Answers that passed their check, of those checked.",
	"met SLO":       metric.Attainment.Definition,
	"p95":           "What 95 samples in 100 stay within.",
	"p99":           "What 99 samples in 100 stay within.",

	"effect on the mean": "The change from the baseline, with its confidence interval. No gate stands behind it.",
	"effect":             "The change in the lane's primary metric, with its confidence interval.",

	"pairs":        "Launches of a candidate, each set against the baseline's from the same half of a block.",
	"equal output": "Cases in which both gave the same output.",
	"equal work":   "Cases in which both got the same request and counted the same tokens.",
	"required":     "What the lane asks to be equal. A difference in that makes the run invalid.",

	"launch noise":  "How much one launch differs from the next by chance (a standard deviation).",
	"request noise": "How much one request differs from the next by chance (a standard deviation).",
	"host noise":    "How much of a launch's figure varies because the host changes over time.",
	"drift":         "The steady change from each launch of a block to the next.",
	"order effect":  "What a launch gains or loses by being the later of its pair.",
	"detectable":    "The smallest change that this run can tell from chance.",

	"range of launches": "From the launch with the lowest capacity to that with the highest.",
	"peak throughput":   "The most requests a second that the server completed, however late.",
	"limited by": "What kept the capacity from being higher: a limit of the SLO, errors, the server's peak " +
		"throughput, or the load generator.",

	"launch":       launchMeaning,
	"logs":         "What to give to the logs command: an experiment, and the launch that failed.",
	"phase":        "One pass of a lane's requests.",
	"SM MHz":       "The mean clock of the GPU's cores.",
	"°C":           "The highest temperature.",
	"W":            "The mean power.",
	"MiB":          "The most memory in use.",
	"busy %":       "The mean share of time in which a kernel ran.",
	"throttled by": "Why the driver lowered the clock.",
	"governor":     "The policy that sets the CPU's clock.",
}

func meaningOf(header string) string {
	isIt := func(m *metric.Metric) bool { return m.Label() == header || m.Name == header }
	if at := slices.IndexFunc(metric.All, isIt); at >= 0 {
		return termOf(metric.All[at]).Meaning
	}
	return columnMeanings[header]
}

// newTable starts a table whose headers are explained.
func newTable(title string, columns ...[]page.Column) *page.Table {
	t := page.NewTable(title, columns...)
	for i, column := range t.Columns {
		t.Columns[i].Meaning = meaningOf(column.Header)
	}
	return t
}
