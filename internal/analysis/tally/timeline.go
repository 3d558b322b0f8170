package tally

import (
	"github.com/orchestrator/orchestrator/internal/analysis/timeline"
	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// timelineOf returns the run's timeline, if a phase goes on it: a measured one, in an analysis that makes a document.
func (r *Run) timelineOf(phase *Phase) *timeline.Timeline {
	if phase == nil || !IsMeasured(phase.Phase) || r.Lane.Collector.purpose != ForDocument {
		return nil
	}
	if r.timeline == nil {
		r.timeline = timeline.New()
	}
	return r.timeline
}

// addSamples gives them to a replay too, whose requests took turns with those of its twin.
func (r *Run) addSamples(samples *pb.Samples) {
	for _, each := range []*Run{r, r.Launch.runs[r.Lane.ReplayLane]} {
		phase := each.phase(samples.Phase)
		if each != nil && each.Search != nil {
			if probe := each.Search.current(samples.Phase); probe != nil {
				each, phase = probe.run, probe.phase
			}
		}
		if t := each.timelineOf(phase); t != nil {
			t.AddSamples(r.Launch.Name, samples)
		}
	}
}

// poolTimeline hands the run's timeline to its arm, so that only one is kept for each.
func (r *Run) poolTimeline() {
	if r.timeline == nil {
		return
	}
	pooled := &r.Lane.timelines[r.Launch.Arm]
	if *pooled == nil {
		*pooled = timeline.New()
	}
	(*pooled).Merge(r.timeline)
	r.timeline = nil
}

// TimelineOf is nil for an arm whose launches were measured for under a second in the lane.
func (l *Lane) TimelineOf(arm uint32) *document.Timeline { return l.timelines[arm].Describe() }
