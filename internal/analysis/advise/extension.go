package advise

import (
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxMoreRepeats is where an estimate of the blocks still needed stops being advice.
const maxMoreRepeats = 500

// The probabilities that advice may fall short, if the estimate and the noise hold.
const (
	missProbability = 0.2
	noMargin        = 0.5
)

// withMargin inflates a variance, so that bounds from it also cover bad luck of the given probability.
func withMargin(variance float64, alphas stats.Alphas, count int, miss float64) float64 {
	margin := 1 + stats.CriticalT(miss, count-1)/stats.CriticalT(max(alphas.Low, alphas.High), count-1)
	return margin * margin * variance
}

// verdictAfter is what a gate would say after more repeats, if its estimate and noise stayed as they are.
func verdictAfter(j *judge.Judgement, t *judge.Trial, more int, miss float64) document.Verdict {
	e := t.Estimate
	stricter := estimate.AlphaAfter(j.Schedule, j.Repeats()+more) / j.Alpha
	alphas := stats.Alphas{Low: stricter * t.Alphas.Low, High: stricter * t.Alphas.High}
	// A gate on some of the agents gets only its share of the new blocks.
	values := len(e.Values) * (j.Repeats() + more) / j.Repeats()
	variance := withMargin(stats.Variance(e.Values), alphas, values, miss)
	return t.VerdictWithin(e.Forecast(alphas, values, variance, 1))
}

// Gates says of each undecided gate what it would take.
func Gates(j *judge.Judgement) {
	for _, t := range j.Trials {
		if t.WantsBlocks && len(t.Estimate.Values) >= 2 && !j.Unfinished {
			adviseGate(j, t)
		}
	}
}

// adviseGate works out how many more blocks would decide a gate.
func adviseGate(j *judge.Judgement, t *judge.Trial) {
	blocksPerRepeat := experiment.BlocksPerRepeat(j.Schedule)
	for more := 1; more <= maxMoreRepeats && !t.Result.MoreBlocks.Known(); more++ {
		if verdictAfter(j, t, more, noMargin) != document.Inconclusive {
			t.Result.MoreBlocks = document.Number(more * blocksPerRepeat)
		}
	}
	if !t.Result.MoreBlocks.Known() && len(t.Estimate.Values) >= leastToForecast {
		t.Result.Reason += fmt.Sprintf(", and the estimate is so near it that %d more blocks would not decide",
			maxMoreRepeats*blocksPerRepeat)
	}
	noise := noiseModelOf(subjectOf(t))
	t.Result.NoiseSource = noise.source()
	parts := noise.observed()
	requestsDominate := parts.launch < parts.total()/2
	m := t.Estimate.Metric
	t.Result.MoreRequestsHelp = m.Share || m.Scope == metric.PerBlock || requestsDominate
}

// decidedAfter reports whether more repeats would decide every candidate. The gates that pass now must pass again,
// at the extension's smaller error.
func decidedAfter(j *judge.Judgement, more int, miss float64) bool {
	return j.DecidesEveryCandidate(func(t *judge.Trial) document.Verdict { return verdictAfter(j, t, more, miss) })
}

// Extension says how to go on with an inconclusive experiment, or is nil where more blocks are no help.
func Extension(j *judge.Judgement, snapshot *pb.Snapshot, d *document.Document) *document.Extend {
	// An experiment that was read from another tool's file was never judged by a controller.
	if !d.Finished() || d.Verdict != document.Inconclusive || snapshot.Experiment.RepeatsJudged == 0 {
		return nil
	}
	if snapshot.Experiment.Study != "" {
		return nil
	}
	room := experiment.MostRepeats(j.Schedule) - j.Repeats()
	if room <= 0 {
		return nil
	}
	// An extension runs at least the blocks that an early stop left.
	fewest := max(1, int(j.Schedule.MaxRepeats)-j.Repeats())
	more := fewest
	// It stops once it is decided, so blocks that allow for bad luck cost nothing without it.
	for more < room && !decidedAfter(j, more, missProbability) {
		more++
	}
	extend := &document.Extend{Likely: decidedAfter(j, more, noMargin)}
	if !extend.Likely && !j.LacksOnlyBlocks() {
		return nil
	}
	if !extend.Likely && hasTooFewValues(j) {
		extend.TooFewPairs = true
		more = fewest
	}
	extend.Blocks = more * experiment.BlocksPerRepeat(j.Schedule)
	extend.Minutes = document.Number(float64(extend.Blocks) * minutesPerBlock(snapshot))
	extend.Command = fmt.Sprintf("orchestrator extend %s --blocks %d", d.ID, extend.Blocks)
	return extend
}

// leastToForecast is how many values it takes to say that a decision is far off. The spread of two is mostly luck.
const leastToForecast = 3

func hasTooFewValues(j *judge.Judgement) bool {
	return slices.ContainsFunc(j.Candidates(), func(candidate uint32) bool {
		return slices.ContainsFunc(j.DecidingTrials(candidate), func(t *judge.Trial) bool {
			return t.WantsBlocks && len(t.Estimate.Values) < leastToForecast
		})
	})
}

// minutesPerBlock takes the median, since a first block may also have built or fetched something.
func minutesPerBlock(snapshot *pb.Snapshot) float64 {
	var minutes []float64
	for _, attempt := range experiment.Counted(snapshot) {
		if took := attempt.ClosedUnixUs - attempt.AssignedUnixUs; took > 0 {
			minutes = append(minutes, (time.Duration(took) * time.Microsecond).Minutes())
		}
	}
	return stats.Describe(minutes).Median
}
