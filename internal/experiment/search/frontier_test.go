package search

import (
	"cmp"
	"fmt"
	"math"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// model is a server whose streams move in step. speed gives each user's tokens/s, and zero fails the requests.
type model struct {
	speed func(streams float64) float64
	// A case has so many turns, each after think seconds.
	turns int
	think float64
}

const modelTokens = 100

// batching halves its speed at 21 streams, and queues those past its slots.
func batching(slots float64) func(float64) float64 {
	return func(n float64) float64 { return 200 / (1 + 0.05*(min(n, slots)-1)) * min(1, slots/n) }
}

func (m model) send(step Step, add func(*pb.Row)) {
	streams, turns := int(step.Streams), max(1, m.turns)
	speed := m.speed(float64(streams))
	seconds := modelTokens / cmp.Or(speed, modelTokens)
	for i := range step.Requests {
		for turn := range turns {
			add(&pb.Row{
				Ok: speed > 0, Turn: uint32(turn + 1), CompletionTokens: new(uint32(modelTokens)),
				StartUs: int64(1e6 * float64(i/streams*turns+turn) * (seconds + m.think)), EndUs: int64(1e6 * seconds),
			})
		}
	}
}

func frontierOf(speeds ...float64) Search {
	var lanes []*pb.Lane
	for _, speed := range speeds {
		lanes = append(lanes,
			&pb.Lane{Search: &pb.Search{}, Frontier: &pb.Frontier{Speed: speed}, Phases: []*pb.Phase{{}}})
	}
	return Of(lanes...)
}

func (m model) search(speeds ...float64) (history []Outcome) {
	s := frontierOf(speeds...)
	for step := s.Next(nil); step != nil; step = s.Next(history) {
		tally := s.NewTally(*step)
		m.send(*step, tally.Add)
		history = append(history, tally.Outcome(false, history))
	}
	return history
}

// truth tries every load, in tenths of a stream.
func (m model) truth(speed float64) (highest float64) {
	for n := 1.0; n <= 600; n += 0.1 {
		if each := m.speed(n); each >= speed {
			highest = max(highest, n*modelTokens/(modelTokens/each+m.think))
		}
	}
	return highest
}

func tokenRateOf(r Result) float64 { return r.Pass.tokens / r.Seconds }

func TestAFrontierIsFoundOnEveryShapeOfServer(t *testing.T) {
	speeds := []float64{20, 45, 70, 100, 150}
	for _, knee := range []float64{12, 21, 32, 41, 50} {
		for name, m := range map[string]model{
			"a queue":                   {speed: batching(knee)},
			"think time":                {speed: batching(knee), turns: 5, think: 1},
			"full speed up to the knee": {speed: func(n float64) float64 { return 151 * min(1, knee/n) }},
			"a peak":                    {speed: func(n float64) float64 { return batching(knee)(n) * min(1, knee/n) }},
			"failures past the knee": {speed: func(n float64) float64 {
				if n > knee {
					return 0
				}
				return batching(knee)(n)
			}},
			"a step past the knee": {speed: func(n float64) float64 {
				if n > knee {
					return 69 * min(1, 2*knee/n)
				}
				return 151
			}},
			"a slow lone stream": {speed: func(n float64) float64 { return batching(knee)(n) * min(1, n/2) }},
		} {
			history := m.search(speeds...)
			for _, speed := range speeds {
				what := fmt.Sprintf("%s, knee at %g, %g tokens/s", name, knee, speed)
				r := frontierOf(speed).Conclude(history)
				if r.Pass == nil {
					t.Fatalf("%s: nothing was found: %s", what, r.LimitedBy)
				}
				Near(t, what, tokenRateOf(r), m.truth(speed), 0.03*m.truth(speed))
				Equal(t, what+": the probe behind the figure", r.Pass.Kind, Trial)
			}
		}
	}
}

func TestFiveSpeedsTakeUnderTwiceTheProbesOfOne(t *testing.T) {
	for _, knee := range []float64{12, 21, 27, 32, 41, 50, 90} {
		m := model{speed: batching(knee)}
		five, one := len(m.search(20, 45, 70, 100, 150)), len(m.search(70))
		t.Logf("knee at %g: %d probes, and %d for the middle speed", knee, five, one)
		AtMost(t, fmt.Sprint("probes with a knee at ", knee), five, 2*one-1)
	}
}

func TestAFrontierSaysWhatLimitedIt(t *testing.T) {
	for name, c := range map[string]struct {
		server     func(float64) float64
		speed      float64
		limitedBy  string
		found      bool
		mostProbes int
	}{
		"no load reaches the speed":   {batching(16), 300, "user_tps", false, 2},
		"every request fails":         {func(float64) float64 { return 0 }, 50, Failures, false, 2},
		"the server is full first":    {batching(16), 0.1, Throughput, true, 8},
		"every load reaches it":       {func(float64) float64 { return 100 }, 50, Range, true, 13},
		"the speed is lost with load": {batching(64), 100, "user_tps", true, 8},
	} {
		history := model{speed: c.server}.search(c.speed)
		r := frontierOf(c.speed).Conclude(history)
		Equal(t, name+": limited by", r.LimitedBy, c.limitedBy)
		Equal(t, name+": a figure", !math.IsNaN(r.Seconds), c.found)
		AtMost(t, name+": probes", len(history), c.mostProbes)
	}
}

func TestAFrontierThatWasNotClosedInOnHasNoFigure(t *testing.T) {
	history := model{speed: batching(64)}.search(100)
	r := frontierOf(100).Conclude(history[:6])
	Equal(t, "limited by", r.LimitedBy, Unsettled)
	Equal(t, "a figure", math.IsNaN(r.Seconds), true)
}

func TestALittleMoreTimeCostsMuchThroughput(t *testing.T) {
	m := model{speed: batching(64)}
	slower := model{speed: func(n float64) float64 { return m.speed(n) / 1.05 }}
	history := m.search(150)
	Near(t, "the loss", frontierOf(150).LossIfSlower(history, math.Log(1.05)),
		math.Log(m.truth(150)/slower.truth(150)), 0.02)
	Equal(t, "no load would give the speed", math.IsInf(frontierOf(150).LossIfSlower(history, 1), 1), true)
}
