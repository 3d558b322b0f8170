// Package kernels compares the profiler's traces of two arms.
//
// A step is compared only with steps of its own shape, since a larger batch takes longer with no operation at fault.
// The unit of evidence is a pair of launches, never a step or a rank. launch.go gathers the files of one launch, and
// artifacts.go the launches of an experiment.
package kernels

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/diagnose/kineto"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// Alpha is the probability that equal arms show any difference.
const Alpha = 0.05

// maxOperations bounds those that are listed for a stage.
const maxOperations = 200

// Pair is the traces of two launches that ran next to each other.
type Pair struct{ Baseline, Candidate *kineto.Trace }

// row is an operation, a kind of them without a name, or the whole step.
type row struct{ kind, name string }

// sample is what one launch of a pair spent in a step, and how many calls it made.
type sample struct{ seconds, calls float64 }

// stage holds the samples of the pairs that have like steps in it.
type stage struct {
	baseline, candidate []map[row]sample
	steps               int
}

// Compare lists the changes, first those that add up to the most time. It leaves out who the candidate is.
func Compare(pairs []Pair, alpha float64) (found []document.Kernel, notes []string) {
	device := pairs[0].Baseline.Device
	differs := func(p Pair) bool { return p.Baseline.Device != device || p.Candidate.Device != device }
	if slices.ContainsFunc(pairs, differs) {
		return nil, []string{"some traces have GPU kernels and some have none, so they are not compared"}
	}
	kinds := kineto.KindCache{}
	var changes []change
	for _, name := range stagesOf(pairs) {
		s := &stage{}
		for _, pair := range pairs {
			s.add(name, pair, kinds)
		}
		if s.steps == 0 {
			notes = append(notes, unmatched(name, pairs[0]))
		}
		changes = append(changes, s.changes(document.Kernel{Stage: name, Device: string(device)})...)
	}
	return bound(changes, alpha), slices.Compact(notes)
}

