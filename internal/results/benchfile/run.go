package benchfile

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study/compare"
	"github.com/orchestrator/orchestrator/internal/text"
)

// run is what any client's result comes to.
type run struct {
	compare.Launch
	client, identity string
	load             load
	// lane is the load's name, unless the file has its own. Only then is loadName set.
	lane, loadName string
	definition     map[string]string
	setup          compare.Setup
	notes          []document.Finding
}

// The keys of a lane's definition that all clients share.
const (
	lengthKey   = "length"
	endpointKey = "endpoint"
)

var requestRate = metric.Find("request_rate")

func newRun(client, version string, load load) *run {
	r := &run{client: client, load: load, lane: load.name(), setup: compare.Setup{}}
	r.definition = map[string]string{"load": r.lane}
	r.Figures = map[compare.Figure]float64{}
	r.describe(compare.Client, client+" "+version)
	return r
}

func (r *run) describe(key, value string) {
	r.setup.Add(text.Clip(key, 100), text.Clip(strings.TrimSpace(value), 300))
}

// setDate keeps a date in another layout as it is written, since it may be ambiguous.
func (r *run) setDate(layout, written string) {
	if date, err := time.Parse(layout, strings.Replace(written, " ", "T", 1)); err == nil {
		written = date.Format(time.DateOnly)
	}
	r.describe(compare.Date, written)
}

func (r *run) note(code finding.Code, format string, args ...any) {
	r.notes = append(r.notes, document.Finding{Code: code, Effect: finding.Note, Message: fmt.Sprintf(format, args...)})
}

// setEndpoint lets two engines be compared, but not two routes: chat adds a template to every prompt.
func (r *run) setEndpoint(name string) {
	r.describe(compare.Backend, name)
	switch {
	case name == "":
		r.definition[endpointKey] = compare.Unrecorded
	case strings.Contains(name, "responses"):
		r.definition[endpointKey] = "the Responses API"
	case strings.Contains(name, "messages"):
		r.definition[endpointKey] = "the Messages API"
	case strings.Contains(strings.ToLower(name), "chat"):
		r.definition[endpointKey] = "one for chat"
	default:
		r.definition[endpointKey] = "one without chat"
	}
}

func (r *run) setMean(m *metric.Metric, value float64) { r.Figures[compare.MeanOf(m)] = value }

// setLatency reads the statistics that are compared, given the key of each and how many of its unit make a second.
func (r *run) setLatency(m *metric.Metric, from *object, keys statKeys, perSecond float64) {
	byStat := map[string]string{metric.Mean: keys.mean, metric.Median: keys.median, compare.Tail: keys.tail}
	for stat, key := range byStat {
		r.Figures[compare.Figure{Metric: m.Name, Stat: stat}] = from.measured(key) / perSecond
	}
}

type statKeys struct{ mean, median, tail string }

// primaryMetric is a latency where arrivals are paced, since throughput then only repeats their rate.
func (r *run) primaryMetric() string {
	choices := []*metric.Metric{metric.OutputTPS}
	if r.load.isPaced() {
		choices = []*metric.Metric{metric.TTFT, metric.E2E, metric.TPOT}
	}
	for _, m := range choices {
		if r.Figures[compare.MeanOf(m)] > 0 {
			return m.Name
		}
	}
	return requestRate.Name
}

// load is how a run's requests arrived. Zero or NaN is what the file does not give.
type load struct {
	// schedule names arrivals that have no one rate, such as a ramp or a trace.
	schedule         string
	rate, burstiness float64
	concurrency      int
}

func (l load) isPaced() bool { return l.schedule != "" || l.rate > 0 && !math.IsInf(l.rate, 1) }

