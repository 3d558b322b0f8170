package analysis

import (
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxMoreRepeats is where an estimate of the blocks still needed stops being advice.
const maxMoreRepeats = 500

// The chances that advice may fall short, if the estimate and the noise hold.
const (
	missChance = 0.2
	noMargin   = 0.5
)

// withMargin inflates a variance, so that bounds from it also cover bad luck of the given chance.
func withMargin(variance float64, alphas stats.Alphas, count int, miss float64) float64 {
	margin := 1 + stats.CriticalT(miss, count-1)/stats.CriticalT(max(alphas.Low, alphas.High), count-1)
	return margin * margin * variance
}

// verdictAfter is what a gate would say after more repeats, if its estimate and noise stayed as they are.
func (j *judgement) verdictAfter(t *trial, more int, miss float64) document.Verdict {
	e := t.estimate
	stricter := alphaAfter(j.schedule, j.repeats()+more) / j.alpha
	alphas := stats.Alphas{Low: stricter * t.alphas.Low, High: stricter * t.alphas.High}
	// A gate on some of the agents gets only its share of the new blocks.
	values := len(e.Values) * (j.repeats() + more) / j.repeats()
	variance := withMargin(stats.Variance(e.Values), alphas, values, miss)
	return j.verdictWithin(t, e.Forecast(alphas, values, variance, 1))
}

// verdictWithin is what a gate would say of other bounds.
func (j *judgement) verdictWithin(t *trial, bounds stats.Range) document.Verdict {
	e := t.estimate
	switch {
	case t.limit.decide(bounds) == document.Regress && !t.couldHideAPass():
		return document.Regress
	case t.doubted != unsized && len(j.teardowns) == 0 && t.limit.decide(e.widened(bounds, t.doubted)) == document.Pass:
		return document.Pass
	}
	return document.Inconclusive
}

// advise works out how many more blocks would decide a gate.
func (j *judgement) advise(t *trial) {
	blocksPerRepeat := experiment.BlocksPerRepeat(j.schedule)
	for more := 1; more <= maxMoreRepeats && !t.MoreBlocks.Known(); more++ {
		if j.verdictAfter(t, more, noMargin) != document.Inconclusive {
			t.MoreBlocks = document.Number(more * blocksPerRepeat)
		}
	}
	if !t.MoreBlocks.Known() {
		t.Reason += fmt.Sprintf(", and the estimate is so near it that %d more blocks would not decide",
			maxMoreRepeats*blocksPerRepeat)
	}
	noise := t.noiseModel()
	t.NoiseSource = noise.source()
	parts := noise.observed()
	requestsDominate := parts.launch < parts.total()/2
	t.MoreRequestsHelp = t.estimate.metric.Share || t.estimate.metric.Scope == metric.PerBlock || requestsDominate
}

// decidedAfter reports whether more repeats would decide every candidate. The gates that pass now must pass again,
// at the extension's smaller error.
func (j *judgement) decidedAfter(more int, miss float64) bool {
	return j.decidesEveryCandidate(func(t *trial) document.Verdict { return j.verdictAfter(t, more, miss) })
}

func (j *judgement) decidesEveryCandidate(verdictOf func(*trial) document.Verdict) bool {
	return !slices.ContainsFunc(j.candidates(), func(candidate uint32) bool {
		var verdicts []document.Verdict
		for _, t := range j.decidingTrials(candidate) {
			verdicts = append(verdicts, verdictOf(t))
		}
		return document.Worst(verdicts...) == document.Inconclusive
	})
}

// lacksOnlyBlocks reports whether some gate is undecided for want of data, and not for a finding.
func (j *judgement) lacksOnlyBlocks() bool {
	return slices.ContainsFunc(j.trials, func(t *trial) bool { return t.wantsBlocks && !t.spec.WarnOnly })
}

// extension says how to go on with an inconclusive experiment, or is nil where more blocks are no help.
func (j *judgement) extension(snapshot *pb.Snapshot, d *document.Document) *document.Extend {
	// An experiment that was read from another tool's file was never judged by a controller.
	if !d.Finished() || d.Verdict != document.Inconclusive || snapshot.Experiment.RepeatsJudged == 0 {
		return nil
	}
	if snapshot.Experiment.Study != "" {
		return nil
	}
	room := experiment.MostRepeats(j.schedule) - j.repeats()
	if room <= 0 {
		return nil
	}
	// An extension runs at least the blocks that an early stop left.
	more := max(1, int(j.schedule.MaxRepeats)-j.repeats())
	// It stops once it is decided, so blocks that allow for bad luck cost nothing without it.
	for more < room && !j.decidedAfter(more, missChance) {
		more++
	}
	extend := &document.Extend{Likely: j.decidedAfter(more, noMargin)}
	if !extend.Likely && !j.lacksOnlyBlocks() {
		return nil
	}
	extend.Blocks = more * experiment.BlocksPerRepeat(j.schedule)
	extend.Minutes = document.Number(float64(extend.Blocks) * minutesPerBlock(snapshot))
	extend.Command = fmt.Sprintf("orchestrator extend %s --blocks %d", d.ID, extend.Blocks)
	return extend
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
