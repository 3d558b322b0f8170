package analysis

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/metric"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const everyStat = "blocks: 3\ngates: [{max_regression: 3%}, {stat: median, max_regression: 3%}, {stat: p90, max_regression: 3%}]"

// forRandomExperiments checks that change leaves the effect on each statistic as expect says.
func forRandomExperiments(t *testing.T, change func(m *model), expect func(before, after *Effect)) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := model{schedule: schedule(t, seed, 2, everyStat, "requests: 11"), fill: noisy(seed, random.Float64()*0.4-0.2, random.Float64()/10, random.Float64()/5)}
		before := m.analyze(t)
		change(&m)
		for i, after := range m.analyze(t).Lanes["l0"].Effects[:3] {
			expect(before.Lanes["l0"].Effects[i], after)
		}
	}
}

func unchanged(t *testing.T) func(before, after *Effect) {
	return func(before, after *Effect) {
		Equal(t, "change", after.Change, before.Change)
		Near(t, "low", after.Low, float64(before.Low), 1e-9)
		Near(t, "high", after.High, float64(before.High), 1e-9)
	}
}

func TestRowOrderDoesNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	forRandomExperiments(t, func(m *model) { m.order = func(_ place, n int) []int { return random.Perm(n) } }, unchanged(t))
}

func TestTheUnitOfTimeDoesNotMatter(t *testing.T) {
	forRandomExperiments(t, func(m *model) {
		fill := m.fill
		m.fill = func(at place, row *pb.Row) { fill(at, row); row.EndUs *= 1000 }
	}, unchanged(t))
}

func TestSwappingArmsMirrorsTheAnswer(t *testing.T) {
	forRandomExperiments(t, func(m *model) {
		fill := m.fill
		m.schedule = proto.CloneOf(m.schedule)
		for _, block := range m.schedule.Blocks {
			for _, i := range block.Incarnations {
				i.Arm = 1 - i.Arm
			}
		}
		m.fill = func(at place, row *pb.Row) { at.arm = 1 - at.arm; fill(at, row) }
	}, func(before, after *Effect) {
		Near(t, "the product of the ratios", (1+before.Percent/100)*(1+after.Percent/100), 1, 1e-9)
		Near(t, "the product of opposite bounds", (1+before.Low/100)*(1+after.High/100), 1, 1e-9)
	})
}

func TestAnyRowsGiveAStatedResult(t *testing.T) {
	gates := "blocks: 2\ngates:\n"
	for _, m := range metric.All {
		if m.Better != metric.Neither {
			gates += "  - {metric: " + m.Name + ", max_regression: 5%}\n"
		}
	}
	s := schedule(t, 1, 2, gates, "requests: 2, slo: {ttft: 1s, tpot: 1s}, max_failures: 16")
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		count := func() *uint32 {
			return []*uint32{nil, new(uint32(0)), new(uint32(1)), new(uint32(7))}[random.IntN(1+int(seed%4))]
		}
		d := model{schedule: s, fill: func(_ place, row *pb.Row) {
			row.Ok, row.EndUs, row.Cause = seed%3 > 0 || random.IntN(2) == 0, random.Int64N(2), pb.Cause(random.IntN(3))
			row.PromptTokens, row.CompletionTokens, row.CachedTokens, row.GapsUs = count(), count(), count(), make([]uint64, random.IntN(3))
			if n := count(); n != nil {
				row.FirstOutputUs, row.Passed = new(int64(*n)), new(*n > 0)
			}
		}}.analyze(t)
		encoded, err := json.Marshal(d)
		Must(t, err)
		Omits(t, string(encoded), "NaN", "Inf")
		for _, gate := range d.Gates {
			if gate.Reason == "" || gate.Verdict == Pass && !(gate.Low.Known() && gate.High.Known()) {
				t.Fatalf("seed %d: %+v", seed, gate)
			}
		}
	}
}
