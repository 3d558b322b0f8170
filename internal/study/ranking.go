package study

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// describe gives no figure against the baseline: the best of many noisy figures is flattered by its luck.
func (t *tuning) describe() *document.Tuning {
	d := &document.Tuning{Baseline: t.baseline.Name, Objective: objectiveOf(t.Survey), Variables: t.variables()}
	ranking := t.ranking()
	for _, e := range ranking {
		ranked := document.Ranked{
			Name: e.Name, Vars: varsOf(e.Arm), Launches: e.launches, Round: e.round,
			Behind: behind(e.score, ranking[0].score),
		}
		if e.removal != nil {
			ranked.Failure = &e.removal.Message
			ranked.RemovedIn = e.lastStep
			ranked.Behind = document.Null
		}
		d.Ranking = append(d.Ranking, ranked)
	}
	return d
}

func behind(merit, best float64) document.Number {
	return document.Number(100 * math.Expm1(best-merit))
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
	for _, e := range t.entrants {
		if e.removal != nil {
			removal := *e.removal
			removal.Arm = e.Name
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

// variables fits merit = heat + one term for each variable's value. It takes the first round alone, in which every arm
// ran equally often; later rounds hold only the arms that did well.
func (t *tuning) variables() []document.Variable {
	levels := map[string][]document.Level{}
	for _, e := range t.entrants {
		for name, value := range e.Vars {
			levels[name] = countLevel(levels[name], value, e.removal != nil)
		}
	}
	maps.DeleteFunc(levels, func(_ string, values []document.Level) bool { return len(values) < 2 })
	sizes := t.fitVariables(slices.Sorted(maps.Keys(levels)))
	variables := []document.Variable{}
	for name, values := range levels {
		setBehind(values, func(value string) (float64, bool) {
			size, fitted := sizes[term{variable: name, value: value}]
			return size, fitted
		})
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

func (t *tuning) fitVariables(names []string) map[term]float64 {
	var observations []stats.Observation[term]
	for _, launch := range t.launches {
		if launch.inRound > 1 {
			continue
		}
		terms := []term{{heat: launch.heat + 1}}
		for _, name := range names {
			// The arms that do not set a variable share the plan's value, whatever that is.
			terms = append(terms, term{variable: name, value: launch.Vars[name]})
		}
		observations = append(observations, stats.Observation[term]{Terms: terms, Value: launch.merit})
	}
	return stats.FitTerms(observations)
}

func setBehind(levels []document.Level, sizeOf func(value string) (float64, bool)) {
	best := math.Inf(-1)
	for _, level := range levels {
		if size, fitted := sizeOf(level.Value); fitted {
			best = max(best, size)
		}
	}
	for i, level := range levels {
		if size, fitted := sizeOf(level.Value); fitted {
			levels[i].Behind = behind(size, best)
		}
	}
}

func spread(v document.Variable) (widest document.Number) {
	for _, level := range v.Values {
		if level.Behind.Known() {
			widest = max(widest, level.Behind)
		}
	}
	return widest
}
