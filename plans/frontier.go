package plans

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The range of a frontier's speeds, in tokens/s.
const minSpeed, maxSpeed = 0.1, 100_000

func (spec *laneSpec) hasFrontier() bool { return len(spec.Frontier) > 0 }

// checkFrontier finds bad speeds, and the keys that contradict a frontier. Those of any search are in checkSearch.
func (l *loader) checkFrontier(spec *laneSpec) {
	if !spec.hasFrontier() {
		l.forbid("the list is empty; give speeds in tokens/s for each user, such as [20, 50, 100]", &spec.Frontier)
		return
	}
	l.forbid("a frontier finds its own concurrency", &spec.Concurrency, &spec.Rate)
	l.forbid("a frontier holds each lane to its speed, and takes no slo; "+
		"for the highest load within an slo, use concurrency: search in another lane", &spec.SLO)
	if spec.Divergence {
		l.Fault(&spec.Divergence, "a divergence lane is untimed, so it has no frontier")
	}
	if spec.Endpoint == "embeddings" {
		l.Fault(&spec.Endpoint, "a frontier's speeds count generated tokens, and endpoint: embeddings gives none")
	}
	if len(spec.Frontier) > search.MaxSpeeds {
		l.Fault(&spec.Frontier, "a frontier has at most %d speeds, and this one has %d",
			search.MaxSpeeds, len(spec.Frontier))
		spec.Frontier = spec.Frontier[:1]
		return
	}
	for i, speed := range spec.Frontier {
		switch {
		case !(speed >= minSpeed && speed <= maxSpeed):
			l.Fault(&spec.Frontier[i], "a speed must be from %g to %d tokens/s for each user", minSpeed, maxSpeed)
		case slices.Index(spec.Frontier, speed) < i:
			l.Fault(&spec.Frontier[i], "the speed %g is listed twice", speed)
		}
	}
}

// setFrontierMetric compares throughput, for each GPU where the plan counts them.
func (l *loader) setFrontierMetric(lane *pb.Lane, spec *laneSpec) {
	if l.Given(&spec.PrimaryMetric) {
		if m := metric.Find(spec.PrimaryMetric); m != nil && m.Scope != metric.PerWindow {
			l.Fault(&spec.PrimaryMetric, "a frontier compares throughput, so %s cannot be primary; "+
				"use output_tps, total_tps, either with _per_gpu, request_rate or cost_per_mtok", m.Name)
		}
		return
	}
	lane.PrimaryMetric = metric.OutputTPS.Name
	arms := l.schedule.Arms
	if !slices.ContainsFunc(arms, metric.OutputTPSPerGPU.GivenBy) {
		return
	}
	lane.PrimaryMetric = metric.OutputTPSPerGPU.Name
	if at := slices.IndexFunc(arms, func(arm *pb.Arm) bool { return arm.Gpus == 0 }); at >= 0 {
		l.Fault(&spec.Frontier, "a frontier compares throughput for each GPU, and arm %s has no gpus; "+
			"give every arm its gpus, or compare whole servers with primary_metric: output_tps", arms[at].Name)
	}
}

// atEachSpeed makes a lane for each speed of a frontier, slowest first. They are one family.
func atEachSpeed(spec *laneSpec, lanes []*pb.Lane) []*pb.Lane {
	if !spec.hasFrontier() {
		return lanes
	}
	var family []*pb.Lane
	for _, speed := range slices.Compact(slices.Sorted(slices.Values(spec.Frontier))) {
		lane := proto.CloneOf(lanes[0])
		lane.Name += "/at" + strconv.FormatFloat(speed, 'f', -1, 64)
		lane.Frontier = &pb.Frontier{Speed: speed}
		family = append(family, lane)
	}
	return family
}
