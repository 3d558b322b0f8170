package analysis

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// stallingAfter holds the stream up once it has sent some chunks.
func stallingAfter(chunks int, ms int64) func(*pb.Row) {
	return func(row *pb.Row) {
		row.GapsUs[chunks-1] += uint64(1000 * ms)
		row.EndUs += 1000 * ms
		row.FinishUs = new(row.EndUs)
	}
}

func countingTheUsual(row *pb.Row) { row.CompletionTokens = new(uint32(usual.tokens)) }

// queued gives each request a wait of up to two seconds, and the candidate a pace of its own.
func queued(tpotMs float64) filler {
	return func(at place, row *pb.Row) {
		a := usual
		a.ttftMs += 2000 * randomAt(1, at, at.index).Float64()
		if at.arm == 1 {
			a.tpotMs = tpotMs
		}
		a.write(row)
	}
}

// The baseline begins after 200 ms, and its output takes 300.
func TestAStagedStream(t *testing.T) {
	against := func(candidate func(*pb.Row)) filler { return byArm(usual.write, candidate) }
	const passes, doubted = document.Pass, document.Inconclusive
	for name, c := range map[string]struct {
		metric  string
		fill    filler
		verdict document.Verdict
	}{
		"a quick replay":                    {"tpot", against(answer{500, 2, 16}.write), doubted},
		"a slow replay, long after":         {"tpot", against(answer{700, 7, 16}.write), doubted},
		"as fast, and a little later":       {"tpot", against(answer{400, 7, 16}.write), passes},
		"a little faster, and much later":   {"tpot", against(answer{700, 15, 16}.write), passes},
		"thrice as fast, behind a queue":    {"tpot", queued(7), passes},
		"ten times as fast, behind a queue": {"tpot", queued(2), passes},

		"a stock word":     {"ttft", against(answer{5, 20, 16}.with(stallingAfter(1, 300))), doubted},
		"a stock phrase":   {"visible_ttft", against(answer{5, 20, 16}.with(stallingAfter(6, 300))), doubted},
		"a drip of filler": {"ttft", against(answer{5, 20, 32}.with(countingTheUsual)), doubted},
		"a cached prompt":  {"ttft", against(answer{5, 20, 16}.write), passes},
		"a cached prompt, and a short hand-over": {
			"ttft", against(answer{5, 20, 16}.with(stallingAfter(1, 100))), passes,
		},
		"a hand-over after a whole prefill": {"ttft", against(answer{190, 20, 16}.with(stallingAfter(1, 300))), passes},
	} {
		s := schedule(t, 1, 2, "gates: [{max_regression: 3%}]", "requests: 20, primary_metric: "+c.metric)
		d := model{schedule: s, fill: c.fill}.analyze(t)
		Equal(t, fmt.Sprint(name, ", with ", d.Findings), d.Verdict, c.verdict)
	}
}
