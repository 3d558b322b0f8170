package gpu

import (
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func samplesOf(gauge Gauge, value func(seconds float64) float64, times ...float64) (samples []sample) {
	for _, seconds := range times {
		reading := Reading{Gauges: map[Gauge]float64{gauge: value(seconds)}}
		samples = append(samples, sample{reading, time.Duration(seconds * float64(time.Second))})
	}
	return samples
}

func TestSamplesAreWeighedByTime(t *testing.T) {
	halvesAtFive := func(seconds float64) float64 {
		if seconds < 5 {
			return 2000
		}
		return 1000
	}
	for name, c := range map[string]struct {
		times []float64
		want  float64
	}{
		"evenly spaced":         {[]float64{1, 3, 7, 9}, 1500},
		"crowded at the start":  {[]float64{0.1, 0.2, 0.3, 0.4, 0.5, 4, 6}, 1500},
		"in a burst at the end": {[]float64{1, 9, 9, 9, 9}, 1500},
		"one, after the end":    {[]float64{11}, 1000},
	} {
		usage := summarize("", samplesOf(SMClock, halvesAtFive, c.times...), 10*time.Second)
		Near(t, name, *usage.MeanSmClockMhz, c.want, 1e-6)
	}
}

func TestPowerAllowsForItsLag(t *testing.T) {
	// The card idles at 100 W, draws 700 W from the start of the phase, and gives the mean of the last second.
	lagging := func(seconds float64) float64 { return 100 + 600*min(1, seconds) }
	samples := samplesOf(Power, lagging, 0, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3)
	Near(t, "the mean power", *summarize("", samples, 3*time.Second).MeanPowerW, 700, 1e-6)
}
