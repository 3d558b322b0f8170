package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxMoreBlocks is where an estimate of the blocks still needed stops being advice.
const maxMoreBlocks = 500

// trial is a gate with the data that it judges.
type trial struct {
	*Gate
	spec   *pb.Gate
	lane   *laneData
	metric *metric.Metric
	pairs  []*pair
	passes []*pass
}

// candidates are the arms that gates judge. A lone arm is its own.
func (c *collector) candidates() (arms []uint32) {
	for arm := min(1, len(c.schedule.Arms)-1); arm < len(c.schedule.Arms); arm++ {
		arms = append(arms, uint32(arm))
	}
	return arms
}

func (l *laneData) pairsOf(arm uint32) []*pair {
	return slices.DeleteFunc(slices.Clone(l.pairs), func(p *pair) bool { return p.b.run.Arm != arm })
}

func (l *laneData) passesOf(arm uint32) []*pass {
	return slices.DeleteFunc(slices.Clone(l.passes), func(p *pass) bool { return p.run.Arm != arm })
}

func (r *run) label(name string) string { return cmp.Or(r.attempt.AgentLabels[name], "(none)") }

func (c *collector) trials() (trials []*trial) {
	for _, spec := range c.schedule.Gates {
		lane, groups := c.laneByName[spec.Lane], map[string]bool{}
		for _, p := range lane.passes {
			groups[p.run.label(spec.By)] = true
		}
		if spec.By == "" || len(groups) == 0 {
			groups = map[string]bool{"": true}
		}
		for _, arm := range c.candidates() {
			for _, group := range slices.Sorted(maps.Keys(groups)) {
				outside := func(p *pass) bool { return group != "" && p.run.label(spec.By) != group }
				trials = append(trials, &trial{
					spec: spec, lane: lane, metric: metric.Find(spec.Metric),
					pairs:  slices.DeleteFunc(lane.pairsOf(arm), func(p *pair) bool { return outside(p.b) }),
					passes: slices.DeleteFunc(lane.passesOf(arm), outside),
					Gate: &Gate{
						Lane: spec.Lane, Candidate: Letter(arm), Metric: spec.Metric, Stat: spec.Stat, By: spec.By, Group: group,
						MaxRegression: null, Min: null, Max: null, MoreBlocks: null,
					},
				})
			}
		}
	}
	return trials
}

// judgeGates spends the error as follows. Any gate can fail an experiment, so a regression shares its error among
// them all. A candidate passes only if all its gates do, so a pass shares it among the candidates alone.
func (c *collector) judgeGates() []*Gate {
	trials, gates := c.trials(), []*Gate{}
	for _, t := range trials {
		t.judge(alpha(c.schedule)/float64(len(c.candidates())), alpha(c.schedule)/float64(len(trials)))
		gates = append(gates, t.Gate)
	}
	return gates
}

// limit is a threshold with the side on which it is broken.
type limit struct {
	threshold float64
	upper     bool
}

func (l limit) decide(low, high float64) Verdict {
	// Rounding must not decide a figure that sits exactly on its threshold.
	slack := 1e-9 * max(math.Abs(l.threshold), 1e-3)
	switch {
	case l.upper && high <= l.threshold+slack, !l.upper && low >= l.threshold-slack:
		return Pass
	case l.upper && low > l.threshold+slack, !l.upper && high < l.threshold-slack:
		return Regress
	}
	return Inconclusive
}

func (t *trial) estimate() (estimate, limit) {
	switch bound := t.spec.Limit.(type) {
	case *pb.Gate_Min:
		t.Min = Number(bound.Min)
		return level(t.passes, t.metric, t.Stat), limit{bound.Min, false}
	case *pb.Gate_Max:
		t.Max = Number(bound.Max)
		return level(t.passes, t.metric, t.Stat), limit{bound.Max, true}
	}
	t.MaxRegression = Number(t.spec.GetMaxRegressionPercent())
	e, l := compare(t.pairs, t.metric, t.Stat), limit{float64(t.MaxRegression), t.metric.Better == metric.Lower}
	if e.unit != UnitPercent && e.unit != UnitPoints {
		// Any percentage of a baseline of zero is zero.
		l.threshold = 0
	} else if !l.upper {
		l.threshold = -l.threshold
	}
	return e, l
}

func (t *trial) judge(passAlpha, regressAlpha float64) {
	e, l := t.estimate()
	lowAlpha, highAlpha := passAlpha, regressAlpha
	if l.upper {
		lowAlpha, highAlpha = regressAlpha, passAlpha
	}
	t.Pairs, t.Threshold, t.LowLevel, t.HighLevel = len(e.values), Number(l.threshold), 1-lowAlpha, 1-highAlpha
	if issues := t.lane.issues(); len(issues) > 0 {
		t.Interval, t.Verdict, t.Reason = unknown(e.unit), Invalid, issues[0]
		return
	}
	t.Interval = e.interval(lowAlpha, highAlpha)
	t.Verdict = l.decide(float64(t.Low), float64(t.High))
	obstacle := t.obstacle(e)
	switch {
	case t.Verdict == Regress:
		t.Reason = "the whole interval is beyond the limit"
	case obstacle != "":
		t.Verdict, t.Reason = Inconclusive, obstacle
	case t.Verdict == Pass:
		t.Reason = "the whole interval is within the limit"
	case len(e.values) < 2:
		t.Reason = "an interval needs at least two launches of each arm"
	default:
		t.Reason = "the interval spans the limit"
		if !t.lane.c.gatesOnly {
			t.advise(e, l, lowAlpha, highAlpha)
		}
	}
}

