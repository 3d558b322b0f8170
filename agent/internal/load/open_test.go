package load

import (
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestArrivalsHaveTheirRateAndBurstiness(t *testing.T) {
	for _, cv := range []float64{0, 0.5, 1, 2} {
		times := Arrivals(7, 100, cv, 0, 1000*time.Second)
		gaps := make([]float64, len(times)-1)
		for i := range gaps {
			gaps[i] = (times[i+1] - times[i]).Seconds()
		}
		mean, deviation := stat.MeanStdDev(gaps, nil)
		Near(t, "mean gap", mean, 0.01, 0.0003)
		Near(t, "variation", deviation/mean, cv, 0.05)
	}
}
