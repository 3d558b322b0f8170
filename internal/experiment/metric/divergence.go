package metric

// KeptTokens is how far into an answer divergence is followed.
const KeptTokens = 1024

// The metrics that compare a candidate's answers with the baseline's. The baseline's figure is that of its two launches
// of a block against each other.
var (
	KL = &Metric{
		Name: "kl", Unit: "nats", Better: Lower, Scope: PerBlock, CanBeZero: true, Quality: true,
		Definition: "Mean KL divergence from the baseline's token probabilities, less that between its own launches.",
	}
	SameOutput = &Metric{
		Name: "same_output", Unit: "share", Better: Higher, Scope: PerBlock,
		Share: true, CanBeZero: true, Quality: true,
		Definition: "The share of answers that are the same as the baseline's.",
	}
	FirstDifference = &Metric{
		Name: "first_difference", Unit: "tokens", Better: Higher, Scope: PerBlock, CanBeZero: true, Quality: true,
		Definition: "The mean number of tokens before an answer leaves the baseline's. An equal answer counts whole.",
	}
)

// YieldedBy reports whether a lane of either kind has the metric. One for divergence is untimed, since asking for
// logprobs slows a server.
func (m *Metric) YieldedBy(divergenceLane bool) bool {
	if divergenceLane {
		return m.Quality || m.Better == Neither && m.Unit == CompletionTokens.Unit
	}
	return m.Scope != PerBlock
}
