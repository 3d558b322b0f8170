package judge

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// weight says what a confounder does to a verdict.
type weight int

const (
	// remark is for a difference that is too small to matter.
	remark weight = iota
	// allowance lets a gate pass only if it also would with the figure worse by the bias.
	allowance
	// blocksFigure keeps the figures that it biases from passing, and blocksAll every figure of the lane.
	blocksFigure
	blocksAll
)

// unsized is the bias that nothing can size.
var unsized = math.Inf(1)

// A confounder is something other than the change under test that could account for a figure. The zero value is none.
type confounder struct {
	code     finding.Code
	question finding.Question
	message  string
	weight   weight
	// bias is the logarithm of the factor by which a statistic may look better than it is. Nil stands for unsized in
	// every figure of speed.
	bias func(m *metric.Metric, stat string) float64
	// felt is set where the bias is time that a user waits, so that the guards must allow for it too.
	felt bool
	// mayLift is set where further blocks could show it to be chance.
	mayLift bool
	// wholeRun is set where it is not about one lane, and reported where it has a finding of its own.
	wholeRun, reported bool
}

func newConfounder(code finding.Code, w weight, format string, args ...any) confounder {
	return confounder{code: code, weight: w, message: fmt.Sprintf(format, args...)}
}

func (c confounder) ofWholeRun() confounder {
	c.wholeRun = true
	return c
}

// isOfSpeed reports whether doing less work can improve a metric.
func isOfSpeed(m *metric.Metric) bool {
	return !m.Quality && m.Better != metric.Neither && m.Scope != metric.PerLaunch && m != metric.Failures
}

func unsizedIf(holds bool) float64 {
	if holds {
		return unsized
	}
	return 0
}

// sizedConfounder is a confounder with its bias in one figure.
type sizedConfounder struct {
	confounder
	size float64
}

// sized gives those of the confounders that bear on a statistic.
func sized(all []confounder, m *metric.Metric, stat string) (bearing []sizedConfounder) {
	for _, c := range all {
		size := unsizedIf(isOfSpeed(m))
		if c.bias != nil {
			size = c.bias(m, stat)
		}
		if size > 0 || c.weight == blocksAll {
			bearing = append(bearing, sizedConfounder{confounder: c, size: size})
		}
	}
	return bearing
}

// blocks reports whether no interval could let the figure pass.
func (s sizedConfounder) blocks() bool {
	return s.weight >= blocksFigure || s.weight == allowance && s.size == unsized
}

// claim is a statement that a candidate's statistic is within a limit.
type claim struct {
	*examination
	Stat     string
	Estimate estimate.Estimate
	Limit    Threshold
	// Spec is nil for a claim that the plan does not make.
	Spec *pb.Gate
}

// confoundersOf lists all that stands between a claim's interval and the claim, the largest first.
func (j *Judgement) confoundersOf(c claim) []sizedConfounder {
	m := c.Estimate.Metric
	all := j.confoundersOfLanes(c.examination, m)
	for _, each := range checks {
		if each.ofFigure == nil {
			continue
		}
		if found := each.ofFigure(c); found.code != "" {
			found.question = each.question
			all = append(all, found)
		}
	}
	bearing := sized(all, m, c.Stat)
	slices.SortStableFunc(bearing, func(a, b sizedConfounder) int {
		return cmp.Or(int(b.weight-a.weight), cmp.Compare(b.size, a.size))
	})
	return bearing
}

// confoundersOfLanes takes those of every level for a capacity, which rests on them all.
func (j *Judgement) confoundersOfLanes(x *examination, m *metric.Metric) []confounder {
	all := slices.Clone(x.confounders)
	if m != metric.Capacity {
		return all
	}
	for _, level := range x.Lane.Levels() {
		if level == x.Lane {
			continue
		}
		for _, c := range j.examine(examinationKey{lane: level, arm: x.Arm, absolute: x.Absolute}).confounders {
			if !c.wholeRun {
				all = append(all, c)
			}
		}
	}
	return all
}

// standing leaves out the confounders that are mere remarks, or that the plan accepts.
func (j *Judgement) standing(c claim, all []sizedConfounder) []sizedConfounder {
	return slices.DeleteFunc(slices.Clone(all), func(s sizedConfounder) bool {
		return s.weight == remark || j.findings.accepts(s.code, c.Lane.Name, c.Estimate.Metric.Name)
	})
}

