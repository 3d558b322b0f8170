package report

import (
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// basicTerms are those that the whole page relies on.
var basicTerms = []page.Term{
	{Name: "arm", Meaning: "One way to run the server. The first is the baseline, and the others are candidates."},
	{Name: "lane", Meaning: "One workload under one level of load."},
	{Name: "launch", Meaning: "One start of an arm's server. Evidence is counted in launches."},
	{Name: "block", Meaning: "Launches of every arm on the same machines, in an order that cancels drift."},
	{Name: "gate", Meaning: "A limit on a metric that the plan set before the run."},
	{Name: "interval", Meaning: "The range in which the true effect lies, given how much launches differ by chance."},
}

// columnMeanings explains the headers of tables. A metric's comes from its own definition.
var columnMeanings = map[string]string{
	"ok":       "Measured requests that completed, of those that the plan asked for.",
	"ttft p99": "The ttft that 99 requests in 100 stay within.",
	"passed":   "Answers that passed their check, of those checked.",
	"in slo":   "The share of requests within the plan's limits on latency.",
	"p95":      "What 95 samples in 100 stay within.",
	"p99":      "What 99 samples in 100 stay within.",

	"effect on the mean": "The change from the baseline, with its interval. No gate stands behind it.",
	"effect":             "The change in the lane's primary metric, with its interval.",
	"recommended":        "Its data are valid, nothing objects, and a primary or gated metric improved beyond chance.",

	"pairs":        "Launches of a candidate, each set against the baseline's from the same half of a block.",
	"equal output": "Cases in which both gave the same output.",
	"equal work":   "Cases in which both got the same request and counted the same tokens.",
	"required":     "What the lane asks to be equal. A difference in that makes the run invalid.",

	"launch noise":   "How much one launch differs from the next by chance (a standard deviation).",
	"request noise":  "The same for one request.",
	"host noise":     "What changes over time add to a launch's figure.",
	"drift":          "The steady change from each launch of a block to the next.",
	"running second": "What a launch gains or loses by being the later of its pair.",
	"resolves":       "The smallest change that this run can tell from chance.",

	"range":      "From the launch with the lowest capacity to that with the highest.",
	"ceiling":    "The most requests a second that the server completed, however late.",
	"limited by": "What broke the slo first as the load rose.",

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
	if m := metric.Find(header); m != nil {
		return m.Definition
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
