package analysis

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"

	. "github.com/orchestrator/orchestrator/internal/testkit"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// runOn adds blocks to a collector until the controller would stop, and returns the last analysis.
func (m model) runOn(t testing.TB, c *tally.Collector) (j *judge.Judgement) {
	c.Schedule = m.schedule
	for _, block := range m.schedule.Blocks[c.Blocks:] {
		Must(t, c.AddAttempt(m.attempt(block), m.records))
		if block.Repeat < m.schedule.MinRepeats {
			continue
		}
		j = judge.All(c, estimate.AlphaNow(c))
		if j.ReasonToStop() != "" {
			break
		}
	}
	return j
}

func (m model) run(t testing.TB) *judge.Judgement {
	return m.runOn(t, tally.New(m.schedule, tally.ForGates))
}

// result is the document of the blocks that the controller would run, each of which takes two minutes.
func (m model) result(t testing.TB) *document.Document {
	snapshot := m.snapshot()
	snapshot.Experiment.Id = "abc"
	snapshot.Experiment.RepeatsJudged = uint32(m.run(t).Repeats())
	for _, attempt := range snapshot.Attempts {
		attempt.ClosedUnixUs = 120e6
	}
	return m.analyzeSnapshot(t, snapshot)
}

// alternating makes the candidate slower by effect, and by spread more and less in turn.
func alternating(effect, spread float64) filler {
	return func(at place, row *pb.Row) {
		if at.arm > 0 {
			scale(row, (1+effect)*math.Exp(spread*float64(1-2*(at.position/2%2))))
		}
	}
}

func TestReasonsToStop(t *testing.T) {
	giveUp := func(most int) string { return gate + fmt.Sprintf("\nblocks: {min: 2, max: %d, give_up: true}", most) }
	precise := func(most int) string { return fmt.Sprintf("blocks: {min: 2, max: %d, precision: 2%%}", most) }
	for name, c := range map[string]struct {
		plan           string
		arms           int
		effect, spread float64
		want           string
		notes          finding.Code
	}{
		"decided first":        {giveUp(8), 2, 0, 0.001, "pass 2 decided", ""},
		"within reach":         {giveUp(8), 2, 0, 0.03, "pass 6 decided", ""},
		"out of reach":         {giveUp(8), 2, 0.03, 0.1, "inconclusive 3 gave_up", finding.GaveUp},
		"without give_up":      {gate + "\nblocks: {min: 2, max: 8}", 2, 0.03, 0.1, "inconclusive 8 ", ""},
		"after a quarter":      {giveUp(40), 2, 0.03, 0.1, "inconclusive 11 gave_up", ""},
		"precise at three":     {precise(8), 2, 0.1, 0.001, "none 3 precision", ""},
		"precise later":        {precise(16), 2, 0, 0.025, "none 6 precision", ""},
		"never precise":        {precise(4), 2, 0, 0.1, "none 4 ", finding.Imprecise},
		"precise, with a gate": {gate + "\n" + precise(8), 2, 0.03, 0.005, "inconclusive 3 precision", ""},
		"a lone arm":           {precise(8), 1, 0, 0, "none 6 precision", ""},
	} {
		m := model{schedule: schedule(t, 1, c.arms, c.plan, "requests: 2"), fill: alternating(c.effect, c.spread)}
		d := m.result(t)
		Equal(t, name, fmt.Sprintf("%s %d %s", d.Verdict, d.Blocks.Analyzed, d.Blocks.Stopped), c.want)
		if c.notes != "" {
			Equal(t, name+": the finding", effectsByCode(d)[c.notes], finding.Note)
		}
	}
}

func TestOneCandidateWithinReachKeepsTheExperimentGoing(t *testing.T) {
	m := model{schedule: schedule(t, 1, 3, gate+"\nblocks: {min: 2, max: 8, give_up: true}", "requests: 2")}
	m.fill = func(at place, row *pb.Row) {
		sign := float64(1 - 2*(at.position/3))
		scale(row, []float64{1, 1.03 * math.Exp(0.1*sign), math.Exp(0.03 * sign)}[at.arm])
	}
	d := m.result(t)
	Equal(t, "C", d.Candidates["C"].Verdict, document.Pass)
	Equal(t, "the stop", d.Blocks.Stopped, document.GaveUp)
}

func TestTheAdvisedExtensionIsTheLeastThatDecidesWithAMargin(t *testing.T) {
	m := model{schedule: schedule(t, 1, 2, gate+"\nblocks: 2", "requests: 2"), fill: alternating(0, 0.03)}
	first := m.result(t)
	advised := *first.Extend
	least := int(first.Gates[0].MoreBlocks)
	AtLeast(t, "blocks advised", advised.Blocks, least+1)
	AtMost(t, "blocks advised", advised.Blocks, 2*least)
	planned := m.schedule
	m.schedule = experiment.Extended(planned, 32)
	d := m.result(t)
	Equal(t, "the verdict", d.Verdict, document.Pass)
	// The advice takes the spread of the first pairs, which their own mean leaves a little larger.
	AtMost(t, "blocks added", d.Blocks.Analyzed-2, least)
	AtLeast(t, "blocks added", d.Blocks.Analyzed-2, least*2/3)
	Equal(t, "the level", d.Gates[0].HighLevel, 1-0.0025*2/float64(d.Blocks.Analyzed))
	Equal(t, "the advice", advised, document.Extend{
		Blocks: advised.Blocks, Likely: true, Minutes: document.Number(2 * advised.Blocks),
		Command: fmt.Sprint("orchestrator extend abc --blocks ", advised.Blocks),
	})
	Equal(t, "advice for a decided experiment", d.Extend, nil)
}

