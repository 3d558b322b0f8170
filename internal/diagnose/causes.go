package diagnose

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// leastShare is how much of a total's change a part must hold to be called its cause.
const leastShare = 0.25

// stagesIn gives the engine's stages that each part holds.
var stagesIn = map[document.Part][]string{
	document.PartQueue:            {metric.RoleQueue},
	document.PartQueueOrOutside:   {metric.RoleQueue},
	document.PartPrefill:          {metric.RolePrefill},
	document.PartDecode:           {metric.RoleDecode},
	document.PartBeforeFirstToken: {metric.RoleQueue, metric.RolePrefill},
	document.PartAfterFirstToken:  {metric.RoleDecode},
}

// causes keeps the totals of which more can be said than that they changed.
func (c comparison) causes(
	changed []document.PartChange, split timeSplit, moved []document.CounterChange,
) (causes []document.Cause) {
	for _, total := range changed {
		parts := split.parts[total.Part]
		explaining := slices.DeleteFunc(slices.Clone(parts), func(part document.PartChange) bool {
			return !part.Explains(total) || part.Change/total.Change < leastShare
		})
		stages := stagesOf(explaining)
		if len(parts) == 0 {
			stages = stagesIn[total.Part]
		}
		cause := document.Cause{
			Lane: c.Lane.Name, Candidate: c.candidate, FirstProbe: c.Lane.Search != nil,
			Total: total, Parts: append([]document.PartChange{}, parts...),
		}
		if total.Part == document.PartBeforeFirstToken && slices.Contains(stages, metric.RoleQueue) {
			cause.Upstream = split.decodeWith(total)
			stages = slices.Concat(stages, stagesOf(cause.Upstream))
		}
		cause.Counters = countersBehind(total, stages, moved)
		if len(explaining)+len(cause.Counters) > 0 {
			causes = append(causes, cause)
		}
	}
	return causes
}

func stagesOf(parts []document.PartChange) (stages []string) {
	for _, part := range parts {
		stages = append(stages, stagesIn[part.Part]...)
	}
	return stages
}

// decodeWith finds a decode that moved with the time before the first token. Requests that decode for longer hold their
// places for longer, so a queue may be its effect.
func (s timeSplit) decodeWith(total document.PartChange) []document.PartChange {
	return slices.DeleteFunc(slices.Clone(s.parts[document.PartEndToEnd]), func(part document.PartChange) bool {
		isLarge := math.Abs(float64(part.Change)) >= leastSize*float64(part.Baseline)
		return part.Part != document.PartDecode || !part.Explains(total) || !isLarge
	})
}

// countersBehind keeps the indicators that moved the way that would give the change, in a stage that has it.
func countersBehind(
	total document.PartChange, stages []string, moved []document.CounterChange,
) []document.CounterChange {
	behind := []document.CounterChange{}
	for _, indicator := range metric.Indicators {
		isChanged := func(stage string) bool { return slices.Contains(stages, stage) }
		isElsewhere := indicator.Stages != nil && !slices.ContainsFunc(indicator.Stages, isChanged)
		if indicator.Slows == metric.Neither || isElsewhere {
			continue
		}
		for _, counter := range moved {
			if counter.Name == indicator.Name && slows(indicator, counter) == (total.Change > 0) && !isMirror(counter) {
				behind = append(behind, counter)
			}
		}
	}
	return behind
}

func slows(indicator metric.Indicator, c document.CounterChange) bool {
	return (c.Value > c.Baseline) == (indicator.Slows == metric.Higher)
}

// isMirror holds for a replica that is never the slow one, and seems to change only because its peers do.
func isMirror(c document.CounterChange) bool {
	indicator, _ := metric.FindIndicator(c.Name)
	return c.Name == metric.TimeAgainstPeers && float64(max(c.Baseline, c.Value)) < 1+indicator.Least
}
