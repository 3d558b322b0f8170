package judge

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/text"
)

// smallerSibling matches what turns a model's name into another model's, as in gpt-4o-mini.
var smallerSibling = regexp.MustCompile(`mini|nano|lite|small|tiny|flash|turbo|distill`)

// isSameModel reports whether a response named the model that was asked for, perhaps with a folder before it and a
// date or version after it.
func isSameModel(names tally.ModelNames) bool {
	base := func(name string) string { return strings.ToLower(path.Base(name)) }
	rest, extends := strings.CutPrefix(base(names.Answered), base(names.Asked))
	return extends && !smallerSibling.MatchString(rest)
}

// answeringModel finds a gateway's fallback in either arm. A name that stands for the same other model in both is an
// alias, and so is one whose every answer comes from one model, where there is no other arm.
func answeringModel(x *examination) confounder {
	ofBaseline, own := tally.SymptomsOf(x.BaselineRuns()).OtherModels, tally.SymptomsOf(x.Runs).OtherModels
	baseline := x.Lane.Collector.ArmName(0)
	return gravest(
		otherModelIn(x.Name(), x.Runs, own, shareOfEach(x.BaselineRuns(), ofBaseline), x.Arm == 0),
		otherModelIn(baseline, x.BaselineRuns(), ofBaseline, shareOfEach(x.Runs, own), false),
	)
}

func completedIn(runs []*tally.Run) (completed int) {
	for _, run := range runs {
		completed += run.Measured.Completed
	}
	return completed
}

func shareOfEach(runs []*tally.Run, counts map[tally.ModelNames]int) map[tally.ModelNames]float64 {
	shares := map[tally.ModelNames]float64{}
	for names, count := range counts {
		shares[names] = float64(count) / float64(completedIn(runs))
	}
	return shares
}

func otherModelIn(
	arm string, runs []*tally.Run, counts map[tally.ModelNames]int, inOtherArm map[tally.ModelNames]float64, alone bool,
) (found confounder) {
	byName := func(a, b tally.ModelNames) int {
		return cmp.Or(cmp.Compare(a.Asked, b.Asked), cmp.Compare(a.Answered, b.Answered))
	}
	shares := shareOfEach(runs, counts)
	for _, names := range slices.SortedFunc(maps.Keys(counts), byName) {
		each := newConfounder(finding.OtherModel, blocksAll, "%s was asked for the model %s, and %s answered %d of %s",
			arm, names.Asked, names.Answered, counts[names], text.Count(completedIn(runs), "request"))
		if isSameModel(names) || shares[names] <= inOtherArm[names]+countTolerance || alone && shares[names] == 1 {
			each.weight = remark
		}
		found = gravest(found, each)
	}
	return found
}
