package study

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// bisecting is what the steps so far say of each value. Values are numbered from 0, the good end.
type bisecting struct {
	State
	gate      *pb.Gate
	metric    *metric.Metric
	revisions []revision
	// weights holds the chance that each value is the first bad one. It is nil until the regression is reproduced.
	weights []float64
	// Neither of these is a step that failed.
	reproduction, confirmation *trial
	// fatal is a fault of an end or of the workload, after which nothing can be compared.
	fatal     *document.Finding
	fatalStep string
}

// revision is a value in the search.
type revision struct {
	*pb.Revision
	// harms holds how much worse than the good end it was in each pair.
	harms []float64
	// ran counts the steps in which it gave figures, and failed those that it broke.
	ran, failed int
	failure     document.Finding
	failedIn    string
}

// skipped spares a value that has run as often as not, since one crash need not be its own doing.
func (r *revision) skipped() bool { return r.failed > r.ran }

// trial is a finished step that compared two values.
type trial struct {
	Step
	baseline, candidate int
	effect              *document.Effect
	harms               []float64
}

func (t *trial) regressed() bool { return t.Analysis.Verdict == document.Regress }

func (t *trial) improved() bool {
	if t.effect.Better == string(metric.Higher) {
		return t.effect.Low > 0
	}
	return t.effect.High < 0
}

func newBisecting(s State) *bisecting {
	b := &bisecting{State: s, gate: s.Outline.Gates[0]}
	b.metric = metric.Find(b.gate.Metric)
	numbers := map[string]int{}
	for i, r := range s.Spec.Bisection.Revisions {
		b.revisions = append(b.revisions, revision{Revision: r})
		numbers[nameOf(r)] = i
	}
	for _, step := range s.Steps {
		if arms := step.Selection.Arms; step.Finished() {
			b.add(&trial{Step: step, baseline: numbers[arms[0].Name], candidate: numbers[arms[1].Name]})
		}
	}
	b.checkEnd("good", 0)
	b.checkEnd("bad", b.bad())
	if b.reproduction != nil && b.reproduction.regressed() {
		b.weights = weigh(b.revisions)
	}
	return b
}

func (b *bisecting) bad() int { return len(b.revisions) - 1 }

func (b *bisecting) name(at int) string { return nameOf(b.revisions[at].Revision) }

func (b *bisecting) add(t *trial) {
	b.readHarms(t)
	if fault, failed := b.faultOf(t); failed {
		b.addFault(t, fault)
		return
	}
	b.revisions[t.baseline].ran++
	candidate := &b.revisions[t.candidate]
	candidate.ran++
	if t.Purpose != confirmationStep {
		candidate.harms = append(candidate.harms, t.harms...)
	}
	if t.Purpose == reproductionStep {
		b.reproduction = t
	}
	// With nothing between the ends, no search chose the suspect, and the one test is fresh.
	if t.Purpose == confirmationStep || b.bad() == 1 {
		b.confirmation = t
	}
}

func (b *bisecting) readHarms(t *trial) {
	effects := t.Analysis.Lanes[b.gate.Lane].Effects
	isGated := func(e *document.Effect) bool { return e.Metric == b.gate.Metric && e.Stat == b.gate.Stat }
	at := slices.IndexFunc(effects, isGated)
	if at < 0 {
		return
	}
	t.effect = effects[at]
	for _, pair := range t.effect.Figures {
		if harm := harmOf(b.metric, pair); document.Number(harm).Known() {
			t.harms = append(t.harms, harm)
		}
	}
}

// harmOf is above zero where the candidate is worse: a log ratio, or a difference for what can be zero.
func harmOf(m *metric.Metric, pair document.PairFigures) float64 {
	change := math.Log(float64(pair.Candidate / pair.Baseline))
	if m.CanBeZero {
		change = float64(pair.Candidate - pair.Baseline)
	}
	if m.Better == metric.Higher {
		return -change
	}
	return change
}

