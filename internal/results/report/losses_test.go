package report

import (
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// junkFrom makes every answer of an arm a loop.
func junkFrom(broken uint32) func(uint32, *pb.Row) {
	return func(arm uint32, row *pb.Row) {
		if arm == broken {
			row.Defect = pb.Defect_DEFECT_LOOP
		}
	}
}

func TestBrokenAnswersLeadWithOrWithoutGates(t *testing.T) {
	for keys, decision := range map[string]string{"blocks: 2": "Do not choose", gated: "Do not ship"} {
		d := analysedInPlace(t, resultstest.Experiment{
			Slowdowns: []float64{1, 0.5}, Noise: 0.01, Keys: keys, Change: junkFrom(1),
		})
		p := result{d}.page(short)
		Says(t, p.Decision, decision)
		Equal(t, p.Headline, strings.HasPrefix(p.Headline, "100% of the answers of patched are blank"), true)
		Says(t, p.Main.Purpose, "Read the answers of patched")
		Equal(t, "times said", strings.Count(flowed(written(t, "text", d)), "are blank"), 1)
	}
}

func TestAChoiceDoesNotHideAnothersBrokenAnswers(t *testing.T) {
	d := analysedInPlace(t, resultstest.Experiment{
		Slowdowns: []float64{1, 0.8, 0.5}, Noise: 0.01, Keys: "blocks: 2", Change: junkFrom(2),
	})
	Says(t, OfExperiment(d).Headline(), `Choose "patched". patched is`, "of the answers of other are blank")
}

func TestALossIsATradeOffOnlyBesideAGain(t *testing.T) {
	loss := document.Finding{
		Code: finding.GuardWorse, Effect: finding.NoRecommendation, Arm: "B", Lane: "x", Message: "TTFT is worse",
		Detail: document.Detail{Metric: "ttft", Question: finding.NothingWorse},
	}
	for percent, want := range map[float64]string{-30: "trade-off", -2: "Look at every request"} {
		d := documentOf([]judgedAs{{"x", "B", percent}}, loss)
		Says(t, result{d}.next()[0].Purpose, want)
		d.Verdict = document.None
		Says(t, result{d}.next()[0].Purpose, want)
		Says(t, result{d}.headline(), "However, TTFT is worse")
	}
}

func TestAPlainRegressionWithoutGatesIsSaidOnce(t *testing.T) {
	d := analysedInPlace(t, resultstest.Experiment{Slowdowns: []float64{1, 2}, Noise: 0.01, Keys: "blocks: 2"})
	p := result{d}.page(short)
	caveats := strings.Join(p.Caveats, " ")
	Equal(t, caveats, strings.Count(caveats, "worse than the baseline's"), 1)
	Omits(t, strings.ToLower(caveats), "end-to-end")
	Omits(t, strings.Join(page.Sentences(p.Next), " "), "trade-off", "accept")
}

func TestAWarningIsNotCalledARegression(t *testing.T) {
	d := analysedInPlace(t, resultstest.Experiment{
		Slowdowns: []float64{1, 1.2}, Noise: 0.01,
		Keys: "blocks: 2\ngates: [{max_regression: 50%}, {max_regression: 3%, severity: warn}]",
	})
	Equal(t, "verdict", d.Verdict, document.Pass)
	said := flowed(written(t, "text", d))
	Says(t, said, "may rise 3% warning", "beyond the limit of a gate that only warns")
	Omits(t, said, "regress")
}

func TestTheChosenCandidatesHaveTheFirstRows(t *testing.T) {
	d := burdened(analysedInPlace(t, resultstest.Experiment{
		Slowdowns: []float64{1, 2, 3, 0.5, 0.5}, Noise: 0.01, Keys: "blocks: 2",
	}))
	rows := result{d}.page(short).KeyTables[0].Rows
	Equal(t, "arms", rows[0][0]+" "+rows[1][0], "variant-3 variant-4")
}
