package search

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// leastStrain keeps a margin finite for a figure of zero.
	leastStrain = 1e-3
	// A server that gave honouredShare of the tokens asked for with one stream must give leastDelivered under load.
	honouredShare  = 0.99
	leastDelivered = 0.95
)

// Outcome is what came of a probe.
type Outcome struct {
	*pb.Probe
	// Planned cases were to be sent, Cases were, and Served were answered.
	Planned, Cases, Served int
	// Margin is the logarithm of the attainment quantile of each request's worst value over its limit. It is at most
	// zero where the slo is met, and Worst says what set it.
	Margin float64
	Worst  string
	// Attainment is the share of the judged requests that were within the slo.
	Attainment float64
	// Throughput is the cases a second in a closed loop's steady part.
	Throughput float64
	// Abandoned is set where requests timed out, and so the server may still be working on them.
	Abandoned bool
	// On a frontier, Pace is the seconds for each token that FrontierShare of the requests kept within, and TokenRate
	// the output tokens a second. Pace is infinite where lost requests decide.
	Pace, TokenRate float64

	// bestPace is that of the fastest request, and tokens totals the output.
	bestPace, tokens float64
	// requests counts later turns too, and number the probes before this one.
	requests, number int
	// losing is set where more requests got no proper answer than the slo lets miss.
	losing bool
	// delivered is the share of the tokens that were asked for, in the answers whose length was not the model's choice.
	delivered float64
}

// Level is the probe's load.
func (o *Outcome) Level() float64 { return cmp.Or(o.Rate, float64(o.Streams)) }

// Passed reports whether the probe met the slo.
func (o *Outcome) Passed() bool { return o.Margin <= 0 }

func (o *Outcome) served() bool { return !o.losing && o.Throughput > 0 }

// observation is what a search needs of one request. Times are seconds from the start of the probe.
type observation struct {
	due, firstOutput, end float64
	tokens                float64
	// strain is the request's worst value over its limit, and worst says which that is.
	strain        float64
	worst         string
	opening, lost bool
}

// Tally gathers the rows of one probe, in any order.
type Tally struct {
	step   Step
	slo    *pb.Slo
	limits []string
	// speed is set on a frontier, where a request's strain is its pace.
	speed float64

	requests       []observation
	lost, missed   int
	abandoned      bool
	asked, counted float64
}

// NewTally starts a probe.
func (s Search) NewTally(step Step) *Tally {
	t := &Tally{step: step, slo: s.slo, limits: slices.Sorted(maps.Keys(s.slo.GetLimits()))}
	if s.speeds != nil {
		t.speed = s.speeds[0]
	}
	return t
}

// Add keeps nothing of the row itself.
func (t *Tally) Add(row *pb.Row) {
	o := observation{
		due:         float64(row.StartUs-row.GetLatenessUs()) / 1e6,
		firstOutput: float64(row.StartUs+cmp.Or(row.GetFirstOutputUs(), row.EndUs)) / 1e6,
		end:         float64(row.StartUs+row.EndUs) / 1e6,
		opening:     row.Turn <= 1 && row.RootCaseId == "",
	}
	if row.Ok {
		o.tokens = float64(row.GetCompletionTokens())
	}
	o.strain, o.worst = t.strainOf(row)
	o.lost = o.worst == Failures || o.worst == BlankAnswers
	t.requests = append(t.requests, o)
	if o.lost {
		t.lost++
	}
	if o.strain > 1 {
		t.missed++
	}
	if !row.Ok && row.Cause == pb.Cause_CAUSE_TIMEOUT {
		t.abandoned = true
	}
	if asked := owedTokens(row); row.Ok && asked > 0 && row.CompletionTokens != nil {
		t.asked += float64(asked)
		t.counted += float64(min(asked, *row.CompletionTokens))
	}
}

// owedTokens is zero for an answer that came to a natural end.
func owedTokens(row *pb.Row) uint32 {
	if row.FinishReason == "length" {
		return cmp.Or(row.AskedCompletionTokens, row.MaxTokens)
	}
	return row.AskedCompletionTokens
}

func (t *Tally) strainOf(row *pb.Row) (strain float64, worst string) {
	switch {
	case !row.Ok:
		return math.Inf(1), Failures
	case isBlank(row):
		return math.Inf(1), BlankAnswers
	case t.speed > 0:
		return paceOf(metric.Request{Row: row})
	}
	for _, name := range t.limits {
		ratio := max(leastStrain, metric.Request{Row: row}.Objective(name)/t.slo.Limits[name])
		if math.IsNaN(ratio) {
			return math.Inf(1), name + UnknownSuffix
		}
		if ratio > strain {
			strain = ratio
			worst = name
		}
	}
	return strain, worst
}

