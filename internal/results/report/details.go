package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// laneMetrics has every metric that a lane knows.
func (r result) laneMetrics(lane *document.Lane) *Table {
	t := newTable("", "metric", "arm", "count", "mean", "median", "p95", "p99", "max", "effect on the mean")
	for _, m := range knownMetrics(lane) {
		for _, letter := range r.letters() {
			s := lane.Arms[letter].Metrics[m.Name]
			if s.Count == 0 {
				continue
			}
			cells := []string{m.Name, r.armName(letter), fmt.Sprint(s.Count)}
			for _, value := range []document.Number{s.Mean, s.Median, s.P95, s.P99, s.Max} {
				cells = append(cells, quantity(value, m.Unit))
			}
			effect := ""
			if e := effectOn(lane, letter, m.Name, metric.Mean); e != nil {
				effect = estimate(e.Interval)
			}
			t.add(append(cells, effect)...)
		}
	}
	return t.tidy()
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

func (r result) serverFigures() *Table {
	names := []string{
		"startup", "queue_time", "prefill_time", "decode_time", "preemptions", "cache_hit_rate",
		"draft_acceptance", "acceptance_length", "joules_per_token",
	}
	t := newTable("Server figures (means)", append([]string{"lane", "arm"}, names...)...)
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			cells := []string{name, r.armName(letter)}
			for _, metricName := range names {
				cells = append(cells, valueOf(lane.Arms[letter].Metrics[metricName].Mean, metricName))
			}
			if slices.ContainsFunc(cells[2:], func(cell string) bool { return cell != unknown }) {
				t.add(cells...)
			}
		}
	}
	return t.tidy()
}

func (r result) gpuFigures() *Table {
	t := newTable("GPU figures", "lane", "incarnation", "phase", "GPU",
		"SM MHz", "lowest MHz", "°C", "W", "limit W", "MiB", "busy %", "throttled by")
	for name, lane := range r.lanes() {
		for _, i := range lane.Incarnations {
			addGPURows(t, name, i)
		}
	}
	return t.tidy()
}

func addGPURows(t *Table, lane string, i *document.Incarnation) {
	for _, phase := range i.Phases {
		givesFigures := i.Search != nil && phase.Phase == i.Search.FiguresFrom
		if !givesFigures && !strings.HasPrefix(phase.Phase, "measured") {
			continue
		}
		for _, g := range phase.GPUs {
			t.add(lane, i.Incarnation, phase.Phase, fmt.Sprintf("%.12s", g.UUID),
				figure(g.MeanSMClock), figure(g.MinSMClock), figure(g.MaxTemperature),
				figure(g.MeanPower), figure(g.PowerLimit), figure(g.MaxMemory), figure(g.MeanUtilization),
				strings.Join(g.ThrottleReasons, ", "))
		}
	}
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05Z")
}

func (r result) provenance() *Table {
	p := r.Provenance
	t := newTable("Provenance", "item", "value")
	for _, row := range [][]string{
		{"experiment", r.ID},
		{"submitted", moment(p.Submitted)},
		{"by", p.Submitter},
		{"plan SHA-256", p.PlanSHA256},
		{"seed", fmt.Sprint(p.Seed)},
		{"orchestrator", p.Revision},
	} {
		if row[1] != "" {
			t.add(row...)
		}
	}
	for _, file := range p.Files {
		t.add(file.Name, file.SHA256)
	}
	for _, earlier := range r.EarlierRuns {
		t.add("earlier run "+earlier.ID, earlier.Verdict)
	}
	return t.tidy()
}

func (r result) launches() *Table {
	t := newTable("Launches", "incarnation", "arm", "launched", "agent", "engine", "model", "CPU", "governor", "GPUs")
	for _, l := range r.Provenance.Incarnations {
		var gpus []string
		for _, g := range l.Host.GetGpus() {
			gpus = append(gpus, g.Model+", driver "+g.Driver)
		}
		engine := strings.TrimSpace(l.Engine + " " + l.EngineVersion)
		t.add(l.Incarnation, r.armName(l.Arm), moment(l.Launched), l.Agent, engine, l.Model,
			l.Host.GetCpu(), l.Host.GetCpuGovernor(), strings.Join(gpus, "; "))
	}
	return t.tidy()
}

func (r result) definitions() *Table {
	t := newTable("Metrics", "metric", "better", "definition")
	for _, m := range knownMetrics(slices.Collect(maps.Values(r.Lanes))...) {
		t.add(m.Name, string(m.Better), m.Definition)
	}
	return t.tidy()
}
