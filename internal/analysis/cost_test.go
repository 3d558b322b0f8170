package analysis

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// halfTheGPUs gates every form of throughput, for a candidate on two GPUs against a baseline on four.
func halfTheGPUs(t *testing.T, fill filler) *document.Document {
	s := schedule(t, 1, 2, "blocks: 2\ngates: [{metric: output_tps, max_regression: 30%}]",
		"requests: 32, max_failures: 50%")
	for i, arm := range s.Arms {
		arm.Gpus = uint32(4 >> i)
		arm.CostPerHour = 1.8 * float64(arm.Gpus)
	}
	for _, name := range []string{"output_tps_per_gpu", "cost_per_mtok"} {
		s.Gates = append(s.Gates, &pb.Gate{Lane: "l0", Metric: name, Stat: "mean", Limit: s.Gates[0].Limit})
	}
	return model{schedule: s, fill: fill}.analyze(t)
}

func TestCostFollowsFromThroughput(t *testing.T) {
	d := halfTheGPUs(t, func(at place, row *pb.Row) { usual.times(1 + 0.25*float64(at.arm)).write(row) })
	baseline := d.Lanes["l0"].Arms["A"].Metrics
	Near(t, "output_tps", baseline["output_tps"].Mean, 32, 1e-9)
	Near(t, "output_tps_per_gpu", *baseline["output_tps_per_gpu"].Pooled, 8, 1e-9)
	Near(t, "cost_per_mtok", baseline["cost_per_mtok"].Mean, 62.5, 1e-9)
	for i, percent := range []float64{-20, 60, -37.5} {
		Near(t, d.Gates[i].Metric, d.Gates[i].Estimate, percent, 1e-6)
	}
	Equal(t, "verdict", d.Verdict, document.Pass)
}

func TestCostInheritsTheConfoundersOfThroughput(t *testing.T) {
	for code, spoil := range map[finding.Code]filler{
		finding.LostRequests: func(at place, row *pb.Row) {
			if at.index%4 == 0 {
				fail(row, pb.Cause_CAUSE_SERVER_ERROR)
				row.EndUs = 0
			}
		},
		finding.LessInput:    func(_ place, row *pb.Row) { row.PromptTokens = new(uint32(100)) },
		finding.OutputLength: func(_ place, row *pb.Row) { answer{ttftMs: 1, tpotMs: 20, tokens: 8}.write(row) },
		finding.NotMeasured:  func(_ place, row *pb.Row) { row.CompletionTokens = nil },
	} {
		d := halfTheGPUs(t, func(at place, row *pb.Row) {
			usual.write(row)
			row.AskedCompletionTokens = uint32(usual.tokens)
			if at.arm == 1 {
				spoil(at, row)
			}
		})
		Equal(t, string(code), effectsByCode(d)[code], finding.NoPass)
		for _, gate := range d.Gates {
			Equal(t, string(code)+" and "+gate.Metric, gate.Verdict, document.Inconclusive)
		}
	}
}