func TestAdviceAtTheLimitOfExtension(t *testing.T) {
	m := model{schedule: schedule(t, 1, 2, gate+"\nblocks: 2", "requests: 2"), fill: alternating(0.03, 0.03)}
	advised := m.result(t).Extend
	Equal(t, "on the threshold", fmt.Sprint(advised.Blocks, advised.Likely), "30 false")
	m.schedule = experiment.Extended(m.schedule, 32)
	Equal(t, "with no room left", m.result(t).Extend, nil)
}

func TestNoExtensionIsAdvisedForWhatBlocksCannotMend(t *testing.T) {
	plan := "gates: [{metric: tpot, max_regression: 3%}]\nblocks: 2"
	d := model{schedule: schedule(t, 1, 2, plan, "requests: 2"), fill: alternating(0, 0.03)}.result(t)
	Equal(t, "the verdict without a tpot", d.Verdict, document.Inconclusive)
	Equal(t, "the advice", d.Extend, nil)
}

// launchNoise has one request a launch, so that a launch's log figure has exactly that deviation.
func launchNoise(run int, effect, noise float64) filler {
	random := rand.New(rand.NewPCG(uint64(run), 2))
	return func(at place, row *pb.Row) {
		scale(row, math.Pow(1+effect, float64(min(1, at.arm)))*math.Exp(noise*random.NormFloat64()))
	}
}

func TestCalibrationOfExtending(t *testing.T) {
	Slow(t)
	for _, blocks := range []string{"2", "4", sequential} {
		t.Run(blocks, func(t *testing.T) {
			t.Parallel()
			planned := schedule(t, 1, 2, gate+"\nblocks: "+blocks, "requests: 1")
			extended := experiment.Extended(planned, uint32(experiment.MostRepeats(planned)))
			count := *experiments / 2
			shares := map[document.Verdict]float64{}
			for run := range count {
				m := model{schedule: planned, fill: launchNoise(run, 0.03, 0.03)}
				j := m.run(t)
				if j.Verdict() == document.Inconclusive {
					m.schedule = extended
					j = m.runOn(t, j.Collector)
				}
				shares[j.Verdict()] += 1 / float64(count)
			}
			t.Logf("pass %.1f%%, regress %.1f%%", 100*shares[document.Pass], 100*shares[document.Regress])
			AtMost(t, "pass", shares[document.Pass], allowedShare(0.05, *experiments))
			AtMost(t, "regress", shares[document.Regress], allowedShare(0.05, *experiments))
		})
	}
}

func TestCalibrationOfGivingUp(t *testing.T) {
	Slow(t)
	for _, most := range []int{8, 32} {
		for _, noise := range []float64{0.01, 0.03, 0.08} {
			t.Run(fmt.Sprint(most, "/", noise), func(t *testing.T) {
				t.Parallel()
				simulate := func(giveUp bool) (launches, decided float64) {
					blocks := fmt.Sprintf("\nblocks: {min: 2, max: %d, give_up: %t}", most, giveUp)
					m := model{schedule: schedule(t, 1, 2, gate+blocks, "requests: 1")}
					for run := range *experiments {
						m.fill = launchNoise(run, 0, noise)
						j := m.run(t)
						launches += 4 * float64(j.Blocks) / float64(*experiments)
						if j.Decided() {
							decided += 1 / float64(*experiments)
						}
					}
					return launches, decided
				}
				launches, decided := simulate(false)
				fewerLaunches, fewerDecided := simulate(true)
				t.Logf("launches %.1f, then %.1f; decided %.1f%%, then %.1f%%",
					launches, fewerLaunches, 100*decided, 100*fewerDecided)
				AtMost(t, "decisions lost", decided-fewerDecided, allowedShare(0.06, *experiments))
				if noise == 0.08 {
					AtMost(t, "the share of the launches", fewerLaunches/launches, 0.7)
				}
			})
		}
	}
}

func TestCalibrationOfPrecision(t *testing.T) {
	Slow(t)
	for _, arms := range []int{2, 1} {
		for _, noise := range []float64{0.01, 0.02, 0.03, 0.08} {
			t.Run(fmt.Sprint(arms, "/", noise), func(t *testing.T) {
				t.Parallel()
				m := model{schedule: schedule(t, 1, arms, "blocks: {min: 2, max: 32, precision: 2%}", "requests: 1")}
				// A lone arm takes a second, and a candidate is 10% slower.
				truth := document.Number(cmp.Or(10*(arms-1), 1))
				var missed, blocks float64
				for run := range *experiments {
					m.fill = launchNoise(run, 0.1, noise)
					j := m.run(t)
					blocks += float64(j.Blocks) / float64(*experiments)
					if interval := j.Precision().Intervals[0]; interval.Low > truth || interval.High < truth {
						missed += 1 / float64(*experiments)
					}
				}
				t.Logf("covered %.1f%%, in %.1f blocks", 100*(1-missed), blocks)
				AtMost(t, "the interval misses", missed, allowedShare(0.05, *experiments))
			})
		}
	}
}
