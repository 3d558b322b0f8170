// Package history follows the experiments of one name over time. It is pure: summaries go in, and a document comes out.
//
// A scan for steps is cheap and promises nothing. Only a fresh experiment confirms one.
//
// summary.go makes an experiment's stored summary, and history.go says which points form a series. scan.go and
// changes.go find the steps, and judge.go says what a confirmation settles. Package study makes that confirmation.
package history

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Kind is that of a history's document, and of the study that confirms its suspects.
const Kind = "history"

// A series has ended once so many later experiments lack it: on its own GPU model, or on any.
const (
	endedAfterOwn = recent
	endedAfterAny = 100
)

// clearlyWorse is the factor by which a figure in doubt must be worse than the last sound one to be a point.
const clearlyWorse = 1.05

// Entry is an experiment with its summary, which is nil unless it has finished.
type Entry struct {
	Experiment *pb.Experiment
	Summary    *pb.Summary
}

// seriesKey holds all in which two points must agree to be compared.
type seriesKey struct {
	lane, metric, arm, load, gpuModel, baseline string
	simulated                                   bool
}

// track is a series with its points.
type track struct {
	document.Series
	key    seriesKey
	points []document.Point
	// levels holds what is scanned of each point: its ratio to the baseline, or its own figure.
	levels  []float64
	changes []document.Change
	// soundLevel is that of the last point which was in no doubt.
	soundLevel *float64
	// seenOwn and seenAny count the experiments up to its last point: on its GPU model, and on any.
	seenOwn, seenAny int
}

// builder sorts experiments into series.
type builder struct {
	query *pb.HistoryRequest
	// metrics holds the one that is followed in each lane.
	metrics map[string]string
	tracks  []*track
	byKey   map[seriesKey]*track
	omitted []omission
	// broken holds the omissions that no sound run has followed, by their places in omitted.
	broken []int
	seenOn map[string]int
	seen   int
}

// Of returns the history of some experiments, given the changes that confirmations have tested. In both the oldest
// come first. An error is the query's fault.
func Of(query *pb.HistoryRequest, entries []Entry, tested []document.Change) (*document.Study, error) {
	metrics, err := followedMetrics(query, entries)
	if err != nil {
		return nil, err
	}
	b := &builder{query: query, metrics: metrics, byKey: map[seriesKey]*track{}, seenOn: map[string]int{}}
	for _, entry := range entries {
		b.add(entry)
	}
	if query.Metric != "" && len(b.tracks) == 0 && len(metrics) > 0 {
		return nil, fmt.Errorf("no experiment named %s has a figure for %s", query.Name, query.Metric)
	}
	testedIn := map[string][]document.Change{}
	for _, c := range tested {
		if isAmong(c, query.Labels) {
			testedIn[c.Series] = append(testedIn[c.Series], c)
		}
	}
	for _, t := range b.tracks {
		t.Count = len(t.points)
		t.Ended = b.seenOn[t.GPUModel]-t.seenOwn >= endedAfterOwn || b.seen-t.seenAny >= endedAfterAny
		t.findChanges(testedIn[t.ID])
	}
	// The lanes of one experiment keep the order in which they first came.
	slices.SortStableFunc(b.tracks, func(x, y *track) int { return y.seenAny - x.seenAny })
	return b.document(entries), nil
}

// isAmong reports whether a change is one between experiments that have some labels. The branches of one name share the
// ids of their series, and a test on one says nothing of another.
func isAmong(c document.Change, labels map[string]string) bool {
	for _, m := range []document.Mention{c.Earlier.Mention, c.Mention, c.Later.Mention} {
		if !experiment.Matches(&pb.Experiment{Labels: m.Labels}, &pb.ListRequest{Labels: labels}) {
			return false
		}
	}
	return true
}

// followedMetrics takes each lane's primary metric from its newest experiment, unless the query names one.
func followedMetrics(query *pb.HistoryRequest, entries []Entry) (map[string]string, error) {
	if query.Metric != "" && metric.Find(query.Metric) == nil {
		name := text.Clip(query.Metric, 100)
		return nil, fmt.Errorf("unknown metric %q%s", name, text.Suggest(name, metric.Names()))
	}
	metrics := map[string]string{}
	for _, entry := range entries {
		for _, lane := range entry.Summary.GetLanes() {
			metrics[lane.Lane] = cmp.Or(query.Metric, lane.Figures[0].Metric)
		}
	}
	if query.Lane == "" || len(metrics) == 0 {
		return metrics, nil
	}
	lanes := slices.Sorted(maps.Keys(metrics))
	maps.DeleteFunc(metrics, func(lane, _ string) bool { return !strings.HasPrefix(lane+"/", query.Lane+"/") })
	if len(metrics) == 0 {
		name := text.Clip(query.Lane, 200)
		return nil, fmt.Errorf("no experiment named %s has a lane %q%s", query.Name, name, text.Suggest(name, lanes))
	}
	return metrics, nil
}

func mention(e *pb.Experiment) document.Mention {
	labels := e.Labels
	if labels == nil {
		labels = map[string]string{}
	}
	return document.Mention{Experiment: e.Id, Labels: labels, Submitted: time.UnixMicro(e.SubmittedUnixUs).UTC()}
}

func (b *builder) add(entry Entry) {
	before := len(b.omitted)
	gavePoint := false
	if whole, isOmitted := omissionOf(entry); isOmitted {
		b.omitted = append(b.omitted, whole)
	}
	at := mention(entry.Experiment)
	for _, lane := range entry.Summary.GetLanes() {
		if b.metrics[lane.Lane] == "" {
			continue
		}
		if left, isOmitted := b.addLane(at, entry.Summary, lane); isOmitted {
			left.Mention = at
			left.Lane = lane.Lane
			b.omitted = append(b.omitted, left)
		} else {
			gavePoint = true
		}
	}
	// Experiments that give no point do not end a series, or a broken fortnight would hide its suspect.
	if gavePoint {
		b.seen++
		b.seenOn[entry.Summary.GpuModel]++
	}
	b.trackBroken(before, entry.Summary.GetGpuModel(), gavePoint)
}