// name is the same for every client, such as rate=4/concurrency=16.
func (l load) name() string {
	var parts []string
	if l.isPaced() {
		parts = append(parts, cmp.Or(text.Clip(l.schedule, 100), fmt.Sprintf("rate=%g", l.rate)))
	}
	// With no rate, everything arrives at once however bursty it is.
	if l.isPaced() && l.burstiness > 0 && l.burstiness != 1 {
		parts = append(parts, "burstiness="+strings.Replace(fmt.Sprint(l.burstiness), "+Inf", "inf", 1))
	}
	if l.concurrency > 0 {
		parts = append(parts, fmt.Sprint("concurrency=", l.concurrency))
	}
	return cmp.Or(strings.Join(parts, "/"), "rate=inf")
}

func labelled(runs []*run, label string) ([]*run, error) {
	var chosen []*run
	labels := compare.Setup{}
	for _, r := range runs {
		for _, own := range r.setup[compare.Label] {
			labels.Add(compare.Label, own)
			if own == label {
				chosen = append(chosen, r)
			}
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no run in it has the label %q%s",
			text.Clip(label, 200), text.Suggest(label, labels[compare.Label]))
	}
	return chosen, nil
}

func sourceOf(name string, runs []*run) (compare.Source, error) {
	source := compare.Source{Name: name, Setup: compare.Setup{}}
	firstOfLane := map[string]*run{}
	for i, r := range runs {
		lane := r.laneAmong(runs)
		firstOfLane[lane] = cmp.Or(firstOfLane[lane], r)
		if err := r.checkRepeats(firstOfLane[lane], name, lane); err != nil {
			return source, err
		}
		if slices.Contains(source.Identities, r.identity) {
			return source, fmt.Errorf("its run %d is a copy of an earlier one, and each may count only once", i+1)
		}
		r.Name = name
		if len(runs) > 1 {
			r.Name = fmt.Sprintf("%s, run %d", name, i+1)
		}
		r.addTo(&source, lane)
	}
	return source, nil
}

func (r *run) addTo(source *compare.Source, lane string) {
	source.Identities = append(source.Identities, r.identity)
	source.Lanes = append(source.Lanes, compare.Lane{
		Name: lane, LoadName: r.loadName, PrimaryMetric: r.primaryMetric(), Client: r.client,
		Definition: r.definition, Launches: []compare.Launch{r.Launch},
	})
	for key, values := range r.setup {
		source.Setup.Add(key, values[0])
	}
	for _, note := range r.notes {
		note.Lane = lane
		source.Findings = append(source.Findings, note)
	}
}

// laneAmong adds to the load's name what a file's runs at that load were swept over, as in
// concurrency=4/random_input_len=1024.
func (r *run) laneAmong(runs []*run) string {
	name := r.lane
	for _, key := range slices.Sorted(maps.Keys(r.definition)) {
		differs := func(other *run) bool {
			mine, theirs := r.definition[key], other.definition[key]
			return other.lane == r.lane && mine != theirs && mine != compare.Unrecorded && theirs != compare.Unrecorded
		}
		if slices.ContainsFunc(runs, differs) {
			name += text.Clip("/"+key+"="+r.definition[key], 100)
		}
	}
	return name
}

// checkRepeats keeps a baseline and a candidate that were appended to one file from being pooled as one side.
func (r *run) checkRepeats(first *run, file, lane string) error {
	keys := maps.Clone(first.setup)
	maps.Copy(keys, r.setup)
	remedy := "give each setup a file, as split -l 1 does"
	if label := keys[compare.Label]; !slices.Equal(first.setup[compare.Label], r.setup[compare.Label]) {
		keys = compare.Setup{compare.Label: label}
		remedy = fmt.Sprintf("name one, as in %s:%s", file, label[0])
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if key != compare.Date && !slices.Equal(first.setup[key], r.setup[key]) {
			return fmt.Errorf("its runs at %s differ in %s, %q and %q, so they are not launches of one setup; %s",
				lane, key, strings.Join(first.setup[key], ""), strings.Join(r.setup[key], ""), remedy)
		}
	}
	return nil
}
