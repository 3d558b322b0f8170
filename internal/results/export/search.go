package export

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type laneLaunch struct{ lane, launch string }

// figureSource is a lane with the probe that stands for its search.
type figureSource struct{ lane, probe string }

// probesWithFigures goes by the lane that the rows name, which on a frontier sends the probes of all its speeds.
func probesWithFigures(d *document.Document, schedule *pb.Schedule) map[laneLaunch][]figureSource {
	probes := map[laneLaunch][]figureSource{}
	for _, lane := range schedule.Lanes {
		sender := search.Sharing(schedule.Lanes, lane)[0]
		for _, i := range d.Lanes[lane.Name].Incarnations {
			if key := (laneLaunch{lane: sender.Name, launch: i.Incarnation}); i.Search != nil {
				probes[key] = append(probes[key], figureSource{lane: lane.Name, probe: i.Search.FiguresFrom})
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