// addLane adds a point, or says why there is none.
func (b *builder) addLane(at document.Mention, summary *pb.Summary, lane *pb.LaneSummary) (_ omission, isOmitted bool) {
	name := b.metrics[lane.Lane]
	figure := figureOf(lane, name)
	point, level := pointOf(figure, summary.Baseline != "")
	if lane.Omission != "" {
		return omit(finding.Invalid, lane.Omission, lane.Cause), true
	}
	key := seriesKey{
		lane: lane.Lane, metric: name, load: lane.LoadKey, gpuModel: summary.GpuModel, baseline: summary.BaselineKey,
		simulated: summary.Simulated,
	}
	if lane.AmongOthers {
		key.arm = lane.Arm
	}
	if !document.Number(level).Known() {
		// With --metric, some lanes never have the figure. That is news only of one that had it.
		if b.byKey[key] == nil {
			return omit(finding.Note, noFigure, ""), true
		}
		return omit(finding.NoPass, noFigure, ""), true
	}
	t := b.trackOf(key)
	if point.Doubt == nil {
		t.soundLevel = &level
	} else if point.Doubt.Code != finding.FigureNotFound && t.mayBeBias(level) {
		return omit(finding.NoPass, fmt.Sprintf(biased, name, figure.Doubt), figure.DoubtMessage), true
	}
	t.Baseline = summary.Baseline
	t.seenOwn = b.seenOn[key.gpuModel] + 1
	t.seenAny = b.seen + 1
	point.Mention = at
	point.Series = t.ID
	point.Arm = lane.Arm
	t.points = append(t.points, point)
	t.levels = append(t.levels, level)
	return omission{}, false
}

// mayBeBias takes the level of a figure in doubt. One that is clearly worse all the same is news, and so is a
// series that has been in doubt from its start.
func (t *track) mayBeBias(level float64) bool {
	if t.soundLevel == nil {
		return false
	}
	if metric.Find(t.Metric).Better == metric.Higher {
		return level*clearlyWorse >= *t.soundLevel
	}
	return level <= *t.soundLevel*clearlyWorse
}

func figureOf(lane *pb.LaneSummary, metricName string) *pb.Figure {
	at := slices.IndexFunc(lane.Figures, func(f *pb.Figure) bool { return f.Metric == metricName })
	if at < 0 {
		return nil
	}
	return lane.Figures[at]
}

func pointOf(f *pb.Figure, paired bool) (point document.Point, level float64) {
	if f == nil {
		return point, metric.Null
	}
	point = document.Point{
		Value: document.Number(f.Value), Percent: document.Number(f.Percent),
		CandidateValue: document.Number(f.Value), BaselineValue: document.Number(f.BaselineValue),
	}
	if f.Doubt != "" {
		point.Doubt = &document.Doubt{Code: finding.Code(f.Doubt), Message: f.DoubtMessage, Percent: document.Null}
	}
	if !paired {
		return point, f.Value
	}
	point.Value = document.Number(math.Log1p(f.Percent / 100))
	return point, 1 + f.Percent/100
}

func (b *builder) trackOf(key seriesKey) *track {
	t := b.byKey[key]
	if t == nil {
		// Stored confirmations refer to a series by this.
		id := hash(key.lane, key.metric, key.arm, key.load, key.gpuModel, key.baseline, fmt.Sprint(key.simulated))
		t = &track{key: key, Series: document.Series{
			ID: id, Lane: key.lane, Metric: key.metric, Arm: key.arm, GPUModel: key.gpuModel,
		}}
		b.byKey[key] = t
		b.tracks = append(b.tracks, t)
	}
	return t
}

func (b *builder) document(entries []Entry) *document.Study {
	h := &document.History{
		Series: []document.Series{}, Points: []document.Point{}, Changes: []document.Change{},
		Omitted: newest(b.omissions(), int(b.query.Points)),
		Query:   document.Query{Labels: b.query.Labels, Lane: b.query.Lane, Metric: b.query.Metric},
	}
	for _, t := range b.tracks {
		h.Series = append(h.Series, t.Series)
		h.Points = append(h.Points, newest(t.points, int(b.query.Points))...)
		h.Changes = append(h.Changes, t.changes...)
	}
	d := &document.Study{
		Schema: document.StudySchema, Kind: Kind, Name: b.query.Name, State: document.StateFinished,
		Experiments: []string{}, Steps: []document.StudyStep{}, Findings: b.findings(entries), History: h,
	}
	d.Verdict, d.Outcome = Conclude(h.Changes)
	isScanned := func(t *track) bool { return t.Scanned > 0 }
	switch {
	case d.Verdict == document.Regress:
	case b.hasBroken(finding.Invalid):
		d.Verdict, d.Outcome = document.Invalid, "broken runs"
	case d.Verdict == document.Inconclusive:
	case b.hasBroken(finding.NoPass):
		d.Verdict, d.Outcome = document.Inconclusive, "missing points"
	case !slices.ContainsFunc(b.tracks, isScanned):
		d.Verdict, d.Outcome = document.None, "too few points"
	}
	return d
}

// newest keeps all for a limit of zero.
func newest[T document.Point | document.Omission](all []T, limit int) []T {
	if limit == 0 {
		return all
	}
	return all[max(0, len(all)-limit):]
}
