package study

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// describe gives no figure against the baseline: the best of many noisy figures is biased by its luck.
func (t *tuning) describe() *document.Tuning {
	d := &document.Tuning{
		Baseline: t.baseline.Name, Objective: objectiveOf(t.Outline), Better: string(t.better()),
		Variables: t.variables(),
	}
	ranking := t.ranking()
	for _, c := range ranking {
		ranked := document.Ranked{
			Name: c.Name, Vars: varsOf(c.Arm), Launches: c.launches, Round: c.round,
			Behind: t.behind(c.score - ranking[0].score),
		}
		if c.removal != nil {
			ranked.Failure = &c.removal.Message
			ranked.RemovedIn = c.lastStep
			ranked.Behind = document.Null
		}
		d.Ranking = append(d.Ranking, ranked)
	}
	return d
}

// better is the direction of the objective, which is that of its first metric.
func (t *tuning) better() metric.Direction {
	return metric.Find(objectiveOf(t.Outline)[0].Metric).Better
}

// behind turns a difference of scores into (B − A) / A of the objective, signed so that worse is positive.
func (t *tuning) behind(difference float64) document.Number {
	if t.better() == metric.Lower {
		return document.Number(100 * math.Expm1(0-difference))
	}
	return document.Number(0 - 100*math.Expm1(difference))
}

func varsOf(arm *pb.Arm) map[string]string {
	own := map[string]string{}
	maps.Copy(own, arm.Vars)
	return own
}

// findings are notes where an arm was removed, since the others go on.
func (t *tuning) findings() (findings []document.Finding) {
	if t.fatal != nil {
		findings = append(findings, *t.fatal)
	}
	if t.wasCutShort() {
		findings = append(findings, t.outOfLaunches(finding.Note, "its last round; a better arm may have been missed"))
	}
	for _, c := range t.candidates {
		if c.removal != nil {
			removal := *c.removal
			removal.Arm = c.Name
			removal.Effect = finding.Note
			findings = append(findings, removal)
		}
	}
	return findings
}

// wasCutShort reports whether the confirmation began while the last round had left several arms in the race.
func (t *tuning) wasCutShort() bool {
	standing := t.standing()
	return t.confirming && t.Spec.MaxLaunches > 0 && len(standing) > 1 &&
		standing[0].round == t.round && len(t.survivors(standing)) > 1
}

// setting is a value of a variable.
type setting struct{ variable, value string }

// variables splits the candidates' scores into one term for each variable's value.
func (t *tuning) variables() []document.Variable {
	levels := map[string][]document.Level{}
	for _, c := range t.candidates {
		for name, value := range c.Vars {
			levels[name] = countLevel(levels[name], value, c.removal != nil)
		}
	}
	fit := t.fitVariables(slices.Sorted(maps.Keys(levels)))
	variables := []document.Variable{}
	for name, values := range levels {
		if len(values) < 2 {
			continue
		}
		for i, score := range scoresOf(fit, name, values) {
			values[i].Behind = t.behind(score)
		}
		variables = append(variables, document.Variable{Name: name, Values: values})
	}
	slices.SortFunc(variables, func(a, b document.Variable) int {
		return cmp.Or(cmp.Compare(spread(b), spread(a)), cmp.Compare(a.Name, b.Name))
	})
	return variables
}

func countLevel(levels []document.Level, value string, removed bool) []document.Level {
	at := slices.IndexFunc(levels, func(level document.Level) bool { return level.Value == value })
	if at < 0 {
		at = len(levels)
		levels = append(levels, document.Level{Value: value, Behind: document.Null})
	}
	levels[at].Arms++
	if removed {
		levels[at].Removed++
	}
	return levels
}

func (t *tuning) fitVariables(names []string) *stats.Fit[setting] {
	var observations []stats.Observation[setting]
	for _, c := range t.candidates {
		if !c.linked() {
			continue
		}
		var terms []setting
		for _, name := range names {
			// The arms that do not set a variable share the plan's value, whatever that is.
			terms = append(terms, setting{variable: name, value: c.Vars[name]})
		}
		observations = append(observations, stats.Observation[setting]{Terms: terms, Value: c.score})
	}
	return stats.FitTerms(observations)
}

// scoresOf holds the values of a variable against the best, within the largest group that can be compared with each
// other. One that only ever came with a change of another variable has no score.
func scoresOf(fit *stats.Fit[setting], variable string, levels []document.Level) map[int]float64 {
	var largest map[int]float64
	for _, anchor := range levels {
		group := map[int]float64{}
		for i, level := range levels {
			score := fit.Difference(setting{variable, level.Value}, setting{variable, anchor.Value})
			if !math.IsNaN(score) {
				group[i] = score
			}
		}
		if len(group) > max(1, len(largest)) {
			largest = group
		}
	}
	best := math.Inf(-1)
	for _, score := range largest {
		best = max(best, score)
	}
	for i := range largest {
		largest[i] -= best
	}
	return largest
}

func spread(v document.Variable) (widest document.Number) {
	for _, level := range v.Values {
		if level.Behind.Known() {
			widest = max(widest, level.Behind)
		}
	}
	return widest
}
