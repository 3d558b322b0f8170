package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// laneMetrics has every metric that a lane knows.
func (r result) laneMetrics(lane *document.Lane) *page.Table {
	t := newTable("",
		page.Text("metric", "arm"), page.Figures("count", "mean", "median", "p95", "p99", "max", "effect on the mean"))
	for _, m := range knownMetrics(lane) {
		for _, letter := range r.letters() {
			s := lane.Arms[letter].Metrics[m.Name]
			if s.Count == 0 {
				continue
			}
			cells := []string{m.Label(), r.armName(letter), fmt.Sprint(s.Count)}
			for _, value := range []document.Number{s.Mean, s.Median, s.P95, s.P99, s.Max} {
				cells = append(cells, figure.Quantity(value, m.Unit))
			}
			effect := ""
			if e := effectOn(lane, letter, m.Name, metric.Mean); e != nil {
				effect = figure.Estimate(e.Interval)
			}
			t.Add(append(cells, effect)...)
		}
	}
	return t.Tidy()
}

// knownMetrics lists those with any value: in the order of the table of metrics, and then scores by name.
func knownMetrics(lanes ...*document.Lane) (known []*metric.Metric) {
	unlisted := map[string]bool{}
	for _, lane := range lanes {
		for _, arm := range lane.Arms {
			for name, summary := range arm.Metrics {
				unlisted[name] = unlisted[name] || summary.Count > 0
			}
		}
	}
	for _, name := range append(metric.Names(), slices.Sorted(maps.Keys(unlisted))...) {
		if m := metric.Find(name); unlisted[name] && m != nil {
			known = append(known, m)
			delete(unlisted, name)
		}
	}
	return known
}

func (r result) serverFigures() *page.Table {
	names := []string{
		"startup", "queue_time", "prefill_time", "decode_time", "preemptions", "cache_hit_rate",
		metric.IdealCacheHitRate.Name,
	}
	if r.hitsBeyondDevice() {
		names = append(names, metric.DeviceCacheHitRate.Name, metric.HostCacheHitRate.Name)
		names = append(names, metric.ExternalCacheHitRate.Name)
	}
	names = append(names, "draft_acceptance", "acceptance_length", "joules_per_token")
	var headers []string
	for _, name := range names {
		headers = append(headers, metric.Label(name))
	}
	t := newTable("Server figures (means)", page.Text("lane", "arm"), page.Figures(headers...))
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			cells := []string{name, r.armName(letter)}
			for _, metricName := range names {
				cells = append(cells, figure.Of(lane.Arms[letter].Metrics[metricName].Mean, metricName))
			}
			if slices.ContainsFunc(cells[2:], func(cell string) bool { return cell != figure.Unknown }) {
				t.Add(cells...)
			}
		}
	}
	return t.Tidy()
}

// hitsBeyondDevice reports whether the tiers of a cache say more than its total.
func (r result) hitsBeyondDevice() bool {
	for _, lane := range r.lanes() {
		for _, arm := range lane.Arms {
			host, external := arm.Metrics[metric.HostCacheHitRate.Name], arm.Metrics[metric.ExternalCacheHitRate.Name]
			if host.Mean > 0 || external.Mean > 0 {
				return true
			}
		}
	}
	return false
}

func (r result) gpuFigures() *page.Table {
	t := newTable("GPU figures",
		page.Text("lane", "launch", "phase", "process", "GPU"),
		page.Figures("SM MHz", "lowest MHz", "°C", "W", "limit W", "MiB", "busy %"), page.Text("throttled by"))
	for name, lane := range r.lanes() {
		for _, launch := range lane.Incarnations {
			addGPURows(t, name, launch)
		}
	}
	return t.Tidy()
}

func addGPURows(t *page.Table, lane string, launch *document.Incarnation) {
	for _, phase := range launch.Phases {
		givesFigures := launch.Search != nil && phase.Phase == launch.Search.FiguresFrom
		if !givesFigures && !strings.HasPrefix(phase.Phase, "measured") {
			continue
		}
		for _, g := range phase.GPUs {
			t.Add(lane, launch.Incarnation, phase.Phase, g.Process, fmt.Sprintf("%.12s", g.UUID),
				figure.Plain(g.MeanSMClock), figure.Plain(g.MinSMClock), figure.Plain(g.MaxTemperature),
				figure.Plain(g.MeanPower), figure.Plain(g.PowerLimit),
				figure.Plain(g.MaxMemory), figure.Plain(g.MeanUtilization),
				strings.Join(g.ThrottleReasons, ", "))
		}
	}
}

func (r result) provenance() *page.Table {
	p := r.Provenance
	t := newTable("Provenance", page.Text("item", "value"))
	for _, row := range [][]string{
		{"experiment", r.ID},
		{"submitted", figure.Time(p.Submitted)},
		{"by", p.Submitter},
		{"plan SHA-256", p.PlanSHA256},
		{"seed", fmt.Sprint(p.Seed)},
		{"orchestrator", p.Revision},
	} {
		if row[1] != "" {
			t.Add(row...)
		}
	}
	for _, file := range p.Files {
		t.Add(file.Name, file.SHA256)
	}
	for _, earlier := range r.EarlierRuns {
		t.Add("earlier run "+earlier.ID, earlier.Verdict)
	}
	return t.Tidy()
}

func (r result) launches() *page.Table {
	t := newTable("Launches",
		page.Text("launch", "arm", "launched", "agent", "engine", "model", "CPU", "governor", "GPUs"))
	for _, l := range r.Provenance.Incarnations {
		var gpus []string
		for _, g := range l.Host.GetGpus() {
			gpus = append(gpus, g.Model+", driver "+g.Driver)
		}
		engine := strings.TrimSpace(l.Engine + " " + l.EngineVersion)
		t.Add(l.Incarnation, r.armName(l.Arm), figure.Time(l.Launched), l.Agent, engine, l.Model,
			l.Host.GetCpu(), l.Host.GetCpuGovernor(), strings.Join(gpus, "; "))
	}
	return t.Tidy()
}

func (r result) definitions() *page.Table {
	t := newTable("Metrics", page.Text("metric", "key", "better", "definition"))
	for _, m := range knownMetrics(slices.Collect(maps.Values(r.Lanes))...) {
		t.Add(m.Label(), m.Name, string(m.Better), m.Definition)
	}
	return t.Tidy()
}