func stagesOf(pairs []Pair) []string {
	stages := map[string]bool{}
	for _, pair := range pairs {
		for _, trace := range []*kineto.Trace{pair.Baseline, pair.Candidate} {
			for shape := range trace.Steps {
				stages[shape.Stage] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(stages))
}

// shapesOf lists those of a stage, smallest first.
func shapesOf(trace *kineto.Trace, stage string) []kineto.Shape {
	shapes := slices.SortedFunc(maps.Keys(trace.Steps), func(a, b kineto.Shape) int {
		return cmp.Or(cmp.Compare(a.Tokens, b.Tokens), cmp.Compare(a.Batch, b.Batch))
	})
	return slices.DeleteFunc(shapes, func(shape kineto.Shape) bool { return shape.Stage != stage })
}

func unmatched(stage string, pair Pair) string {
	if stage == kineto.Unlabelled || stage == kineto.WholeTrace {
		return "the arms' traces do not mark their steps in the same way, so they are not compared"
	}
	commonest := func(trace *kineto.Trace) string {
		shapes := shapesOf(trace, stage)
		if len(shapes) == 0 {
			return "none"
		}
		byCount := func(a, b kineto.Shape) int { return cmp.Compare(trace.Steps[a].Count, trace.Steps[b].Count) }
		return "mostly about " + slices.MaxFunc(shapes, byCount).String()
	}
	return fmt.Sprintf("no %s steps of like size to compare: the baseline has %s, and the candidate %s",
		stage, commonest(pair.Baseline), commonest(pair.Candidate))
}

// add weighs each shape by the steps of it that both launches have, so that both stand for the same mix.
func (s *stage) add(name string, pair Pair, kinds kineto.KindCache) {
	weights := map[kineto.Shape]int{}
	total := 0
	shapes := shapesOf(pair.Baseline, name)
	for _, shape := range shapes {
		if other := pair.Candidate.Steps[shape]; other != nil {
			weights[shape] = min(pair.Baseline.Steps[shape].Count, other.Count)
			total += weights[shape]
		}
	}
	if total == 0 {
		return
	}
	shapes = slices.DeleteFunc(shapes, func(shape kineto.Shape) bool { return weights[shape] == 0 })
	perStep := func(trace *kineto.Trace) map[row]sample {
		samples := map[row]sample{}
		for _, shape := range shapes {
			steps := trace.Steps[shape]
			addSteps(samples, steps, float64(weights[shape])/float64(total)/float64(steps.Count), kinds)
		}
		return samples
	}
	s.baseline = append(s.baseline, perStep(pair.Baseline))
	s.candidate = append(s.candidate, perStep(pair.Candidate))
	s.steps += total
}

func addSteps(samples map[row]sample, steps *kineto.Steps, share float64, kinds kineto.KindCache) {
	// In one order, so that the same traces give the same sums to the last bit.
	for _, name := range slices.Sorted(maps.Keys(steps.Operations)) {
		usage := steps.Operations[name]
		kind := kinds.Of(name)
		for _, r := range []row{{kind, name}, {kind: kind}, {kind: document.AllKinds}} {
			sum := samples[r]
			samples[r] = sample{sum.seconds + share*usage.Seconds, sum.calls + share*float64(usage.Calls)}
		}
	}
}

// change is a row that lacks its interval, with the estimate that gives one.
type change struct {
	document.Kernel
	estimate stats.Estimate
}

func (s *stage) changes(common document.Kernel) (all []change) {
	rows := map[row]bool{}
	for _, samples := range slices.Concat(s.baseline, s.candidate) {
		for r := range samples {
			rows[r] = true
		}
	}
	common.Pairs = len(s.baseline)
	common.Steps = s.steps
	for r := range rows {
		c := change{Kernel: common}
		c.Kind = r.kind
		c.Name = r.name
		c.measure(samplesOf(s.baseline, r), samplesOf(s.candidate, r))
		all = append(all, c)
	}
	return all
}

// series is one row's samples, by pair.
type series struct{ seconds, calls []float64 }

func samplesOf(launches []map[row]sample, r row) (s series) {
	for _, samples := range launches {
		s.seconds = append(s.seconds, samples[r].seconds)
		s.calls = append(s.calls, samples[r].calls)
	}
	return s
}

// measure goes by ratios where every launch has the operation, since noise grows with the time.
func (c *change) measure(baseline, candidate series) {
	c.BaselineCalls = stats.Mean(baseline.calls)
	c.Calls = stats.Mean(candidate.calls)
	switch {
	case c.BaselineCalls == 0 && c.Calls > 0:
		c.Presence = document.Appeared
	case c.BaselineCalls > 0 && c.Calls == 0:
		c.Presence = document.Vanished
	}
	byRatio := min(slices.Min(baseline.seconds), slices.Min(candidate.seconds)) > 0
	scale := func(seconds float64) float64 { return seconds }
	unscale := scale
	if byRatio {
		scale, unscale = math.Log, math.Exp
	}
	var levels, differences []float64
	for i, seconds := range baseline.seconds {
		levels = append(levels, scale(seconds))
		differences = append(differences, scale(candidate.seconds[i])-scale(seconds))
	}
	c.Baseline = unscale(stats.Mean(levels))
	c.estimate = stats.Estimate{Values: differences, Scale: 1}
	if byRatio {
		c.estimate = stats.Estimate{Values: differences, Logs: true, Scale: c.Baseline, Offset: 1}
	}
	c.Change = c.estimate.Centre()
	c.Value = c.Baseline + c.Change
}

// bound divides alpha among the rows by their share of the time, in both arms together. That share says nothing of
// which arm is slower, and hundreds of tiny operations then cost the few that matter almost nothing.
func bound(changes []change, alpha float64) (found []document.Kernel) {
	slices.SortFunc(changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(b.Weight(), a.Weight()),
			strings.Compare(a.Stage, b.Stage), strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
	timeOf := func(c change) float64 { return (c.Baseline + c.Value) * float64(c.Steps) }
	total := 0.0
	for _, c := range changes {
		total += timeOf(c)
	}
	listed := map[string]int{}
	for _, c := range changes {
		if c.Name != "" {
			listed[c.Stage]++
			if listed[c.Stage] > maxOperations {
				continue
			}
		}
		c.Low, c.High = document.Null, document.Null
		if c.Pairs > 1 && timeOf(c) > 0 {
			bounds := c.estimate.Bounds(stats.BothSides(alpha / 2 * timeOf(c) / total))
			c.Low, c.High = document.Number(bounds.Low), document.Number(bounds.High)
		}
		found = append(found, c.Kernel)
	}
	return found
}
