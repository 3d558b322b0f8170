package plans

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// mixedPlan has the lanes chat, other and batch, with the given keys in the first and the last.
func mixedPlan(chat, batch string) string {
	return fmt.Sprintf(`version: 1
arms: [{name: a, command: serve}, {name: b, command: serve}]
isolation: lane
blocks: 1
lanes:
  - {name: chat, workload: {use: synthetic}, %s}
  - {name: other, workload: {use: synthetic}}
  - {name: batch, workload: {use: synthetic}, %s}
`, chat, batch)
}

func TestLanesThatRunTogetherShareALaunch(t *testing.T) {
	for _, c := range []struct{ chat, batch, selection, want string }{
		{"", "alongside: chat", "", "[chat batch] [other]"},
		{"alongside: batch", "", "", "[other] [batch chat]"},
		{"concurrency: [1, 8]", "alongside: chat", "", "[chat/c1 batch/with-c1] [chat/c8 batch/with-c8] [other]"},
		{"", "alongside: chat, rate: [1, 2]", "", "[chat/with-r1 batch/r1] [chat/with-r2 batch/r2] [other]"},
		{"concurrency: [1, 8]", "alongside: chat", `lanes: "chat/c8"`, "[chat/c8 batch/with-c8]"},
		{"", "alongside: chat", `lanes: "batch"`, "[chat batch]"},
	} {
		s, err := selected(t, mixedPlan(c.chat, c.batch), c.selection)
		Must(t, err)
		var blocks []string
		for _, block := range s.Blocks {
			var names []string
			for _, at := range block.Lanes {
				names = append(names, s.Lanes[at].Name)
				if len(block.Lanes) > 1 {
					Equal(t, "what it runs alongside", s.Lanes[at].Alongside, names[0])
				}
			}
			blocks = append(blocks, fmt.Sprint(names))
		}
		Equal(t, c.chat+c.batch+c.selection, strings.Join(blocks, " "), c.want)
	}
}

func TestLanesThatCannotRunTogetherAreOneFault(t *testing.T) {
	for _, c := range []struct{ chat, batch, cause string }{
		{"", "alongside: chta", `did you mean "chat"`},
		{"", "alongside: batch", "alongside itself"},
		{"alongside: other", "alongside: chat", "has alongside too"},
		{"rate: search, slo: {ttft: 1s}", "alongside: chat", "lane chat cannot run alongside another: it searches"},
		{"", "alongside: chat, cache: replay", "lane batch cannot run alongside another: a replay"},
		{"scrape: request", "alongside: chat", "count the other lane's requests"},
		{"divergence: true", "alongside: chat", "divergence is untimed"},
		{"rate: [1, 2]", "alongside: chat, concurrency: [1, 2]", "only one may"},
	} {
		faults := faultsOf(mixedPlan(c.chat, c.batch), Options{})
		Says(t, faults, c.cause)
		Equal(t, "faults in "+faults, strings.Count(faults, "plan.yaml:"), 1)
	}
}
