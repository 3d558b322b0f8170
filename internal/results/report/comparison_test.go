package report

import (
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	"github.com/orchestrator/orchestrator/internal/study/compare"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// sideFigures are a side's factors on the figures of a lane.
type sideFigures struct{ throughput, ttft, tokens float64 }

// comparisonOf gives each side three launches, and a baseline whose factors are all 1.
func comparisonOf(t *testing.T, name string, lanes ...sideFigures) *document.Comparison {
	sides := []compare.Source{
		{Name: "old", Identities: []string{"old"}}, {Name: name, Setup: compare.Setup{name: {name}}},
	}
	for i, candidate := range lanes {
		for side, f := range []sideFigures{{1, 1, 1}, candidate} {
			lane := compare.Lane{Name: string(rune('x' + i)), PrimaryMetric: metric.OutputTPS.Name}
			for _, luck := range []float64{0.99, 1, 1.01} {
				lane.Launches = append(lane.Launches, compare.Launch{Name: name, Figures: map[compare.Figure]float64{
					compare.MeanOf(metric.OutputTPS): luck * f.throughput, compare.MeanOf(metric.TTFT): luck * f.ttft,
					compare.MeanOf(metric.CompletionTokens): 100 * f.tokens,
				}})
			}
			sides[side].Lanes = append(sides[side].Lanes, lane)
		}
	}
	d, err := compare.Compare(sides[:1], sides[1:], compare.Options{})
	Must(t, err)
	return d
}

func TestTheHeadlineOfAComparison(t *testing.T) {
	for says, lanes := range map[string][]sideFigures{
		"No clear difference: output throughput +1.0% (confidence interval -2.5% to +4.6%)": {{1.01, 1, 1}},

		"No clear difference over 2 lanes; the largest is output throughput -2.0": {{1.01, 1, 1}, {0.98, 1, 1}},

		"but it is worse on TTFT +100.0%":                    {{1.5, 2, 1}},
		"is worse, with output throughput -10.0%":            {{3, 1, 1}, {0.9, 1, 1}},
		"of 3 lanes it is better in 1 and worse in 1":        {{3, 1, 1}, {0.9, 1, 1}, {1, 1, 1}},
		"may not mean the same: lane x: a request has 100.0": {{1.5, 1, 0.5}},
		"may not mean the same in 1 other lane":              {{1.5, 1, 1}, {0.5, 1, 0.5}},
	} {
		Says(t, OfComparison(comparisonOf(t, "new", lanes...)).build(short).Headline, says)
	}
}

func TestEveryFormatMarksAComparisonAndKeepsItsTextAsText(t *testing.T) {
	d := comparisonOf(t, "<img>\x1b[2J", sideFigures{1.5, 1, 1})
	for _, format := range Formats {
		var out strings.Builder
		Must(t, format.Write(&out, OfComparison(d)))
		Says(t, out.String(), "unpaired", "It does not cover")
		Omits(t, out.String(), "\x1b")
		if format.Name != "text" {
			Omits(t, out.String(), "<img>")
		}
	}
}

func TestAComparisonMatchesItsGoldenFiles(t *testing.T) {
	r := OfComparison(comparisonOf(t, "new", sideFigures{1.5, 2, 1}))
	for _, format := range Formats {
		var out strings.Builder
		Must(t, format.Write(&out, r))
		if format.Name != "json" {
			resultstest.MatchesGolden(t, resultstest.GoldenName("comparison", format.File), out.String())
		}
	}
}
