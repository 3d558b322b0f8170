package analysis

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// schedule expands a real plan of the given number of arms, each lane being the body of a mapping.
func schedule(t testing.TB, seed uint64, arms int, rest string, lanes ...string) *pb.Schedule {
	t.Helper()
	plan := &strings.Builder{}
	fmt.Fprintf(plan, "version: 1\nserver: {command: serve}\n%s\narms:\n", rest)
	for arm := range arms {
		fmt.Fprintf(plan, "  - {name: %c}\n", 'a'+arm)
	}
	plan.WriteString("lanes:\n")
	for i, lane := range lanes {
		fmt.Fprintf(plan, "  - {name: l%d, workload: {use: synthetic}, %s}\n", i, lane)
	}
	s, err := plans.Expand(&pb.Plan{Text: []byte(plan.String())}, plans.Options{Seed: seed})
	Must(t, err)
	return s
}

// place says which request a row is of.
type place struct {
	block               *pb.Block
	arm, position, lane int
	index               int
}

// model is an experiment whose rows are made up. fill gets a completed row of one second, to change as it likes.
type model struct {
	schedule *pb.Schedule
	fill     func(place, *pb.Row)
	// order, if set, gives the cases of a phase in the order of their rows.
	order func(place, int) []int
	agent func(*pb.Block) string
}

var caseIDs = func() (ids [4096]string) {
	for i := range ids {
		ids[i] = fmt.Sprint("case-", i)
	}
	return ids
}()

func (m model) attempt(block *pb.Block) *pb.Attempt {
	a := &pb.Attempt{Key: &pb.AttemptKey{Block: block.Number, Attempt: 1}, State: pb.AttemptState_ATTEMPT_STATE_COMPLETE}
	if m.agent != nil {
		a.AgentId, a.AgentName = m.agent(block), m.agent(block)
	}
	return a
}

func (m model) snapshot() *pb.Snapshot {
	s := &pb.Snapshot{Schedule: m.schedule, Experiment: &pb.Experiment{State: pb.ExperimentState_EXPERIMENT_STATE_FINISHED}}
	for _, block := range m.schedule.Blocks {
		s.Attempts = append(s.Attempts, m.attempt(block))
	}
	return s
}

func (m model) analyze(t testing.TB) *Document {
	t.Helper()
	d, err := Analyze(m.snapshot(), m.records)
	Must(t, err)
	return d
}

func (m model) records(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		block := m.schedule.Blocks[attempt.Key.Block-1]
		for position, i := range block.Incarnations {
			launch := &pb.Launch{Arm: i.Arm, UnixUs: int64(100*int(block.Number) + position)}
			yield(&pb.Record{Incarnation: i.Name, Body: &pb.Record_Launch{Launch: launch}}, nil)
			for _, lane := range block.Lanes {
				m.pass(place{block: block, arm: int(i.Arm), position: position, lane: int(lane)}, func(r *pb.Record) {
					r.Incarnation = i.Name
					yield(r, nil)
				})
			}
		}
	}
}

func (m model) pass(at place, emit func(*pb.Record)) {
	lane := m.schedule.Lanes[at.lane]
	phase := lane.Phases[0]
	emit(&pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: &pb.PhaseStart{Lane: lane.Name, Phase: phase.Name, Cases: phase.Requests}}})
	var order []int
	if m.order != nil {
		order = m.order(at, int(phase.Requests))
	}
	row, wallUs, started := &pb.Row{}, int64(0), uint32(0)
	record := &pb.Record{Body: &pb.Record_Row{Row: row}}
	for i := 0; i < int(phase.Requests) || wallUs < lane.DurationUs; i++ {
		if at.index = i; order != nil {
			at.index = order[i]
		}
		*row = pb.Row{Lane: lane.Name, Phase: phase.Name, CaseId: caseIDs[at.index], Turn: 1, Ok: true, EndUs: 1e6}
		m.fill(at, row)
		wallUs, started = wallUs+row.EndUs, started+1
		emit(record)
	}
	emit(&pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: &pb.PhaseEnd{Lane: lane.Name, Phase: phase.Name, Started: started, WallUs: &wallUs, PeakInFlight: 1}}})
}

func scale(row *pb.Row, factor float64) { row.EndUs = int64(math.Round(float64(row.EndUs) * factor)) }

// noiseAt is a normal draw that depends only on its arguments.
func noiseAt(seed uint64, at place, index int) float64 {
	return rand.New(rand.NewPCG(seed, uint64(at.block.Number)<<40|uint64(at.position)<<32|uint64(at.lane)<<20|uint64(index+1))).NormFloat64()
}

// noisy gives B an effect, under launch and request noise.
func noisy(seed uint64, effect, launch, request float64) func(place, *pb.Row) {
	return func(at place, row *pb.Row) {
		scale(row, math.Pow(1+effect, float64(min(1, at.arm)))*math.Exp(launch*noiseAt(seed, at, -1)+request*noiseAt(seed, at, at.index)))
	}
}