func totalBias(all []sizedConfounder) (size float64) {
	for _, s := range all {
		size += s.size
	}
	return size
}

// allowanceFor is the bias that a figure must be good enough to spare. It is unsized where one of them blocks it.
func allowanceFor(all []sizedConfounder) float64 {
	if slices.ContainsFunc(all, sizedConfounder.blocks) {
		return unsized
	}
	return totalBias(all)
}

// report makes a confounder's finding about a claim.
func (j *Judgement) report(c claim, s sizedConfounder, effect finding.Effect) {
	if s.reported {
		return
	}
	f := newFinding(s.code, "%s", s.message).of(c.Arm).as(effect)
	if !s.wholeRun {
		f = f.in(c.Lane).on(c.Estimate.Metric)
	}
	f.Detail.Question = s.question
	if s.size != unsized {
		f.Detail.Size = 100 * math.Expm1(s.size)
	}
	if s.weight == allowance && s.size != unsized {
		f.Message += fmt.Sprintf("; without that, %s would be %.1f%% worse than measured",
			c.Estimate.Metric.Label(), f.Detail.Size)
	}
	f.mayLift = s.mayLift || !s.blocks()
	if effect != finding.Note || !j.findings.has(f) {
		j.findings.add(f)
	}
}

// reportBlocking makes findings of the confounders that block a claim.
func (j *Judgement) reportBlocking(c claim, all []sizedConfounder, effect finding.Effect) {
	for _, s := range all {
		if s.blocks() {
			j.report(c, s, effect)
		}
	}
}

// materialBias is 5%.
const materialBias = 0.049

// confounderOf marks a figure that is materially biased, for what reads it outside a gate: studies, histories and
// comparisons.
func (j *Judgement) confounderOf(x *examination, m *metric.Metric, stat string) *document.Doubt {
	c := claim{examination: x, Stat: stat, Estimate: estimate.Estimate{Metric: m}}
	var all []sizedConfounder
	// A capacity may be only a bound, whether or not the plan asks for it.
	if x.Lane.Asks(m) && m.Better != metric.Neither || m == metric.Capacity {
		c = x.claimOn(m, stat)
		all = j.confoundersOf(c)
	} else {
		all = sized(j.confoundersOfLanes(x, m), m, stat)
	}
	all = j.standing(c, all)
	size := totalBias(all)
	if m.Better == metric.Neither || !(size > materialBias) {
		return nil
	}
	largest := slices.MaxFunc(all, func(a, b sizedConfounder) int { return cmp.Compare(a.size, b.size) })
	d := &document.Doubt{Code: largest.code, Message: largest.message, Percent: document.Null}
	if size != unsized {
		d.Percent = document.Number(100 * math.Expm1(size))
		d.Correctable = !slices.ContainsFunc(all, func(c sizedConfounder) bool { return c.weight > allowance })
	}
	return d
}

// ConfounderOfEffect is confounderOf for a candidate's change from the baseline.
func (j *Judgement) ConfounderOfEffect(c tally.Comparison, m *metric.Metric, stat string) *document.Doubt {
	return j.confounderOf(j.examineLane(c.Lane, c.Arm), m, stat)
}

// ConfounderOfMean is confounderOf for an arm's own mean.
func (j *Judgement) ConfounderOfMean(lane *tally.Lane, arm uint32, m *metric.Metric) *document.Doubt {
	return j.confounderOf(j.examine(examinationKey{lane: lane, arm: arm, absolute: true}), m, metric.Mean)
}

// claimOn is that a statistic is better than the baseline's at all, or for an absolute one, as good as it was measured.
func (x *examination) claimOn(m *metric.Metric, stat string) claim {
	c := claim{examination: x, Stat: stat, Limit: Threshold{Upper: m.Better == metric.Lower}}
	if x.Absolute {
		c.Estimate = estimate.Value(x.Runs, m, stat)
		c.Limit.Value = c.Estimate.Centre()
	} else {
		c.Estimate = estimate.Change(x.Pairs, m, stat)
	}
	return c
}
