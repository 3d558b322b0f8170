package export

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type laneLaunch struct{ lane, launch string }

// probesWithFigures names the probe that stands for each search.
func probesWithFigures(d *document.Document) map[laneLaunch]string {
	probes := map[laneLaunch]string{}
	for name, lane := range d.Lanes {
		for _, i := range lane.Incarnations {
			if i.Search != nil {
				probes[laneLaunch{lane: name, launch: i.Incarnation}] = i.Search.FiguresFrom
			}
		}
	}
	return probes
}

// addSearchedLoad gives the mean load of the probes that are pooled.
func (r *VLLMResult) addSearchedLoad(lane *document.Lane, spec *pb.Lane) {
	var rates, streams []float64
	for _, i := range lane.Incarnations {
		if i.Arm != r.Arm || i.Search == nil {
			continue
		}
		for _, probe := range i.Search.Probes {
			switch {
			case probe.Phase != i.Search.FiguresFrom:
			case probe.Rate > 0:
				rates = append(rates, probe.Rate)
			default:
				streams = append(streams, float64(probe.Concurrency))
			}
		}
	}
	switch {
	case len(rates) > 0:
		r.RequestRate = arrivalRate(stats.Mean(rates))
		r.Burstiness = document.Number(1 / (spec.ArrivalCv * spec.ArrivalCv))
		r.MaxConcurrency = nil
	case len(streams) > 0:
		r.MaxConcurrency = new(uint32(math.Round(stats.Mean(streams))))
	}
}
