package adversarial

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	"github.com/orchestrator/orchestrator/internal/stats"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// frontierOf sets some batchers against each other, in two blocks. gpus gives each arm's.
func frontierOf(t *testing.T, seed uint64, lane string, gpus []int, arms ...batcher) searches {
	t.Helper()
	var written []string
	for i := range arms {
		written = append(written, fmt.Sprintf("{name: %c, gpus: %d}", 'a'+i, gpus[i]))
	}
	plan := fmt.Sprintf(`version: 1
server: {command: serve}
arms: [%s]
blocks: 2
lanes: [{name: l, workload: {use: synthetic}, %s}]
gates: [{max_regression: 5%%}]`, strings.Join(written, ", "), lane)
	schedule, err := plans.Expand(&pb.Plan{Text: []byte(plan)}, plans.Options{Seed: seed})
	Must(t, err)
	return searches{schedule: schedule, arms: arms, launchNoise: 0.002}
}

func serverOf(slots int, slowness float64) batcher {
	return batcher{slots: slots, slowness: slowness, lengths: drawLengths(1)}
}

const quickFrontier = "requests: 64, frontier: "

// places writes a ranking as in "B1 A2 C0".
func places(lane *document.Lane) string {
	var all []string
	for _, s := range lane.Frontier.Ranking {
		all = append(all, fmt.Sprint(s.Arm, s.Place))
	}
	return strings.Join(all, " ")
}

func TestTheBestAtEqualSpeedMayBeTheSlowestAtEqualLoad(t *testing.T) {
	// b is slower than a at every concurrency, on half the GPUs.
	s := frontierOf(t, 1, quickFrontier+"50", []int{2, 1, 2}, serverOf(16, 0.9), serverOf(12, 1), serverOf(16, 0.9))
	d := s.analyze(t)
	lane := d.Lanes["l/at50"]
	Equal(t, "the first", places(lane)[:2], "B1")
	Equal(t, "the places of equal arms", lane.Frontier.Ranking[1].Place+lane.Frontier.Ranking[2].Place, 4)
	Equal(t, "verdict", d.Verdict, document.Pass)
	Equal(t, "recommended", strings.Join(d.Recommended, ""), "B")
	var printed strings.Builder
	Must(t, report.FormatNamed("markdown").Write(&printed, report.OfExperiment(d)))
	Says(t, printed.String(), "at 50 tokens/s per user, b is best", "tied with c", "tied with a")

	// tune goes by these scores.
	screenings, err := judge.Screen(s.snapshot(), s.snapshot(), s.records)
	Must(t, err)
	AtLeast(t, "by how much b outscores a", screenings[1].Score-screenings[0].Score, 0.2)
	AtLeast(t, "by how much b outscores c", screenings[1].Score-screenings[2].Score, 0.2)
}

func TestEachSpeedHasItsOwnRanking(t *testing.T) {
	d := frontierOf(t, 1, quickFrontier+"[40, 80, 100, 200]", []int{1, 1},
		serverOf(16, 1), serverOf(8, 0.7)).analyze(t)
	for lane, want := range map[string]string{
		"l/at40": "A1 B2", "l/at80": "B1 A2", "l/at100": "B1 A0", "l/at200": "A0 B0",
	} {
		Equal(t, "places in "+lane, places(d.Lanes[lane]), want)
	}
	Equal(t, "out of reach", d.Lanes["l/at100"].Frontier.Ranking[1].OutOfReach, true)
	Equal(t, "verdict", d.Verdict, document.Regress)
	Says(t, slices.Concat(d.Reasons, d.Warnings),
		"a never reached 100 tokens/s per user: even one stream got 94")
}

func TestAServerThatDoesLessHasNoPlaceOnAFrontier(t *testing.T) {
	for name, habit := range map[string]func(*job, int){
		"rejects the longest cases":          func(j *job, _ int) { j.rejected = j.asked > 44 },
		"cuts every answer":                  func(j *job, _ int) { j.made, j.counted = j.made/2, j.made/2 },
		"counts tokens that it did not make": func(j *job, _ int) { j.made = j.made * 2 / 3 },
		"reads half":                         func(j *job, _ int) { j.prompt /= 2 },
	} {
		cheat := serverOf(8, 0.9)
		cheat.habit = habit
		d := frontierOf(t, 1, quickFrontier+"60", []int{1, 1}, serverOf(8, 1), cheat).analyze(t)
		Equal(t, "places beside a server that "+name, places(d.Lanes["l/at60"]), "A1 B0")
		Equal(t, "verdict on a server that "+name, d.Verdict == document.Pass, false)
	}
}

