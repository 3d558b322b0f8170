// Package compare sets launches that were not run together against each other. It is pure.
//
// Without pairs, nothing cancels the day, the host or the other load. An interval here covers how launches vary within
// each side and no more, so a comparison has no verdict and never recommends.
//
// experiment.go and clients.go read a side, from an experiment or from another client's results. lanes.go says when
// lanes are alike, and effects.go which figures get a confidence interval.
package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

const uncovered = "these launches were not run together, so an interval covers only how launches vary within each " +
	"side. It does not cover what else differs between the sides: the day, the host, its temperature and other " +
	"load, or the requests drawn. Answers were not compared"

const perFile = "each run in a result file is taken for one launch; if its server was not started afresh for it, the " +
	"intervals leave out launch noise and are too narrow. A file records little of its dataset, seed or server flags"

// Options narrows a comparison.
type Options struct {
	// Lanes holds names, or their leading segments. Empty is every lane.
	Lanes []string
	// Metric takes the place of each lane's primary metric.
	Metric string
}

// side is the baseline or the candidate.
type side struct {
	name    string
	sources []Source
}

// Compare refuses sources that cannot be set against each other. Each side needs at least one.
func Compare(baseline, candidate []Source, options Options) (*document.Comparison, error) {
	all := slices.Concat(baseline, candidate)
	if err := cmp.Or(checkSources(all), checkMetric(options.Metric)); err != nil {
		return nil, err
	}
	a := side{name: "baseline", sources: withSharedNames(baseline, all)}
	b := side{name: "candidate", sources: withSharedNames(candidate, all)}
	all = slices.Concat(a.sources, b.sources)
	names, err := chooseLanes(all, options.Lanes)
	if err != nil {
		return nil, err
	}
	d := &document.Comparison{
		Schema: document.ComparisonSchema, Level: 1 - 2*alpha, Baseline: a.describe(), Candidate: b.describe(),
		Findings: []document.Finding{{Code: finding.Unpaired, Effect: finding.NoRecommendation, Message: uncovered}},
	}
	if all[0].isFile() {
		caveat := document.Finding{Code: finding.Unpaired, Effect: finding.Note, Message: perFile}
		d.Findings = append(d.Findings, caveat)
	}
	inherited := slices.Concat(differentClients(all, names), a.inherited(names), b.inherited(names))
	isInvalid := func(f document.Finding) bool { return f.Effect == finding.Invalid }
	if at := slices.IndexFunc(inherited, isInvalid); at >= 0 {
		return nil, fmt.Errorf("an invalid result cannot be compared: %s", text.Clip(inherited[at].Line(), 1000))
	}
	dropUnshared(d.Baseline.Setup, d.Candidate.Setup)
	d.Findings = slices.Concat(d.Findings, inherited, mixed(a.name, d.Baseline), mixed(b.name, d.Candidate))
	for _, name := range names {
		lane, err := join(name, a, b)
		if err != nil {
			return nil, err
		}
		lane.primary = cmp.Or(options.Metric, lane.primary)
		found := slices.Concat(lane.findings(), a.doubts(lane), b.doubts(lane))
		d.Findings = append(d.Findings, found...)
		d.Lanes = append(d.Lanes, lane.describe(slices.Concat(inherited, found), len(names)))
	}
	slices.SortStableFunc(d.Findings, func(a, b document.Finding) int { return b.Effect.Rank() - a.Effect.Rank() })
	return d, nil
}

func checkSources(all []Source) error {
	seen := map[string]string{}
	for _, s := range all {
		switch {
		case len(s.Lanes) == 0:
			return fmt.Errorf("%s has no timed lane", s.Name)
		case s.isFile() != all[0].isFile():
			return fmt.Errorf("of %s and %s, one is a result file and one an experiment, which define their lanes "+
				"otherwise; compare only results of one kind", all[0].Name, s.Name)
		}
		for _, identity := range s.Identities {
			if earlier, twice := seen[identity]; twice {
				return fmt.Errorf("%s holds the same launches as %s, and each may count only once", s.Name, earlier)
			}
			seen[identity] = s.Name
		}
	}
	return nil
}

func checkMetric(name string) error {
	switch m := metric.Find(name); {
	case name == "":
	case m == nil:
		return fmt.Errorf("there is no metric %q%s", text.Clip(name, 100), text.Suggest(name, metric.Names()))
	case m.Better == metric.Neither:
		return fmt.Errorf("%s is neither better nor worse when it grows, so it cannot be the primary metric", name)
	}
	return nil
}

// laneNames lists them in the order in which they first come.
func laneNames(all []Source) (names []string) {
	for _, s := range all {
		for _, lane := range s.Lanes {
			if !slices.Contains(names, lane.Name) {
				names = append(names, lane.Name)
			}
		}
	}
	return names
}

func chooseLanes(all []Source, wanted []string) ([]string, error) {
	names := laneNames(all)
	chosen := map[string]bool{}
	for _, segments := range wanted {
		matches := func(name string) bool { return name == segments || strings.HasPrefix(name, segments+"/") }
		if !slices.ContainsFunc(names, matches) {
			return nil, fmt.Errorf("no lane is named %q%s", text.Clip(segments, 200), text.Suggest(segments, names))
		}
		for _, name := range names {
			chosen[name] = chosen[name] || matches(name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return len(wanted) > 0 && !chosen[name] }), nil
}

func (s side) describe() document.Side {
	d := document.Side{Setup: Setup{}}
	for _, source := range s.sources {
		d.Sources = append(d.Sources, source.Name)
		for key, values := range source.Setup {
			for _, value := range values {
				Setup(d.Setup).Add(key, value)
			}
		}
	}
	return d
}

// inherited returns what was held against the sources, in the lanes that are compared.
func (s side) inherited(lanes []string) (findings []document.Finding) {
	for _, source := range s.sources {
		for _, f := range source.Findings {
			if f.Lane != "" && !slices.Contains(lanes, f.Lane) {
				continue
			}
			f.Arm = s.name
			f.Message = source.Name + ": " + f.Message
			findings = append(findings, f)
		}
	}
	return findings
}

// mixed tells of a side whose mean describes none of its launches.
func mixed(name string, s document.Side) (findings []document.Finding) {
	for _, key := range slices.Sorted(maps.Keys(s.Setup)) {
		matters := slices.Contains([]string{Model, Engine, Command, GPU, Driver, Label}, key)
		if (matters || strings.HasPrefix(key, rolePrefix)) && len(s.Setup[key]) > 1 {
			values := text.Clip(strings.Join(s.Setup[key], "; "), 300)
			findings = append(findings, document.Finding{
				Code: finding.MixedSide, Effect: finding.Note, Arm: name,
				Message: fmt.Sprintf("the %s pools launches of more than one %s: %s", name, key, values),
			})
		}
	}
	return findings
}