// isBlank reports whether a stream had nothing that prints. A single token may well be a space.
func isBlank(row *pb.Row) bool {
	prints := func(size uint32) bool { return size > 0 }
	isSpace := len(row.ChunkBytes) > 0 && row.MaxTokens != 1 && !slices.ContainsFunc(row.ChunkBytes, prints)
	return row.FinishReason != "" && (row.FirstOutputUs == nil || isSpace)
}

// allowance is how many of so many requests may miss.
func (t *Tally) allowance(requests int) int {
	return int((1-t.slo.GetAttainment())*float64(requests) + 1e-9)
}

// CannotPass reports whether sending more would tell nothing new. It keeps a server that hangs from costing a timeout
// for each request.
func (t *Tally) CannotPass() bool {
	requests := max(t.step.Requests, len(t.requests))
	// Misses in the part that is not judged prove nothing.
	return t.lost > t.allowance(requests) || t.step.verdictOnly && t.missed > t.allowance(requests)+requests/5
}

// Outcome judges the probe. cutShort says that it stopped sending, and history holds the probes before it.
func (t *Tally) Outcome(cutShort bool, history []Outcome) Outcome {
	o := Outcome{
		Probe: t.step.Probe, Planned: t.step.Requests, Abandoned: t.abandoned, delivered: t.counted / t.asked,
		Margin: math.Inf(1), Worst: Failures, Throughput: metric.Null,
		Pace: math.Inf(1), bestPace: math.Inf(1), requests: len(t.requests), number: len(history),
		losing: t.lost > t.allowance(max(t.step.Requests, len(t.requests))),
	}
	if len(t.requests) == 0 {
		return o
	}
	var arrivals, firstOutputs []float64
	for _, request := range t.requests {
		o.bestPace = min(o.bestPace, request.strain)
		if request.opening {
			arrivals = append(arrivals, request.due)
		}
		if request.opening && !request.lost {
			firstOutputs = append(firstOutputs, request.firstOutput)
		}
	}
	o.Cases = len(arrivals)
	o.Served = len(firstOutputs)
	if o.Streams > 0 {
		o.Throughput = steadyRate(firstOutputs, int(o.Streams))
	}
	if cutShort || o.losing || len(arrivals) == 0 {
		t.judge(&o, t.requests)
		o.Margin = math.Inf(1)
		return o
	}
	slices.Sort(arrivals)
	if t.speed > 0 {
		t.measureSteadyPart(&o, arrivals)
	} else {
		// The first fifth finds the server empty, or comes all at once.
		isEarly := func(request observation) bool { return request.due < arrivals[len(arrivals)/5] }
		t.judge(&o, slices.DeleteFunc(slices.Clone(t.requests), isEarly))
	}
	o.allowForShortAnswers(history)
	return o
}

// judge returns the attainment quantile of the strains.
func (t *Tally) judge(o *Outcome, requests []observation) (strain float64) {
	slices.SortFunc(requests, func(a, b observation) int {
		return cmp.Or(cmp.Compare(a.strain, b.strain), cmp.Compare(a.worst, b.worst))
	})
	quantile := requests[max(0, len(requests)-1-t.allowance(len(requests)))]
	scale := cmp.Or(t.speed, 1)
	o.Margin = math.Log(quantile.strain * scale)
	o.Worst = quantile.worst
	within := slices.IndexFunc(requests, func(request observation) bool { return request.strain*scale > 1 })
	o.Attainment = 1
	if within >= 0 {
		o.Attainment = float64(within) / float64(len(requests))
	}
	return quantile.strain
}

// allowForShortAnswers denies a server the load that it sheds by cutting answers. One that cuts them with a single
// stream too has a habit, which the analysis sizes against the baseline.
func (o *Outcome) allowForShortAnswers(history []Outcome) {
	if len(history) == 0 || !(history[0].delivered >= honouredShare && o.delivered < 1) {
		return
	}
	o.Throughput *= o.delivered
	if o.delivered < leastDelivered {
		o.Margin = math.Inf(1)
		o.Pace = math.Inf(1)
		o.Worst = ShortAnswers
		o.losing = true
	}
}

// steadyRate is the rate of some times, less the first and the last eighth. Streams move in waves, so it runs from the
// mean time of some whole waves to that of later ones.
func steadyRate(times []float64, streams int) float64 {
	slices.Sort(times)
	width := max(1, len(times)/8/streams) * streams
	apart := (len(times) - 3*width) / streams * streams
	if apart <= 0 {
		return metric.Null
	}
	early := times[width : 2*width]
	late := times[width+apart : 2*width+apart]
	return float64(apart) / max(1e-6, stats.Mean(late)-stats.Mean(early))
}
