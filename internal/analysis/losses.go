package analysis

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// lossAlpha is the chance, at one look, of holding requests that were lost at random against a candidate.
const lossAlpha = 0.01

// losses is the measured requests that did not complete, for whatever cause, in every attempt.
type losses struct {
	baseline, candidate stats.Share
	// beyondChance is set where the candidate lost more than luck explains.
	beyondChance bool
}

func (l losses) describe() string {
	return fmt.Sprintf(
		"lost %.0f of %.0f requests that failed, timed out or were rejected, and the baseline %.0f of %.0f",
		l.candidate.Count, l.candidate.Of, l.baseline.Count, l.baseline.Of)
}

// excess is in points.
func (l losses) excess() float64 { return 100 * (l.candidate.Value() - l.baseline.Value()) }

// everyAttempt totals an arm's measured requests, in the attempts that count and in those that do not.
func (l *laneData) everyAttempt(arm uint32) document.Counts {
	counts := l.uncounted[arm].Counts
	for _, run := range l.runs {
		if run.launch.Arm == arm {
			counts.Add(run.measured)
		}
	}
	return counts
}

func (l *laneData) lostShare(arm uint32) stats.Share {
	counts := l.everyAttempt(arm)
	return stats.Share{Count: float64(counts.Failed + counts.Missing), Of: float64(counts.Expected)}
}

// losses shares its error among three ways of seeing an excess: in this lane, in all lanes together, and in one case
// that only the candidate loses, every time.
func (c comparison) losses() losses {
	l := losses{baseline: c.lane.lostShare(0), candidate: c.lane.lostShare(c.arm)}
	if c.arm == 0 || !(l.excess() > 0) {
		return l
	}
	lanes := c.lane.collector.lanes
	var allOfBaseline, allOfCandidate stats.Share
	for _, lane := range lanes {
		allOfBaseline.Add(lane.lostShare(0))
		allOfCandidate.Add(lane.lostShare(c.arm))
	}
	ofLane := lossAlpha / float64(len(lanes))
	l.beyondChance = stats.ChanceOfExcess(l.baseline, l.candidate) < ofLane/2 ||
		stats.ChanceOfExcess(allOfBaseline, allOfCandidate) < lossAlpha/4 ||
		c.chanceOfRepeatedLoss(l) < ofLane/4
	return l
}

// chanceOfRepeatedLoss is the chance that some case would be lost in every launch of the candidate, or 1 if none was
// lost in them alone.
func (c comparison) chanceOfRepeatedLoss(l losses) float64 {
	timesLost := map[int32]int{}
	for _, p := range c.pairs {
		for _, rows := range p.both {
			if a, b := &p.a.rows[rows.a], &p.b.rows[rows.b]; a.ok && !b.ok {
				timesLost[b.id]++
			}
		}
	}
	if len(timesLost) == 0 || slices.Max(slices.Collect(maps.Values(timesLost))) < len(c.pairs) {
		return 1
	}
	pooled := l.baseline
	pooled.Add(l.candidate)
	return float64(len(c.lane.cases)) * math.Pow(pooled.Value(), float64(len(c.pairs)))
}