// faultOf says why a step gives no evidence, if it gives none.
func (b *bisecting) faultOf(t *trial) (document.Finding, bool) {
	if cause, invalid := t.Analysis.CauseOfInvalid(); invalid {
		return cause, true
	}
	if b.mayHideTheRegression(t) {
		return t.effect.Doubt.Finding(finding.Invalid, b.gate.Lane, candidateLetter), true
	}
	if len(t.harms) > 0 {
		return document.Finding{}, false
	}
	unmeasured := document.Finding{
		Code: finding.NotMeasured, Effect: finding.Invalid, Lane: b.gate.Lane, Arm: candidateLetter,
		Message: fmt.Sprintf("%s of %s against %s could not be measured",
			b.gate.Metric, b.name(t.candidate), b.name(t.baseline)),
	}
	if b.revisions[t.baseline].ran == 0 && b.revisions[t.candidate].ran > 0 {
		unmeasured.Arm = baselineLetter
	}
	return unmeasured, true
}

// mayHideTheRegression holds for a value that looks good while it does less than the good end, or that would look bad
// with its bias corrected. What the bad end does too has not hidden it.
func (b *bisecting) mayHideTheRegression(t *trial) bool {
	if t.Purpose != probeStep || len(t.harms) == 0 || t.effect.Doubt == nil {
		return false
	}
	if ofBadEnd := b.reproduction.effect.Doubt; ofBadEnd != nil && ofBadEnd.Code == t.effect.Doubt.Code {
		return false
	}
	harm, halfway := stats.Mean(t.harms), stats.Mean(b.reproduction.harms)/2
	corrected := math.Inf(1)
	if doubt := t.effect.Doubt; doubt.Correctable && !b.metric.CanBeZero {
		corrected = harm + math.Log1p(float64(doubt.Percent)/100)
	}
	return harm < halfway && corrected >= halfway
}

func (b *bisecting) addFault(t *trial, fault document.Finding) {
	at, ofAnArm := map[string]int{baselineLetter: t.baseline, candidateLetter: t.candidate}[fault.Arm]
	if !ofAnArm {
		b.fatal = cmp.Or(b.fatal, &fault)
		b.fatalStep = cmp.Or(b.fatalStep, t.Experiment)
		return
	}
	fault.Arm = b.name(at)
	r := &b.revisions[at]
	r.failed++
	r.failure = fault
	r.failedIn = t.Experiment
}

func (b *bisecting) checkEnd(which string, at int) {
	if end := b.revisions[at]; end.skipped() {
		end.failure.Message = fmt.Sprintf("the %s end gives nothing to compare: %s", which, end.failure.Message)
		b.fatal = cmp.Or(b.fatal, &end.failure)
		b.fatalStep = cmp.Or(b.fatalStep, end.failedIn)
	}
}

func (b *bisecting) valuesAt(s span) []string {
	return []string{b.revisions[s.first].Value, b.revisions[s.last].Value}
}

func (b *bisecting) describe() *document.Bisection {
	d := &document.Bisection{
		Variable: b.Spec.Bisection.Variable, Skipped: []string{}, Explained: document.Null,
		Measure: document.Measure{Lane: b.gate.Lane, Metric: b.gate.Metric, Stat: b.gate.Stat, Unit: b.unit()},
		Values:  make([]document.Revision, len(b.revisions)),
	}
	if b.reproduction != nil {
		d.Regression = &b.reproduction.effect.Interval
	}
	if b.weights != nil {
		d.Range = b.valuesAt(b.likelyRange())
	}
	for i := range b.revisions {
		d.Values[i] = b.describeRevision(i)
		if d.Values[i].Failure != nil {
			d.Skipped = append(d.Skipped, d.Values[i].Value)
		}
	}
	return d
}

func (b *bisecting) describeRevision(at int) document.Revision {
	r := &b.revisions[at]
	d := document.Revision{
		Value: r.Value, Name: b.name(at), Subject: r.Subject, Pairs: len(r.harms), Change: b.changeOf(r.harms),
	}
	if b.weights != nil {
		d.Weight = b.weights[at]
	}
	if r.skipped() {
		d.Failure = &r.failure
		d.FailedIn = r.failedIn
	}
	return d
}

func (b *bisecting) unit() string {
	switch {
	case !b.metric.CanBeZero:
		return document.UnitPercent
	case b.metric.Unit == metric.Attainment.Unit:
		return document.UnitPoints
	}
	return b.metric.Unit
}

// changeOf undoes harmOf for a mean, in the unit.
func (b *bisecting) changeOf(harms []float64) document.Number {
	change := stats.Mean(harms)
	if b.metric.Better == metric.Higher {
		change = -change
	}
	switch b.unit() {
	case document.UnitPercent:
		change = 100 * math.Expm1(change)
	case document.UnitPoints:
		change *= 100
	}
	return document.Number(change)
}
