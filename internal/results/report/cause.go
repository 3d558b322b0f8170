package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
)

const (
	// minorShare is the share of a change below which a part need not be called uncertain, nor the rest be named.
	minorShare = 0.1
	// maxNamedCounters keeps the line short. The others are in the tables.
	maxNamedCounters = 2
)

var partNames = map[document.Part]string{
	document.PartQueue:            "queue",
	document.PartPrefill:          "prefill",
	document.PartDecode:           "decode",
	document.PartOutside:          "outside the engine",
	document.PartQueueOrOutside:   "queue or outside the engine",
	document.PartBeforeFirstToken: "time to the first token",
	document.PartAfterFirstToken:  "time after the first token",
}

var totalNames = map[document.Part]string{
	document.PartEndToEnd:         metric.E2E.Label(),
	document.PartBeforeFirstToken: metric.TTFT.Label(),
	document.PartAfterFirstToken:  "time after the first token",
}

// explainsHeadline holds where the headline compares arms, and there is a diagnosis of that.
func (r result) explainsHeadline() bool {
	return r.Diagnosis != nil && r.Finished() && !r.Smoke && r.Verdict != document.Invalid
}

// causeLine explains what the headline says.
func (r result) causeLine() string {
	if !r.explainsHeadline() {
		return ""
	}
	about := r.lead().subject
	if len(r.LaneOrder) == 1 {
		about.lane = r.LaneOrder[0]
	}
	line := causeLine(about, r.Diagnosis.Of(about.candidate))
	if line != "" && len(r.Arms) > 2 {
		line = fmt.Sprintf("From %s to %s: %s", r.armName("A"), r.armName(about.candidate), line)
	}
	return line
}

// causeLine reads like "Mean TTFT rose by 592 ms: queue +597 ms, prefill −4 ms. Changed: max_num_seqs 16 → 2."
// Where nothing changed that needs explaining, a difference between the arms is no cause, and the line is empty.
func causeLine(about subject, e document.Explanation) string {
	cause, found := causeOf(about, e.Causes)
	changed := changedSentence(e.Changes)
	if e.InContainer {
		changed = strings.TrimSpace(changed + " A container hides what ran inside it.")
	}
	switch {
	case !found && about.change == "":
		return ""
	case !found:
		return changed
	case cause.Lane != about.lane:
		return strings.TrimSpace("Lane " + cause.Lane + ": " + spellCause(cause) + " " + changed)
	}
	return strings.TrimSpace(spellCause(cause) + " " + changed)
}

