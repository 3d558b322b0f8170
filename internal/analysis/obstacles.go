package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
)

// bunchedShare is how many of its cases a figure may lose to chunks that came at once.
const bunchedShare = 0.2

// claim is a statement that a candidate's statistic is within a limit.
type claim struct {
	comparison
	stat     string
	estimate estimate
	limit    limit
	// absolute is set for a limit on the candidate's own figure.
	absolute bool
	// tolerance is the change in natural length, in percent, that may flatter the figure unremarked.
	tolerance float64
}

// doubts lists all that stands between the claim's interval and the claim.
func (c claim) doubts() []doubt {
	doubts := append(c.explainedDoubts(c.estimate.metric, c.stat, c.absolute), c.shortTrials())
	obstacles := []func() (finding.Code, string){
		c.lostRequests, c.otherLength, c.searchObstacle, c.blindness, c.nulls, c.neverFound,
		c.sharedSetup, c.busyWhileIdle,
	}
	for _, obstacle := range obstacles {
		if code, message := obstacle(); message != "" {
			doubts = keepLargest(doubts, doubt{code: code, message: message, size: unsized})
		}
	}
	return slices.DeleteFunc(doubts, func(d doubt) bool { return d.size == 0 && d.harm == 0 })
}

// lostRequests holds for a figure of the survivors. Nothing says how long the others would have taken.
func (c claim) lostRequests() (finding.Code, string) {
	m := c.estimate.metric
	if losses := c.losses(); losses.beyondChance && c.lane.restsOnSearch(m) {
		return finding.LostRequests, fmt.Sprintf("at its capacity, %s %s; the load that it sheds flatters %s",
			c.name(), losses.describe(), m.Name)
	}
	if m.NeedsSLO || m.Scope == metric.PerLaunch {
		return finding.LostRequests, ""
	}
	if losses := c.losses(); losses.beyondChance {
		return finding.LostRequests, fmt.Sprintf("%s %s; %s leaves them out", c.name(), losses.describe(), m.Name)
	}
	misses := 0
	for _, run := range c.runs {
		misses += run.measured.Misses
	}
	if c.absolute && misses > 0 && m.Scope <= metric.PerConversation {
		return finding.LostRequests, fmt.Sprintf("%s of %s leaves out %s that timed out or were rejected",
			m.Name, c.name(), text.Count(misses, "request"))
	}
	return finding.LostRequests, ""
}

func (c claim) otherLength() (finding.Code, string) {
	if c.absolute || c.flatteryByLength(c.estimate.metric) <= c.tolerance {
		return finding.OutputLength, ""
	}
	return finding.OutputLength, fmt.Sprintf("the output of %s differs in length by %+.1f%%, which flatters %s",
		c.name(), c.lengthChange(), c.estimate.metric.Name)
}

// lengthChange is how much longer the candidate's output is than the baseline's, in percent, over common cases.
func (c comparison) lengthChange() float64 {
	var tokens, sizes twoFigures
	for _, p := range c.pairs {
		tokens.a += p.tokens.a
		tokens.b += p.tokens.b
		sizes.a += p.sizes.a
		sizes.b += p.sizes.b
	}
	lengths := tokens
	if math.IsNaN(tokens.a) {
		lengths = sizes
	}
	if lengths.a == 0 {
		return 0
	}
	return 100 * (lengths.b - lengths.a) / lengths.a
}

// flatteryByLength is the change in output length that works in the candidate's favour, in percent, or zero.
func (c comparison) flatteryByLength(m *metric.Metric) float64 {
	switch m.Length {
	case metric.ShorterFlatters:
		return max(0, -c.lengthChange())
	case metric.EitherFlatters:
		return math.Abs(c.lengthChange())
	}
	return 0
}

func (c claim) nulls() (finding.Code, string) {
	e := c.estimate
	what := fmt.Sprintf("%s of %s could not be measured", e.metric.Name, c.name())
	unit := "pairs"
	if c.absolute {
		unit = "launches"
	}
	if e.metric.Scope == metric.PerBlock {
		unit = "blocks"
	}
	inOneArm := e.inBaseline + e.inCandidate
	switch _, blind := c.blindness(); {
	case c.unmetSLO() != "", blind != "":
		// searchObstacle or blindness says why.
	case e.nulls > 0:
		return finding.NotMeasured, fmt.Sprintf("%s: %s is null in %d of %d %s",
			what, e.metric.Name, e.nulls, e.nulls+len(e.Values), unit)
	case inOneArm > e.ofBunched || float64(inOneArm) > bunchedShare*float64(e.cases+inOneArm):
		return finding.NotMeasured, fmt.Sprintf("%s: it is null in one arm only, in %s",
			what, text.Count(inOneArm, "case"))
	}
	return finding.NotMeasured, ""
}

// neverFound holds where the figure is only the end of its scale: nothing met the slo, or every listed level did.
func (c claim) neverFound() (finding.Code, string) {
	e := c.estimate
	if !e.metric.NeedsSLO || c.lane.Search != nil || len(e.figures) == 0 {
		return finding.FigureNotFound, ""
	}
	isCapacity := e.metric == metric.Capacity
	bothZero := !c.absolute && e.means == twoFigures{}
	switch {
	case isCapacity && c.endsAtTheTop():
		return finding.FigureNotFound, fmt.Sprintf("the slo was met at every listed level, so the capacity of %s "+
			"cannot be judged; %s", c.name(), c.lane.levelsToAdd(2))
	case isCapacity && bothZero:
		return finding.FigureNotFound, fmt.Sprintf("neither %s nor the baseline met the slo at any listed level; %s",
			c.name(), c.lane.levelsToAdd(0.5))
	case bothZero:
		return finding.FigureNotFound, fmt.Sprintf("no request of %s or of the baseline met the slo, so %s is zero "+
			"against zero", c.name(), e.metric.Name)
	}
	return finding.FigureNotFound, ""
}

// endsAtTheTop reports whether a capacity at the highest listed level hides a true one that could overturn the claim.
func (c claim) endsAtTheTop() bool {
	top := c.lane.highestLevel()
	return slices.ContainsFunc(c.estimate.figures, func(f twoFigures) bool {
		if !c.absolute {
			return f.a == top
		}
		return f.b == top && (c.limit.upper || c.limit.threshold > top)
	})
}

// couldHideAPass reports whether a capacity that falls short of its limit may do so only for want of higher levels.
func (c claim) couldHideAPass() bool {
	e := c.estimate
	if c.lane.Search != nil {
		return c.searchCouldHideAPass()
	}
	if e.metric != metric.Capacity || c.limit.upper {
		return false
	}
	top := c.lane.highestLevel()
	return !slices.ContainsFunc(e.figures, func(f twoFigures) bool { return f.b < top })
}
