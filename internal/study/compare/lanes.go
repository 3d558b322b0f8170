package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// unlikeLength is the factor between the mean lengths of two files past which they ran different workloads.
	unlikeLength = 1.25
)

var lengths = []*metric.Metric{metric.PromptTokens, metric.CompletionTokens}

// lane is the launches of both sides under one load.
type lane struct {
	name, primary       string
	searches            bool
	baseline, candidate launches
}

type launches []Launch

// sourceLane is a lane with the name of its source.
type sourceLane struct {
	Lane
	source string
}

func (s side) lanes(name string) (found []sourceLane, all launches) {
	for _, source := range s.sources {
		for _, l := range source.Lanes {
			if l.Name == name && len(l.Launches) > 0 {
				found = append(found, sourceLane{Lane: l, source: source.Name})
				all = append(all, l.Launches...)
			}
		}
	}
	return found, all
}

// doubts returns the confounders of the side's primary figure.
func (s side) doubts(l lane) (findings []document.Finding) {
	found, _ := s.lanes(l.name)
	for _, each := range found {
		if doubt := each.Doubts[l.primary]; doubt != nil {
			f := doubt.Finding(finding.NoPass, l.name, s.name)
			f.Message = each.source + ": " + f.Message
			findings = append(findings, f)
		}
	}
	return findings
}

func (s side) lacks(name string) error {
	names := laneNames(s.sources)
	return fmt.Errorf("the lanes are unlike: the %s has no launch of %s; it has %s. "+
		"Choose those to compare with --lane", s.name, name, text.Clip(strings.Join(names, ", "), 1000))
}

func join(name string, a, b side) (lane, error) {
	ofBaseline, baseline := a.lanes(name)
	ofCandidate, candidate := b.lanes(name)
	switch {
	case len(baseline) == 0:
		return lane{}, a.lacks(name)
	case len(candidate) == 0:
		return lane{}, b.lacks(name)
	}
	first := ofBaseline[0]
	if err := checkAlike(slices.Concat(ofBaseline, ofCandidate)); err != nil {
		return lane{}, err
	}
	return lane{
		name: name, primary: first.PrimaryMetric, searches: first.Searches, baseline: baseline, candidate: candidate,
	}, nil
}

// checkAlike takes every pair of definitions, since the first may not record what two others differ in.
func checkAlike(all []sourceLane) error {
	var distinct []sourceLane
	for _, l := range all {
		for _, earlier := range distinct {
			difference := cmp.Or(earlier.definedOtherwise(l), all[0].otherLengths(l))
			if difference == "" {
				continue
			}
			if earlier.Client != l.Client {
				difference += fmt.Sprintf("; and the clients differ, being %s and %s", earlier.Client, l.Client)
			}
			return fmt.Errorf("the lanes named %s are unlike: %s", l.Name, difference)
		}
		isSame := func(other sourceLane) bool { return maps.Equal(other.Definition, l.Definition) }
		if !slices.ContainsFunc(distinct, isSame) {
			distinct = append(distinct, l)
		}
	}
	return nil
}

func (l sourceLane) definedOtherwise(other sourceLane) string {
	keys := maps.Clone(l.Definition)
	maps.Copy(keys, other.Definition)
	var differences []string
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if l.Definition[key] != other.Definition[key] && l.canTell(key, other.Lane) {
			differences = append(differences, fmt.Sprintf("for %s, %s has %s and %s has %s",
				key, l.source, text.Clip(l.setting(key), 100), other.source, text.Clip(other.setting(key), 100)))
		}
	}
	return text.Clip(strings.Join(differences, "; "), 2000)
}

func (l sourceLane) otherLengths(other sourceLane) string {
	for _, m := range lengths {
		mine, theirs := launches(l.Launches).mean(MeanOf(m)), launches(other.Launches).mean(MeanOf(m))
		if l.Client != "" && isApart(mine, theirs, unlikeLength) {
			return fmt.Sprintf("a request has %.0f %s in %s and %.0f in %s",
				mine, m.Name, l.source, theirs, other.source)
		}
	}
	return ""
}

func isApart(a, b, factor float64) bool { return max(a, b) > factor*min(a, b) }

func (all launches) values(f Figure) (values []float64) {
	for _, launch := range all {
		values = append(values, launch.figure(f))
	}
	return values
}

// mean is NaN if any launch lacks the figure, since the rest are no fair sample.
func (all launches) mean(f Figure) float64 { return stats.Mean(all.values(f)) }

func (all launches) lost() (lost stats.Share) {
	for _, launch := range all {
		lost.Add(stats.Share{Count: float64(launch.Lost), Of: float64(launch.Requests)})
	}
	return lost
}

func (all launches) totals() judge.Totals {
	malformed := all.share(MeanOf(metric.Malformed))
	malformed.Count = math.Round(malformed.Count)
	return judge.Totals{
		Lost: all.lost(), Malformed: malformed,
		PromptTokens:     all.mean(MeanOf(metric.PromptTokens)),
		CompletionTokens: all.mean(MeanOf(metric.CompletionTokens)),
	}
}

// findings looks for signs that the sides did not do the same job. It has only counts to go by.
func (l lane) findings() []document.Finding {
	findings := append(judge.Unpaired(l.baseline.totals(), l.candidate.totals()), l.uncountedLosses()...)
	if min(len(l.baseline), len(l.candidate)) < 2 {
		findings = append(findings, document.Finding{
			Code: finding.OneLaunch, Effect: finding.Note,
			Message: "a side has one launch, which says nothing of how launches vary: " +
				"there is no interval, and the difference may be chance",
		})
	}
	for i := range findings {
		findings[i].Lane = l.name
	}
	return findings
}

func (all launches) describe(primary Figure) document.SideLane {
	lost := all.lost()
	d := document.SideLane{
		Requests: int(lost.Of), Lost: int(lost.Count),
		PromptTokens:     document.Number(all.mean(MeanOf(metric.PromptTokens))),
		CompletionTokens: document.Number(all.mean(MeanOf(metric.CompletionTokens))),
	}
	for _, launch := range all {
		value := document.Number(launch.figure(primary))
		d.Launches = append(d.Launches, document.ComparedLaunch{Name: launch.Name, Value: value})
	}
	return d
}