// causeOf picks the one nearest to a subject: in its lane, and of the time that its metric covers. A time that went
// the other way explains nothing, and no time explains what the answers say.
func causeOf(about subject, causes []document.Cause) (_ document.Cause, found bool) {
	m := metric.Find(about.metric)
	causes = slices.DeleteFunc(slices.Clone(causes), func(c document.Cause) bool {
		return about.change != "" && (c.Total.Change > 0) != (about.change == document.Worse)
	})
	if len(causes) == 0 || m != nil && (m.Quality || m.Scope == metric.PerBlock || m.Scope == metric.PerLaunch) {
		return document.Cause{}, false
	}
	nearness := func(c document.Cause) []float64 {
		return []float64{
			oneIf(c.Lane == about.lane), oneIf(c.Total.Part == totalOf(m)), oneIf(len(c.Parts) > 0),
			math.Abs(float64(c.Total.Change / c.Total.Baseline)),
		}
	}
	byNearness := func(a, b document.Cause) int { return slices.Compare(nearness(a), nearness(b)) }
	return slices.MaxFunc(causes, byNearness), true
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func totalOf(m *metric.Metric) document.Part {
	switch {
	case m == nil:
	case m.Times&(metric.UntilFirstOutput|metric.UntilFirstText) != 0:
		return document.PartBeforeFirstToken
	case m.Times&metric.DecodePace != 0:
		return document.PartAfterFirstToken
	}
	return document.PartEndToEnd
}

// spellCause gives all times in the unit and to the precision of the total, so that they can be seen to add up.
func spellCause(c document.Cause) string {
	scale := scaleFor(c.Total.Change)
	moved := "rose"
	if c.Total.Change < 0 {
		moved = "fell"
	}
	sentence := fmt.Sprintf("Mean %s %s by %s", totalNames[c.Total.Part], moved, scale.size(c.Total.Change))
	if c.Total.Part == document.PartAfterFirstToken {
		// Beside a change in TPOT it would be taken for that of one token.
		sentence += " per request"
	}
	if c.FirstProbe {
		sentence += " at the first load tried"
	}
	var clauses []string
	if len(c.Parts) > 0 {
		clauses = append(clauses, scale.spellParts(c))
	}
	for _, part := range c.Upstream {
		clauses = append(clauses, fmt.Sprintf("also %s %s", partNames[part.Part], scale.spell(part.Change)))
	}
	for _, counter := range c.Counters[:min(len(c.Counters), maxNamedCounters)] {
		clauses = append(clauses, spellCounter(counter))
	}
	return sentence + ": " + strings.Join(clauses, "; ") + "."
}

// timeScale is a unit of time with a number of decimals.
type timeScale struct {
	unit      string
	perSecond float64
	decimals  int
}

// scaleFor keeps three significant digits of a time.
func scaleFor(seconds document.Number) timeScale {
	scale := timeScale{unit: "ms", perSecond: 1000}
	size := math.Abs(float64(seconds))
	if size >= 10 {
		scale = timeScale{unit: "s", perSecond: 1}
	}
	if size > 0 {
		scale.decimals = min(6, max(0, 2-int(math.Floor(math.Log10(size*scale.perSecond)))))
	}
	return scale
}

func (s timeScale) size(seconds document.Number) string {
	return fmt.Sprintf("%.*f %s", s.decimals, s.perSecond*math.Abs(float64(seconds)), s.unit)
}

// spell writes a change in time with its sign.
func (s timeScale) spell(seconds document.Number) string {
	switch size := s.size(seconds); {
	case size == s.size(0):
		return "±0 " + s.unit
	case seconds < 0:
		return "−" + size
	default:
		return "+" + size
	}
}

// signedTime spells a change that stands alone.
func signedTime(seconds float64) string {
	return scaleFor(document.Number(seconds)).spell(document.Number(seconds))
}

// spellParts begins with the part that holds most of the change.
func (s timeScale) spellParts(c document.Cause) string {
	shareOf := func(part document.PartChange) float64 { return float64(part.Change / c.Total.Change) }
	var spelled []string
	for _, part := range slices.SortedStableFunc(slices.Values(c.Parts), func(a, b document.PartChange) int {
		return cmp.Compare(shareOf(b), shareOf(a))
	}) {
		words := partNames[part.Part] + " " + s.spell(part.Change)
		isMinor := math.Abs(shareOf(part)) < minorShare
		switch {
		case s.size(part.Change) == s.size(0):
		case isMinor && (part.Part == document.PartOutside || part.Part == document.PartQueueOrOutside):
		case isMinor || part.IsClear():
			spelled = append(spelled, words)
		default:
			spelled = append(spelled, words+" (may be noise)")
		}
	}
	return strings.Join(spelled, ", ")
}

func spellCounter(c document.CounterChange) string {
	indicator, _ := metric.FindIndicator(c.Name)
	change := counterValue(c.Baseline, indicator) + " → " + counterValue(c.Value, indicator)
	switch {
	case c.Name == metric.TimeAgainstPeers && c.Value > c.Baseline:
		return fmt.Sprintf("%s takes %.1f times as long as its peers", c.Process, c.Value)
	case c.Name == metric.TimeAgainstPeers:
		return fmt.Sprintf("%s took %.1f times as long as its peers in the baseline", c.Process, c.Baseline)
	case c.Process != "":
		return fmt.Sprintf("%s in role %s %s", indicator.Label, c.Process, change)
	}
	return indicator.Label + " " + change
}

func counterValue(n document.Number, indicator metric.Indicator) string {
	if indicator.Unit == "W" || indicator.Unit == "MHz" {
		return figure.Plain(n) + " " + indicator.Unit
	}
	return figure.Quantity(n, indicator.Unit)
}
