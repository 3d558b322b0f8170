package analysis

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const everyStat = `blocks: 3
gates: [{max_regression: 3%}, {stat: median, max_regression: 3%}, {stat: p90, max_regression: 3%}]`

type effectCheck func(before, after *document.Effect)

// forRandomExperiments checks that change leaves the effect on each statistic as expect says.
func forRandomExperiments(t *testing.T, change func(m *model), expect effectCheck) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := model{schedule: schedule(t, seed, 2, everyStat, "requests: 11")}
		m.fill = noisy(seed, random.Float64()*0.4-0.2, random.Float64()/10, random.Float64()/5)
		before := m.analyze(t)
		change(&m)
		for i, after := range m.analyze(t).Lanes["l0"].Effects[:3] {
			expect(before.Lanes["l0"].Effects[i], after)
		}
	}
}

func unchanged(t *testing.T) effectCheck {
	return func(before, after *document.Effect) {
		Equal(t, "change", after.Change, before.Change)
		Near(t, "low", after.Low, float64(before.Low), 1e-9)
		Near(t, "high", after.High, float64(before.High), 1e-9)
	}
}

func TestRowOrderDoesNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	forRandomExperiments(t, func(m *model) { m.order = random.Perm }, unchanged(t))
}

func TestTheUnitOfTimeDoesNotMatter(t *testing.T) {
	forRandomExperiments(t, func(m *model) {
		fill := m.fill
		m.fill = func(at place, row *pb.Row) {
			fill(at, row)
			row.EndUs *= 1000
		}
	}, unchanged(t))
}

func swapArms(m *model) {
	m.schedule = proto.CloneOf(m.schedule)
	for _, block := range m.schedule.Blocks {
		for _, launch := range block.Incarnations {
			launch.Arm = 1 - launch.Arm
		}
	}
	fill := m.fill
	m.fill = func(at place, row *pb.Row) {
		at.arm = 1 - at.arm
		fill(at, row)
	}
}

func TestSwappingArmsMirrorsTheAnswer(t *testing.T) {
	forRandomExperiments(t, swapArms, func(before, after *document.Effect) {
		Near(t, "the product of the ratios", (1+before.Percent/100)*(1+after.Percent/100), 1, 1e-9)
		Near(t, "the product of opposite bounds", (1+before.Low/100)*(1+after.High/100), 1, 1e-9)
	})
}

// degenerate fills rows with zeros, ones and nulls.
func degenerate(seed uint64) filler {
	random := rand.New(rand.NewPCG(seed, 0))
	count := func() *uint32 {
		return []*uint32{nil, new(uint32(0)), new(uint32(1)), new(uint32(7))}[random.IntN(1+int(seed%4))]
	}
	return func(_ place, row *pb.Row) {
		row.Ok = seed%3 > 0 || random.IntN(2) == 0
		row.Cause = pb.Cause(random.IntN(3))
		row.EndUs = random.Int64N(2)
		row.PromptTokens = count()
		row.CompletionTokens = count()
		row.CachedTokens = count()
		row.MaxTokens = random.Uint32N(3)
		row.FinishReason = []string{"", "length"}[random.IntN(2)]
		row.GapsUs = slices.Repeat([]uint64{100 * random.Uint64N(2)}, random.IntN(3))
		row.ChunkBytes = slices.Repeat([]uint32{random.Uint32N(2)}, random.IntN(4))
		if n := count(); n != nil {
			row.FirstOutputUs = new(int64(*n))
			row.Passed = new(*n > 0)
		}
	}
}

func TestAnyRowsGiveAStatedResult(t *testing.T) {
	gates := "blocks: 2\ngates:\n  - {metric: tpot, max: 1s}\n  - {metric: attainment, min: 1%}\n"
	for _, m := range metric.All {
		if m.Better != metric.Neither && m.YieldedBy(false) {
			gates += "  - {metric: " + m.Name + ", max_regression: 5%}\n"
		}
	}
	s := schedule(t, 1, 2, gates, "requests: 2, slo: {ttft: 1s, tpot: 1s}, max_failures: 16")
	for seed := range uint64(200) {
		d := model{schedule: s, fill: degenerate(seed)}.analyze(t)
		encoded, err := json.Marshal(d)
		Must(t, err)
		if bytes.Contains(encoded, []byte("NaN")) || bytes.Contains(encoded, []byte("Inf")) {
			t.Fatalf("seed %d: a number is not finite in %q or %q", seed, d.Reasons, d.Warnings)
		}
		for _, gate := range d.Gates {
			bounded := gate.Low.Known() && gate.High.Known()
			if gate.Reason == "" || gate.Verdict == document.Pass && !bounded {
				t.Fatalf("seed %d: %+v", seed, gate)
			}
		}
	}
}
