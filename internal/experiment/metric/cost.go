package metric

import (
	"math"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The metrics that set output_tps against what an arm takes.
var (
	OutputTPSPerGPU = restatingThroughput(Metric{
		Name: "output_tps_per_gpu", Unit: "tokens/s", Better: Higher, Rate: true, ArmKey: "gpus",
		Definition: "output_tps over the arm's gpus.",
		OfThroughput: func(tokensPerSecond float64, arm *pb.Arm) float64 {
			return over(tokensPerSecond, float64(arm.Gpus))
		},
	})
	CostPerMtok = restatingThroughput(Metric{
		Name: "cost_per_mtok", Better: Lower, ArmKey: "cost_per_hour",
		Definition:   "What a million completion tokens cost, at output_tps and the arm's cost_per_hour.",
		OfThroughput: costPerMillionTokens,
	})
)

// restatingThroughput gives a metric all that says what can bias output_tps.
func restatingThroughput(m Metric) *Metric {
	m.Scope = OutputTPS.Scope
	m.Length = OutputTPS.Length
	m.Times = OutputTPS.Times
	return &m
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
	if m.OfThroughput != nil {
		return OutputTPS
	}
	return m
}

// GivenBy reports whether an arm has the key that the metric needs, if it needs one.
func (m *Metric) GivenBy(arm *pb.Arm) bool {
	return m.OfThroughput == nil || !math.IsNaN(m.OfThroughput(1, arm))
}
