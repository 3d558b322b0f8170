package stats

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestPercentilesAreNearestRank(t *testing.T) {
	d := Describe([]float64{6, 1, 5, 2, 4, 3})
	Equal(t, "median", d.Median, 3.5)
	Equal(t, "p90", d.P90, 6)
	Equal(t, "mean", d.Mean, 3.5)
	Equal(t, "95% of 20", NearestRank(95, 20), 19)
	Equal(t, "the mean of nothing is NaN", math.IsNaN(Describe(nil).Mean), true)
}

func TestCountedDurationsAreDescribedAsAListIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	// Few are listed, more get pages when they are merged, and many have them from early on.
	for _, count := range []int{1000, 4 * maxListed, 8 * maxListed} {
		var first, second Durations
		var seconds []float64
		for i := range count {
			microseconds := 100 * random.Uint64N(3<<20/100)
			seconds = append(seconds, float64(microseconds)/1e6)
			if i%2 == 0 {
				first.Add(microseconds, 1)
			} else {
				second.Add(microseconds, 1)
			}
		}
		first.Merge(&second)
		Equal(t, "description", fmt.Sprintf("%.9v", first.Describe()), fmt.Sprintf("%.9v", Describe(seconds)))
	}
}

func TestKnownValues(t *testing.T) {
	oneToFour := Estimate{Values: []float64{1, 2, 3, 4}, Scale: 1}
	doubling := PercentChange([]float64{math.Ln2, math.Ln2})
	for name, c := range map[string]struct{ got, want float64 }{
		"t at 3 degrees of freedom": {CriticalT(0.025, 3), 3.1824},
		"alpha of one analysis":     {Alpha(1), 0.025},
		"alpha of four analyses":    {Alpha(4), 0.01},
		"a t bound":                 {oneToFour.Bounds(BothSides(0.025)).High, 4.5543},
		"a bound with more values":  {oneToFour.Forecast(BothSides(0.025), 16, 5.0/3, 1).High, 3.1879},
		"a doubling in percent":     {doubling.Centre(), 100},
		"Agresti–Coull, 10 of 10":   {AgrestiCoull(Share{10, 10}, 1.96).Low, 0.6791},
		"Newcombe, all pass":        {Newcombe(Share{96, 96}, Share{96, 96}, 2).Low, -0.04},
		"Newcombe, low":             {Newcombe(Share{48, 80}, Share{56, 70}, 1.96).Low, 0.0524},
		"Newcombe, high":            {Newcombe(Share{48, 80}, Share{56, 70}, 1.96).High, 0.3339},
		"Newcombe, no cases":        {Newcombe(Share{}, Share{56, 70}, 1.96).Low, -1},
		"six heads of six":          {BinomialP(Share{6, 6}, 0.5), 1.0 / 64},
		"no event at all":           {BinomialP(Share{0, 6}, 0.5), 1},
		"four cups of tea":          {FisherP(Share{0, 4}, Share{4, 4}), 1.0 / 70},
		"three cups of tea":         {FisherP(Share{1, 4}, Share{3, 4}), 17.0 / 70},
		"no excess":                 {FisherP(Share{0, 40}, Share{0, 40}), 1},
	} {
		Near(t, name, c.got, c.want, 1e-4)
	}
}

// The chance is summed over every count of wrong answers. Counts are whole, so it steps around its 2.5%.
func TestALossFromAllRightIsRarelyUnderstated(t *testing.T) {
	for _, loss := range []float64{0.01, 0.02, 0.05} {
		for cases := 20.0; cases <= 1000; cases += 4 {
			wrong := distuv.Binomial{N: cases, P: loss}
			passes := 0.0
			for count := 0.0; Newcombe(Share{cases, cases}, Share{cases - count, cases}, 1.96).Low > -loss; count++ {
				passes += wrong.Prob(count)
			}
			AtMost(t, fmt.Sprintf("the chance of a pass with %g cases and a loss of %g", cases, loss), passes, 0.026)
		}
	}
}

func TestAFloorWidensAnIntervalOfNoWidth(t *testing.T) {
	allPassed := Estimate{Values: []float64{1, 1}, Scale: 1}
	allPassed.Floor = func(z float64) Range { return AgrestiCoull(Share{10, 10}, z) }
	Near(t, "low", allPassed.Bounds(BothSides(0.025)).Low, 0.6791, 1e-4)
}

func TestDifferences(t *testing.T) {
	var total, more Differences
	for range 9 {
		total.Add(2)
	}
	more.Add(0)
	total.Merge(more)
	Equal(t, "signs", fmt.Sprint(total.Count, total.Positive), "10 9")
	Near(t, "z", total.Z(), 3, 1e-12)
	Near(t, "mean", total.Mean(), 1.8, 1e-12)
}

func TestWhatStandsOut(t *testing.T) {
	oddness := Oddness{Alpha: 0.005, Least: 0.03}
	around := func(centre float64) []float64 { return []float64{centre - 0.001, centre, centre + 0.001} }
	for name, c := range map[string]struct {
		groups [][]float64
		odd    string
	}{
		"one of three":       {[][]float64{around(0), around(0.2), around(0)}, "[false true false]"},
		"both of two":        {[][]float64{around(0), around(0.2)}, "[true true]"},
		"too small to flag":  {[][]float64{around(0), around(0.02)}, "[false false]"},
		"no noise to go by":  {[][]float64{{0}, {1}}, "[false false]"},
		"within their noise": {[][]float64{{-1, 1}, {0, 2}}, "[false false]"},
	} {
		Equal(t, name, fmt.Sprint(oddness.Groups(c.groups)), c.odd)
	}
	startingAt := func(first float64) []float64 { return append([]float64{first}, around(0)...) }
	index, distance := oddness.First([][]float64{startingAt(0), startingAt(0.4)})
	Equal(t, "the series with an odd first", index, 1)
	Near(t, "its distance", distance, 0.4, 1e-12)
}

func TestAddingEachDurationIsAddingThemOneByOne(t *testing.T) {
	var together, oneByOne Durations
	// They pass from the list to pages, and some are too long for either.
	for round := range uint64(3 * maxListed / 4) {
		some := []uint64{round, 7 * round, 100 * round, 20_000}
		together.AddEach(some)
		for _, each := range some {
			oneByOne.Add(each, 1)
		}
	}
	Equal(t, "description", together.Describe(), oneByOne.Describe())
}
