package metric

import (
	"cmp"
	"math"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The metrics that set a throughput against what an arm takes.
var (
	OutputTPSPerGPU = restating(OutputTPS, Metric{
		Name: "output_tps_per_gpu", Unit: "tokens/s", Better: Higher, Rate: true, ArmKey: "gpus",
		Definition:   "Output throughput divided by the arm's number of GPUs.",
		OfThroughput: perGPU,
	})
	TotalTPSPerGPU = restating(TotalTPS, Metric{
		Name: "total_tps_per_gpu", Unit: "tokens/s", Better: Higher, Rate: true, ArmKey: "gpus",
		Definition:   "Total throughput divided by the arm's number of GPUs.",
		OfThroughput: perGPU,
	})
	CostPerMtok = restating(OutputTPS, Metric{
		Name: "cost_per_mtok", Better: Lower, ArmKey: "cost_per_hour",
		Definition:   "What a million completion tokens cost, at output_tps and the arm's cost_per_hour.",
		OfThroughput: costPerMillionTokens,
	})
)

// restating gives a metric all that says what can bias its source.
func restating(source *Metric, m Metric) *Metric {
	m.restates = source
	m.Scope = source.Scope
	m.Length = source.Length
	m.Times = source.Times
	return &m
}

func perGPU(tokensPerSecond float64, arm *pb.Arm) float64 {
	return over(tokensPerSecond, float64(arm.Gpus))
}

// costPerMillionTokens is infinite for a window without tokens, so that a mean cannot leave that window out.
func costPerMillionTokens(tokensPerSecond float64, arm *pb.Arm) float64 {
	if arm.CostPerHour == 0 {
		return Null
	}
	return arm.CostPerHour * 1e6 / (3600 * tokensPerSecond)
}

// Source is the metric that this one restates, or else itself.
func (m *Metric) Source() *Metric {
	return cmp.Or(m.restates, m)
}

// GivenBy reports whether an arm has the key that the metric needs, if it needs one.
func (m *Metric) GivenBy(arm *pb.Arm) bool {
	return m.OfThroughput == nil || !math.IsNaN(m.OfThroughput(1, arm))
}