// obstacle says why the gate cannot pass, whatever its interval.
func (t *trial) obstacle(e estimate) string {
	misses := 0
	for _, p := range t.passes {
		misses += p.measured.Misses
	}
	if t.MaxRegression.Known() {
		for _, p := range t.pairs {
			misses -= p.a.measured.Misses
		}
	}
	switch ofSurvivors := t.metric.Scope <= metric.PerConversation && t.metric != metric.Attainment; {
	case e.nulls > 0:
		return fmt.Sprintf("%s is null in %d of %d", t.Metric, e.nulls, e.nulls+len(e.values)) + t.unitName()
	case e.lopsided > 0:
		return fmt.Sprintf("%s is null in one arm only, in %s", t.Metric, text.Count(e.lopsided, "case"))
	case misses > 0 && ofSurvivors:
		return fmt.Sprintf("the figure leaves out %s that timed out or were rejected", text.Count(misses, "more request"))
	case t.MaxRegression.Known() && flattery(t.metric, t.pairs) > max(0, float64(t.MaxRegression)):
		return fmt.Sprintf("the candidate's output length differs by %+.1f%%, which flatters %s", lengthChange(t.pairs), t.Metric)
	}
	return ""
}

func (t *trial) unitName() string {
	if t.MaxRegression.Known() {
		return " pairs"
	}
	return " launches"
}

func (t *trial) advise(e estimate, l limit, lowAlpha, highAlpha float64) {
	perRepeat := min(2, len(t.lane.c.schedule.Arms))
	blocksPerRepeat := len(t.lane.c.schedule.Blocks) / int(t.lane.c.schedule.MaxRepeats)
	for more := 1; more <= maxMoreBlocks && !t.MoreBlocks.Known(); more++ {
		if l.decide(e.bounds(lowAlpha, highAlpha, len(e.values)+more*perRepeat)) != Inconclusive {
			t.MoreBlocks = Number(more * blocksPerRepeat)
		}
	}
	if !t.MoreBlocks.Known() {
		t.Reason += fmt.Sprintf(", and the estimate is so near it that %d more blocks would not decide", maxMoreBlocks*blocksPerRepeat)
	}
	_, _, launchShare := splitNoise(t.pairs, t.metric, t.Stat, e)
	t.MoreRequestsHelp = t.metric.Share || t.MaxRegression.Known() && launchShare < 0.5
}

// issues lists why the lane cannot support a verdict.
func (l *laneData) issues() []string {
	issues := []string{}
	var total Counts
	for _, p := range l.passes {
		total.add(p.measured)
	}
	if total.lost() > max(int(l.MaxFailures), int(l.MaxFailureShare*float64(total.Expected)+1e-9)) {
		issue := fmt.Sprintf("of %s, %d failed and %d are missing", text.Count(total.Expected, "measured request"), total.Failed-total.Misses, total.Missing)
		if errors := l.rowErrors(); len(errors) > 0 {
			issue += fmt.Sprintf(" (arm %s: %s)", l.c.schedule.Arms[errors[0].Arm[0]-'A'].Name, text.Clip(errors[0].Error, 300))
		}
		issues = append(issues, issue)
	}
	if at := slices.IndexFunc(l.passes, func(p *pass) bool { return p.broken }); at >= 0 {
		issues = append(issues, fmt.Sprintf("in %s, %s", l.passes[at].run.Name, l.passes[at].issues[len(l.passes[at].issues)-1]))
	}
	for _, p := range l.pairs {
		if unlike := p.MismatchCount > 0 && l.DurationUs == 0 && total.lost() == 0 && !l.talks && len(p.both) < max(len(p.a.rows), len(p.b.rows)); unlike {
			return append(issues, fmt.Sprintf("%s and %s ran different cases", p.Baseline, p.Candidate))
		} else if p.unequal != "" {
			return append(issues, fmt.Sprintf("between %s and %s, %s", p.Baseline, p.Candidate, p.unequal))
		}
	}
	return issues
}

// cacheIsRepeatable reports whether equal servers would find the same tokens cached.
func (l *laneData) cacheIsRepeatable() bool {
	if l.Cache == pb.Cache_CACHE_WARM {
		return true
	}
	for i := range l.passes[0].phases {
		if l.passes[0].phases[i].start.GetOpenLoop() {
			return false
		}
	}
	return l.Concurrency <= 1
}

// rowErrors lists the commonest errors first.
func (l *laneData) rowErrors() []RowError {
	groups := map[[2]string]RowError{}
	for _, p := range l.passes {
		for row, details := range p.details {
			if facts := p.rows[row]; !facts.ok {
				key, id := [2]string{Letter(p.run.Arm), details.err}, l.cases[facts.id].id
				groups[key] = RowError{Arm: key[0], Error: key[1], Count: groups[key].Count + 1, Case: min(id, cmp.Or(groups[key].Case, id))}
			}
		}
	}
	errors := slices.AppendSeq([]RowError{}, maps.Values(groups))
	slices.SortFunc(errors, func(a, b RowError) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Arm, b.Arm), cmp.Compare(a.Error, b.Error))
	})
	return errors[:min(len(errors), 20)]
}

// verdict takes the first that applies of invalid, regress, inconclusive and pass.
func (c *collector) verdict(gates []*Gate) Verdict {
	if len(c.failures) > 0 || slices.ContainsFunc(c.lanes, func(l *laneData) bool { return len(l.issues()) > 0 }) {
		return Invalid
	}
	for _, verdict := range []Verdict{Regress, Inconclusive, Pass} {
		if slices.ContainsFunc(gates, func(g *Gate) bool { return g.Verdict == verdict }) {
			return verdict
		}
	}
	return None
}
