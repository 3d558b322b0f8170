package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// differences lists the ways in which two series of a lane can be unlike.
var differences = []struct {
	what   string
	differ func(a, b seriesKey) bool
}{
	{"the baseline (how it is launched, its files, or the engine version or model that answered)",
		func(a, b seriesKey) bool { return a.baseline != b.baseline }},
	{"the GPU model", func(a, b seriesKey) bool { return a.gpuModel != b.gpuModel }},
	{"the workload or load", func(a, b seriesKey) bool { return a.load != b.load }},
	{"whether the server was simulated", func(a, b seriesKey) bool { return a.simulated != b.simulated }},
	{"the number of candidates", func(a, b seriesKey) bool { return (a.arm == "") != (b.arm == "") }},
}

func note(code finding.Code, lane, format string, args ...any) document.Finding {
	return document.Finding{Code: code, Effect: finding.Note, Lane: lane, Message: fmt.Sprintf(format, args...)}
}

// findings needs the tracks in their final order.
func (b *builder) findings(entries []Entry) []document.Finding {
	findings := b.noteOmissions(entries)
	var lanes []string
	inLane := map[string][]*track{}
	for _, t := range b.tracks {
		if inLane[t.Lane] == nil {
			lanes = append(lanes, t.Lane)
		}
		inLane[t.Lane] = append(inLane[t.Lane], t)
	}
	for _, lane := range lanes {
		findings = append(findings, noteUnlike(inLane[lane])...)
		for _, t := range inLane[lane] {
			findings = append(findings, t.noteShort(inLane[lane][0])...)
			findings = append(findings, t.noteDoubt()...)
			findings = append(findings, t.noteBaseline()...)
		}
	}
	if slices.ContainsFunc(b.tracks, func(t *track) bool { return t.key.simulated && !t.Ended }) {
		findings = append(findings, note(finding.Simulated, "", "the servers were simulated"))
	}
	return findings
}

// noteDoubt tells of a series whose newest point is in doubt, under the code that its verdict gave.
func (t *track) noteDoubt() []document.Finding {
	latest := t.points[len(t.points)-1]
	if t.Ended || latest.Doubt == nil {
		return nil
	}
	message := fmt.Sprintf("the newest %s, of %s, is in doubt", t.Metric, latest.Experiment)
	if latest.Doubt.Message != "" {
		message += ": " + latest.Doubt.Message
	}
	return []document.Finding{note(latest.Doubt.Code, t.Lane, "%s", message)}
}

// noteUnlike takes the tracks of a lane, the one with the newest point first.
func noteUnlike(tracks []*track) []document.Finding {
	var ways []string
	for _, d := range differences {
		if slices.ContainsFunc(tracks, func(t *track) bool { return d.differ(t.key, tracks[0].key) }) {
			ways = append(ways, d.what)
		}
	}
	if len(ways) == 0 {
		return nil
	}
	return []document.Finding{note(finding.UnlikeSeries, tracks[0].Lane,
		"its experiments form %d series, which are never compared, since they differ in %s; the newest began at %s",
		len(tracks), strings.Join(ways, " and in "), tracks[0].points[0].Experiment)}
}

// noteShort passes over a series that another has replaced, of which a moving baseline leaves one each night.
func (t *track) noteShort(latest *track) []document.Finding {
	replaced := t.seenAny < latest.seenAny && t.GPUModel == latest.GPUModel
	if t.Ended || replaced || t.Scanned > 0 {
		return nil
	}
	has := "has only " + text.Count(t.Count, "comparable run")
	if t.Count >= LeastPoints {
		has = "has too few runs since its last confirmed change"
	}
	return []document.Finding{
		note(finding.ShortSeries, t.Lane, "the lane %s, and it takes %d to look for a change", has, LeastPoints),
	}
}

// noteBaseline scans the baseline's own figure, since pairing hides a host that slows down.
func (t *track) noteBaseline() []document.Finding {
	if t.Ended || t.Baseline == "" {
		return nil
	}
	points := newest(t.points, Window)
	var levels []float64
	for _, p := range points {
		levels = append(levels, float64(p.BaselineValue))
	}
	found, isSuspect := scan(levels)
	if !isSuspect || !document.Number(found.percent).Known() {
		return nil
	}
	return []document.Finding{note(finding.BaselineMoved, t.Lane,
		"the baseline's own %s moved by %+.1f%% at %s, though it is pinned; the hosts may have changed",
		t.Metric, found.percent, points[found.at].Experiment)}
}
