package report

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// maxListedReplicas is the most rows that the short form spends on shares. The roles' skews say the rest.
	maxListedReplicas = 24
	maxShareCharts    = 12
	maxShareBars      = 32
	// notableSpread is how far a replica's share must vary between launches for the range to be shown.
	notableSpread = 0.2
)

// roleInLane is a role of one arm, in one lane.
type roleInLane struct {
	lane, arm string
	document.RoleFigures
}

func (r result) rolesInLanes() iter.Seq[roleInLane] {
	return func(yield func(roleInLane) bool) {
		for name, lane := range r.lanes() {
			for _, letter := range r.letters() {
				for _, role := range lane.Arms[letter].Roles {
					if !yield(roleInLane{lane: name, arm: r.armName(letter), RoleFigures: role}) {
						return
					}
				}
			}
		}
	}
}

func (role roleInLane) label() string {
	if role.Replicas == 1 {
		return role.Role
	}
	return fmt.Sprintf("%s ×%d", role.Role, role.Replicas)
}

// skew reads like 7 to 1.
func (role roleInLane) skew() string {
	switch {
	case !role.BusiestShare.Known():
		return figure.Unknown
	case role.IdlestShare == 0:
		return percentOf(role.BusiestShare) + " to 0%"
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", role.BusiestShare/role.IdlestShare), ".0") + " to 1"
}

func percentOf(share document.Number) string { return figure.Quantity(share, "share") }

func shareOf(p document.ProcessFigures) string {
	if p.MaxShare-p.MinShare > notableSpread {
		return fmt.Sprintf("%s (%s to %s)", percentOf(p.Share), percentOf(p.MinShare), percentOf(p.MaxShare))
	}
	return percentOf(p.Share)
}

// activityColumn is a figure of a role or a process, under a header that is short enough for a terminal.
type activityColumn struct{ header, metric, unit, meaning string }

var activityColumns = []activityColumn{
	{"time", document.RequestTime, "s", "The mean time that a request spent there, by its own counters."},
	{"queue", "queue_time", "s", "The part of that time spent waiting."},
	{"prefill", "prefill_time", "s", "The part spent on the prompt."},
	{"decode", "decode_time", "s", "The part spent generating."},
	{
		"cached", "cache_hit_rate", "share",
		"The share of prompt tokens found cached. A decode worker may count what prefill sent it.",
	},
}

func activityHeaders() []page.Column {
	var columns []page.Column
	for _, c := range activityColumns {
		columns = append(columns, page.Column{Header: c.header, Kind: page.FigureCell, Meaning: c.meaning})
	}
	return append(columns,
		page.Column{Header: "failed KV", Kind: page.FigureCell, Meaning: "KV transfers that failed."},
		page.Column{Header: "busy %", Kind: page.FigureCell, Meaning: meaningOf("busy %")})
}

func activityCells(a document.Activity) (cells []string) {
	for _, c := range activityColumns {
		cells = append(cells, figure.Quantity(a.Figure(c.metric), c.unit))
	}
	failed := ""
	if count := a.Figure(document.FailedTransfers); count > 0 {
		failed = figure.Plain(count)
	}
	return append(cells, failed, figure.Plain(gpuOf(a).MeanUtilization))
}

func gpuOf(a document.Activity) *document.GPUFigures {
	if a.GPU == nil {
		return &document.GPUFigures{MeanUtilization: document.Null, MeanPower: document.Null, MaxMemory: document.Null}
	}
	return a.GPU
}

var (
	skewColumn = page.Column{
		Header: "skew", Kind: page.FigureCell,
		Meaning: "The busiest replica's share of a launch against the idlest's. Cache-aware routing skews on purpose.",
	}
	shareColumn = page.Column{
		Header: "share", Kind: page.FigureCell,
		Meaning: "Its part of its role's requests, or of the output tokens where the engine counts no requests. " +
			"A range is that of single launches.",
	}
)

// roleFigures shows where the time went. It leaves out a role of which nothing is known but what the client sent.
func (r result) roleFigures() *page.Table {
	t := page.NewTable("By role (means)",
		page.Text("lane", "arm", "role"), page.Figures("requests"), []page.Column{skewColumn}, activityHeaders())
	for role := range r.rolesInLanes() {
		if len(role.Metrics) > 0 || role.BusiestShare.Known() || gpuOf(role.Activity).MeanUtilization.Known() {
			cells := []string{role.lane, role.arm, role.label(), figure.Plain(role.Requests), role.skew()}
			t.Add(append(cells, activityCells(role.Activity)...)...)
		}
	}
	return t.Tidy()
}

// replicaShares is the short form's table of processes.
func (r result) replicaShares() *page.Table {
	t := page.NewTable("By replica",
		page.Text("lane", "arm", "replica"), page.Figures("requests"), []page.Column{shareColumn}, page.Meters(),
		activityHeaders()[:1])
	for role := range r.rolesInLanes() {
		for _, p := range role.Processes {
			if p.Share.Known() {
				t.Add(role.lane, role.arm, p.Process, figure.Plain(p.Requests), shareOf(p), textBar(float64(p.Share)),
					activityCells(p.Activity)[0])
			}
		}
	}
	if len(t.Rows) > maxListedReplicas {
		t.Note = fmt.Sprintf("The first %d of %d rows; the HTML and JSON reports have all.",
			maxListedReplicas, len(t.Rows))
		t.Rows = t.Rows[:maxListedReplicas]
	}
	return t.Tidy()
}

func (r result) processFigures() *page.Table {
	gpuColumns := newTable("", page.Figures("W", "MiB", "startup"), page.Text("throttled by")).Columns
	t := page.NewTable("By process (means)",
		page.Text("lane", "arm", "process", "hosts"), page.Figures("requests"), []page.Column{shareColumn},
		activityHeaders(), gpuColumns)
	for role := range r.rolesInLanes() {
		for _, p := range role.Processes {
			gpu := gpuOf(p.Activity)
			t.Add(slices.Concat(
				[]string{role.lane, role.arm, p.Process, text.Clip(strings.Join(p.Hosts, ", "), 80)},
				[]string{figure.Plain(p.Requests), shareOf(p)},
				activityCells(p.Activity),
				[]string{figure.Plain(gpu.MeanPower), figure.Plain(gpu.MaxMemory), figure.Quantity(p.Startup, "s")},
				[]string{strings.Join(gpu.ThrottleReasons, ", ")},
			)...)
		}
	}
	return t.Tidy()
}

// shareCharts draws the roles with the largest skews.
func (r result) shareCharts() (charts []*chart.Bars) {
	shared := slices.DeleteFunc(slices.Collect(r.rolesInLanes()), func(role roleInLane) bool {
		return !role.BusiestShare.Known() || role.Replicas > maxShareBars
	})
	if len(shared) > maxShareCharts {
		excess := func(role roleInLane) float64 { return float64(role.BusiestShare) * float64(role.Replicas) }
		slices.SortStableFunc(shared, func(a, b roleInLane) int { return cmp.Compare(excess(b), excess(a)) })
		shared = shared[:maxShareCharts]
	}
	for _, role := range shared {
		bars := &chart.Bars{Title: fmt.Sprintf("%s in %s: %s, skew %s", role.arm, role.lane, role.label(), role.skew())}
		for _, p := range role.Processes {
			if p.Share.Known() {
				bars.Bars = append(bars.Bars,
					chart.Bar{Name: p.Process, Figure: shareOf(p), Percent: 100 * float64(p.Share)})
			}
		}
		charts = append(charts, bars)
	}
	return charts
}

func (r result) deploymentSection() *page.Section {
	return &page.Section{
		ID: "deployments", Title: "Deployments", Bars: r.shareCharts(),
		Lead: "A role is one kind of process, such as a router or a prefill worker, and a replica is one copy of it. " +
			"Each role's times come from its own counters.",
		Tables: page.Filled(r.roleFigures(), r.processFigures()),
	}
}

// roleLines gives a format without tables the same figures.
func (r result) roleLines() (lines []string) {
	t := r.roleFigures()
	const names = 3
	for _, row := range t.Rows {
		var figures []string
		for at := names; at < len(row); at++ {
			if row[at] != "" && row[at] != figure.Unknown {
				figures = append(figures, t.Columns[at].Header+" "+row[at])
			}
		}
		lines = append(lines, strings.Join(row[:names], ", ")+": "+strings.Join(figures, ", "))
	}
	return lines
}

// launchedProcesses shows what each process of an arm's first launch ran. The JSON report has those of the others.
func (r result) launchedProcesses() *page.Table {
	t := newTable("Processes of each arm's first launch",
		page.Text("launch", "process", "host", "agent", "GPUs", "command"))
	shown := map[string]bool{}
	for _, l := range r.Provenance.Incarnations {
		if shown[l.Arm] {
			continue
		}
		shown[l.Arm] = true
		for _, p := range l.Processes {
			var gpus []string
			for _, g := range p.Host.GetGpus() {
				gpus = append(gpus, fmt.Sprint(g.Index))
			}
			t.Add(l.Incarnation, p.Process, p.HostLabel, p.Agent, strings.Join(gpus, ","), strings.Join(p.Command, " "))
		}
	}
	return t.Tidy()
}