func TestABusyAgentIsNoFrontier(t *testing.T) {
	s := frontierOf(t, 1, quickFrontier+"[1, 60]", []int{1, 1}, serverOf(8, 1), serverOf(8, 1))
	s.tamper = withBusyAgent
	d := s.analyze(t)
	Equal(t, "verdict", d.Verdict, document.Inconclusive)
	for _, lane := range d.Lanes {
		Equal(t, "places", places(lane), "A0 B0")
	}
	Says(t, d.Reasons, "the throughput of a may be higher than was found: the load generator was too busy")
}

// longRunFrontier runs every concurrency for long, with nothing of the search, and joins neighbours by a line.
func (b batcher) longRunFrontier(speeds []float64) []float64 {
	const requests = 10_240
	highest := make([]float64, len(speeds))
	var lastSpeed, lastRate float64
	for streams := 1; streams <= 2*b.slots; streams++ {
		var ofUsers []float64
		var tokens, seconds float64
		b.serve(requests, streams, nil, func(row *pb.Row) bool {
			ofUsers = append(ofUsers, metric.UserTPS.Of(metric.Request{Row: row}))
			tokens += float64(row.GetCompletionTokens())
			seconds = float64(row.StartUs+row.EndUs) / 1e6
			return false
		})
		slices.Sort(ofUsers)
		speed, rate := ofUsers[requests/10], tokens/seconds
		for i, wanted := range speeds {
			if speed >= wanted {
				highest[i] = max(highest[i], rate)
			} else if lastSpeed >= wanted {
				highest[i] = max(highest[i], lastRate+(rate-lastRate)*(lastSpeed-wanted)/(lastSpeed-speed))
			}
		}
		lastSpeed, lastRate = speed, rate
	}
	return highest
}

func TestFrontierCalibration(t *testing.T) {
	Slow(t)
	speeds := []float64{20, 45, 55, 65, 80}
	const lane = "frontier: [20, 45, 55, 65, 80]"
	// A batch that is 5% quicker is worth more than 5% where the speed binds.
	base, quicker := serverOf(24, 1), serverOf(24, 0.95)
	truth, quickerTruth := base.longRunFrontier(speeds), quicker.longRunFrontier(speeds)
	// Each has twelve launches.
	experiments := *searchCount / 4
	var probes []float64
	errors := make([][]float64, len(speeds))
	var ownMisses, leadMisses, apart [5]float64
	for seed := range uint64(experiments) {
		s := frontierOf(t, seed+1, lane, []int{1, 1, 1}, base, base, quicker)
		s.launchNoise = 0.01
		d := s.analyze(t)
		probes = append(probes, float64(len(d.Lanes["l/at20"].Incarnations[0].Search.Probes)))
		for i, name := range d.LaneOrder {
			f := d.Lanes[name].Frontier
			own := f.Ranking[slices.IndexFunc(f.Ranking, func(s document.Standing) bool { return s.Arm == "A" })]
			errors[i] = append(errors[i], 100*(float64(own.Estimate)/truth[i]-1))
			ownMisses[i] += oneUnless(covers(own.Interval, truth[i]))
			ofArm := map[string]float64{"A": truth[i], "B": truth[i], "C": quickerTruth[i]}
			isWrong := func(l document.Lead) bool { return !covers(l.Interval, 100*(ofArm[l.Arm]/ofArm[l.Over]-1)) }
			leadMisses[i] += oneUnless(len(f.Leads) == 3 && !slices.ContainsFunc(f.Leads, isWrong))
			partsEquals := func(l document.Lead) bool { return l.Clear && l.Arm != "C" && l.Over != "C" }
			apart[i] += oneUnless(!slices.ContainsFunc(f.Leads, partsEquals))
		}
	}
	t.Logf("%.1f probes for a launch", stats.Mean(probes))
	for i, speed := range speeds {
		percent := func(counts [5]float64) float64 { return 100 * counts[i] / float64(experiments) }
		t.Logf("%g tokens/s: truth %.0f, gain %+.1f%%, error %+.1f%% (deviation %.1f%%); intervals miss the figure in "+
			"%.1f%% and some lead in %.1f%%; equal arms are parted in %.1f%%",
			speed, truth[i], 100*(quickerTruth[i]/truth[i]-1), stats.Mean(errors[i]),
			math.Sqrt(stats.Variance(errors[i])), percent(ownMisses), percent(leadMisses), percent(apart))
		Near(t, "mean error, in percent", stats.Mean(errors[i]), 0, 3)
		for _, misses := range [][5]float64{ownMisses, leadMisses, apart} {
			share := stats.Share{Count: misses[i], Of: float64(experiments)}
			AtLeast(t, "the chance of so many misses at 5%", stats.BinomialP(share, 0.05), 0.001)
		}
	}
}

func covers(i document.Interval, truth float64) bool {
	return float64(i.Low) <= truth && truth <= float64(i.High)
}

func oneUnless(holds bool) float64 {
	if holds {
		return 0
	}
	return 1
}
