package report

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// moved is a change of so many milliseconds, give or take some, from a second.
func moved(part document.Part, ms, margin document.Number) document.PartChange {
	return document.PartChange{
		Part: part, Baseline: 1, Change: ms / 1000, Low: (ms - margin) / 1000, High: (ms + margin) / 1000,
	}
}

func causeIn(lane string, total document.PartChange, parts ...document.PartChange) document.Cause {
	return document.Cause{Lane: lane, Candidate: "B", Total: total, Parts: parts}
}

var (
	queued = causeIn("chat", moved(document.PartBeforeFirstToken, 592, 50),
		moved(document.PartQueue, 597, 50), moved(document.PartPrefill, -4, 9), moved(document.PartOutside, -1, 2))
	decodesFaster = causeIn("chat", moved(document.PartAfterFirstToken, -12.34, 1),
		moved(document.PartDecode, -12.3, 1), moved(document.PartOutside, -0.04, 1))
	slowerInAll = causeIn("long", moved(document.PartEndToEnd, 12_000, 900),
		moved(document.PartPrefill, 4000, 5000), moved(document.PartDecode, 6000, 900),
		moved(document.PartQueueOrOutside, 2000, 900))
)

func TestACauseIsSpelled(t *testing.T) {
	with := func(c document.Cause, change func(*document.Cause)) document.Cause {
		change(&c)
		return c
	}
	for want, c := range map[string]document.Cause{
		"Mean TTFT rose by 592 ms: queue +597 ms, prefill −4 ms.":                       queued,
		"Mean time after the first token fell by 12.3 ms per request: decode −12.3 ms.": decodesFaster,

		"Mean end-to-end latency rose by 12.0 s: decode +6.0 s, prefill +4.0 s (may be noise), " +
			"queue or outside the engine +2.0 s.": slowerInAll,
		"Mean TTFT rose by 592 ms at the first load tried: " +
			"queue +597 ms, prefill −4 ms; also decode +210 ms.": with(queued,
			func(c *document.Cause) {
				c.FirstProbe = true
				c.Upstream = []document.PartChange{moved(document.PartDecode, 210, 10)}
			}),
		"Mean TTFT rose by 592 ms: worker/3 takes 4.1 times as long as its peers; " +
			"SM clock in role worker 1980 MHz → 1410 MHz.": with(queued,
			func(c *document.Cause) {
				c.Parts = nil
				c.Counters = []document.CounterChange{
					{Name: metric.TimeAgainstPeers, Process: "worker/3", Baseline: 1, Value: 4.1},
					{Name: metric.SMClock, Process: "worker", Baseline: 1980, Value: 1410},
					{Name: metric.GaugeRunning, Baseline: 16, Value: 2},
				}
			}),
	} {
		Equal(t, "cause", spellCause(c), want)
	}
}

func TestTheLineExplainsWhatTheHeadlineSays(t *testing.T) {
	changes := []document.SettingChange{{Kind: "config", Name: "max_num_seqs", Baseline: "16", Value: "2"}}
	const changed = "Changed: max_num_seqs 16 → 2."
	all := []document.Cause{slowerInAll, decodesFaster, queued}
	for name, c := range map[string]struct {
		about  subject
		causes []document.Cause
		want   string
	}{
		"its own time": {subject{"B", "chat", "ttft", document.Worse}, all, spellCause(queued) + " " + changed},
		"a pace":       {subject{"B", "chat", "tpot", document.Better}, all, spellCause(decodesFaster) + " " + changed},
		"a rate": {
			subject{"B", "long", "output_tps", document.Worse}, all, spellCause(slowerInAll) + " " + changed,
		},
		"another lane": {
			subject{"B", "long", "e2e", document.Worse}, all[1:], "Lane chat: " + spellCause(queued) + " " + changed,
		},
		"a time that went the other way": {subject{"B", "chat", "ttft", document.Worse}, all[1:2], changed},
		"wrong answers":                  {subject{"B", "chat", "pass_rate", document.Worse}, all, changed},
		"no change to explain":           {subject{"B", "chat", "ttft", ""}, nil, ""},
	} {
		Equal(t, name, causeLine(c.about, document.Explanation{Causes: c.causes, Changes: changes}), c.want)
	}
}

func TestTheLineSaysWhereAContainerHidesTheCause(t *testing.T) {
	d := &document.Diagnosis{Causes: []document.Cause{queued}, InContainer: []string{"A"}}
	Equal(t, "line", causeLine(subject{"B", "chat", "ttft", document.Worse}, d.Of("B")),
		spellCause(queued)+" A container hides what ran inside it.")
}
