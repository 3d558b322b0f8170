package stream

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestTheDecodeIntervalEndsAtTheFinishReason(t *testing.T) {
	silent := func(ms int64) arrival { return delta(ms, `"content": ""`) }
	for name, c := range map[string]struct {
		arrivals         []arrival
		tpot, lastOutput float64
	}{
		"tokens without text": {
			[]arrival{token(100), token(130), silent(160), silent(190), finish(220, "length", 5)}, 0.030, 0.130,
		},
		"a finish reason that comes early": {
			[]arrival{
				token(100), {110, `data: {"choices": [{"finish_reason": "stop"}]}` + "\n\n"}, token(200),
				{200, `data: {"usage": {"completion_tokens": 2}}` + "\n\n"},
			}, 0.100, 0.200,
		},
		"one chunk":            {[]arrival{token(100), finish(200, "length", 5)}, null, 0.100},
		"events in one write":  {[]arrival{token(100), token(100), token(100), finish(100, "length", 3)}, null, 0.100},
		"then a late finish":   {[]arrival{token(100), token(100), token(100), finish(150, "length", 3)}, null, 0.100},
		"two writes, 1 ms off": {[]arrival{token(100), token(101), finish(101, "length", 128)}, null, 0.101},
	} {
		t.Run(name, func(t *testing.T) {
			row, _ := play(c.arrivals...)
			request := metric.Request{Row: row}
			Equal(t, "tpot", fmt.Sprintf("%.4f", metric.TPOT.Of(request)), fmt.Sprintf("%.4f", c.tpot))
			Near(t, "last_output", metric.Find("last_output").Of(request), c.lastOutput, 1e-9)
		})
	}
}

func TestARowWithoutTheFinishTimeEndsAtItsLastOutput(t *testing.T) {
	row, _ := play(token(100), token(130), finish(220, "length", 4))
	row.FinishUs = nil
	Near(t, "tpot", metric.TPOT.Of(metric.Request{Row: row}), 0.010, 1e-9)
}

func TestChunksAreSizedByWhatPrints(t *testing.T) {
	row, _ := play(
		delta(10, `"content": " \n\u200b"`),
		delta(20, `"reasoning": " hm "`),
		delta(30, `"tool_calls": [{"function": {"name": "add", "arguments": "{ }"}}]`),
		delta(40, `"content": " né"`),
		finish(40, "stop", 4),
	)
	Equal(t, "sizes", fmt.Sprint(row.ChunkBytes), "[0 2 5 3]")
	Equal(t, "first visible", row.GetFirstVisibleUs(), 10_000)
	Equal(t, "first text", row.GetFirstTextUs(), 40_000)
}

func TestOutputThatCameAtOnceDoesNotEscapeAnSLO(t *testing.T) {
	noUsage := arrival{20, `data: {"choices": [{"finish_reason": "stop"}]}` + "\n\n"}
	slo := &pb.Slo{Limits: map[string]float64{"tpot": 0.010}}
	for name, c := range map[string]struct {
		arrivals []arrival
		within   float64
	}{
		"held until the end":       {[]arrival{token(2000), token(2000), finish(2000, "length", 100)}, 0},
		"fast at its slowest":      {[]arrival{token(500), token(500), finish(500, "length", 100)}, 1},
		"one speculative step":     {[]arrival{token(2000), finish(2000, "length", 4)}, 1},
		"paced, with no usage":     {[]arrival{token(10), token(20), noUsage}, null},
		"paced, and past the goal": {[]arrival{token(10), token(30), finish(30, "length", 2)}, 0},
	} {
		row, _ := play(c.arrivals...)
		Equal(t, name, fmt.Sprint(metric.Attainment.Of(metric.Request{Row: row, SLO: slo})), fmt.Sprint(c.within))
	}
}
