package analysis

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// schedule expands a real plan of the given number of arms, each lane being the body of a mapping.
func schedule(t testing.TB, seed uint64, arms int, rest string, lanes ...string) *pb.Schedule {
	t.Helper()
	const costs = "gpus: 1, cost_per_hour: 1"
	plan := &strings.Builder{}
	fmt.Fprintf(plan, "version: 1\nserver: {command: serve, teardown: clean, %s}\n%s\narms:\n", costs, rest)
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
	attempt             uint32
	arm, position, lane int
	index               int
}

// filler gets a completed row of one second, to change as it likes.
type filler func(place, *pb.Row)

// model is an experiment whose rows are made up.
type model struct {
	schedule *pb.Schedule
	fill     filler
	// order, if set, gives the cases of a phase in the order of their rows.
	order func(cases int) []int
	agent func(*pb.Block) string
	// turns, if set, makes a conversation of so many requests.
	turns uint32
	// around, if set, gives the other records of a launch.
	around func(place) []*pb.Record
	// finish, if set, adds to the end of a phase.
	finish func(place, *pb.PhaseEnd)
}

var caseIDs = func() (ids [4096]string) {
	for i := range ids {
		ids[i] = fmt.Sprint("case-", i)
	}
	return ids
}()

func (m model) attempt(block *pb.Block) *pb.Attempt {
	attempt := &pb.Attempt{Key: &pb.AttemptKey{Block: block.Number, Attempt: 1}, State: experiment.AttemptComplete}
	if m.agent != nil {
		attempt.AgentId = m.agent(block)
		attempt.AgentName = m.agent(block)
		attempt.AgentLabels = map[string]string{experiment.GPUModelLabel: "H100"}
	}
	return attempt
}

func (m model) snapshot() *pb.Snapshot {
	s := &pb.Snapshot{Schedule: m.schedule, Experiment: &pb.Experiment{State: experiment.Finished}}
	for _, block := range m.schedule.Blocks {
		s.Attempts = append(s.Attempts, m.attempt(block))
	}
	return s
}

func (m model) analyze(t testing.TB) *document.Document {
	t.Helper()
	return m.analyzeSnapshot(t, m.snapshot())
}

func (m model) analyzeSnapshot(t testing.TB, snapshot *pb.Snapshot) *document.Document {
	t.Helper()
	d, err := Analyze(snapshot, m.records)
	Must(t, err)
	return d
}

// stoppingEarly analyses the blocks that the controller would have run.
func (m model) stoppingEarly(t testing.TB) *document.Document {
	t.Helper()
	snapshot := m.snapshot()
	snapshot.Attempts = snapshot.Attempts[:m.runToVerdict(t, estimate.Alpha(m.schedule)).Blocks]
	return m.analyzeSnapshot(t, snapshot)
}

// runToVerdict adds blocks until the gates are decided. It is Decided without reading earlier blocks again.
func (m model) runToVerdict(t testing.TB, alpha float64) *tally.Collector {
	c := tally.New(m.schedule, tally.ForGates)
	for _, block := range m.schedule.Blocks {
		Must(t, c.AddAttempt(m.attempt(block), m.records))
		isInterim := block.Repeat >= m.schedule.MinRepeats && block.Repeat < m.schedule.MaxRepeats
		if isInterim && judge.All(c, alpha).Decided() {
			break
		}
	}
	return c
}

func (m model) records(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		block := experiment.BlockOf(m.schedule, attempt)
		wanted := true
		for position, spec := range block.Incarnations {
			emit := func(record *pb.Record) {
				record.Incarnation = spec.Name
				wanted = wanted && yield(record, nil)
			}
			at := place{block: block, attempt: attempt.Key.Attempt, arm: int(spec.Arm), position: position}
			m.launch(at, emit)
		}
	}
}

func (m model) launch(at place, emit func(*pb.Record)) {
	launch := &pb.Launch{Arm: uint32(at.arm), UnixUs: int64(100*int(at.block.Number) + at.position)}
	emit(&pb.Record{Body: &pb.Record_Launch{Launch: launch}})
	if m.around != nil {
		for _, record := range m.around(at) {
			emit(record)
		}
	}
	for _, lane := range at.block.Lanes {
		at.lane = int(lane)
		m.phase(at, emit)
	}
}

func (m model) phase(at place, emit func(*pb.Record)) {
	lane := m.schedule.Lanes[at.lane]
	phase := lane.Phases[0]
	turns := max(1, m.turns)
	start := &pb.PhaseStart{Lane: lane.Name, Phase: phase.Name, Cases: phase.Requests / turns}
	emit(&pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
	var order []int
	if m.order != nil {
		order = m.order(int(phase.Requests))
	}
	end := &pb.PhaseEnd{Lane: lane.Name, Phase: phase.Name, WallUs: new(int64(0)), PeakInFlight: 1}
	row := &pb.Row{}
	record := &pb.Record{Body: &pb.Record_Row{Row: row}}
	for i := 0; i < int(phase.Requests) || *end.WallUs < lane.DurationUs; i++ {
		at.index = i
		if order != nil {
			at.index = order[i]
		}
		*row = pb.Row{
			Lane: lane.Name, Phase: phase.Name, CaseId: caseIDs[at.index/int(turns)], Turn: 1 + uint32(at.index)%turns,
			Ok: true, StartUs: *end.WallUs, EndUs: 1e6,
		}
		m.fill(at, row)
		*end.WallUs += row.EndUs
		if row.Turn == 1 {
			end.Started++
		}
		emit(record)
	}
	if m.finish != nil {
		m.finish(at, end)
	}
	emit(&pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
}

func scale(row *pb.Row, factor float64) { row.EndUs = int64(math.Round(float64(row.EndUs) * factor)) }

// randomAt depends only on its arguments. An index of -1 stands for the launch.
func randomAt(seed uint64, at place, index int) *rand.Rand {
	stream := uint64(at.block.Number)<<40 | uint64(at.position)<<32 | uint64(at.lane)<<20 | uint64(index+1)
	return rand.New(rand.NewPCG(seed, stream))
}

func noiseAt(seed uint64, at place, launch, request float64) float64 {
	return math.Exp(launch*randomAt(seed, at, -1).NormFloat64() + request*randomAt(seed, at, at.index).NormFloat64())
}

// noisy gives the candidates an effect, under launch and request noise.
func noisy(seed uint64, effect, launch, request float64) filler {
	return func(at place, row *pb.Row) {
		scale(row, math.Pow(1+effect, float64(min(1, at.arm)))*noiseAt(seed, at, launch, request))
	}
}

// answer is a stream of equal chunks, one a token.
type answer struct {
	ttftMs, tpotMs float64
	tokens         int
}

var usual = answer{ttftMs: 200, tpotMs: 20, tokens: 16}

func (a answer) times(factor float64) answer {
	a.ttftMs *= factor
	a.tpotMs *= factor
	return a
}

// write makes the row of the answer to a request for 16 tokens at most.
func (a answer) write(row *pb.Row) {
	first := int64(1000 * a.ttftMs)
	gap := int64(1000 * a.tpotMs)
	row.FirstOutputUs = new(first)
	row.FirstVisibleUs = new(first)
	row.FirstTextUs = new(first)
	row.GapsUs = slices.Repeat([]uint64{uint64(gap)}, a.tokens-1)
	row.ChunkBytes = slices.Repeat([]uint32{4}, a.tokens)
	row.EndUs = first + gap*int64(a.tokens-1)
	row.FinishUs = new(row.EndUs)
	row.FinishReason = "stop"
	row.PromptTokens = new(uint32(1000))
	row.CompletionTokens = new(uint32(a.tokens))
	row.MaxTokens = uint32(usual.tokens)
}

func fail(row *pb.Row, cause pb.Cause) {
	row.Ok = false
	row.Cause = cause
	row.Error = "it broke"
}

// effectsByCode gives the gravest effect of each code in a document.
func effectsByCode(d *document.Document) map[finding.Code]finding.Effect {
	effects := map[finding.Code]finding.Effect{}
	for _, f := range slices.Backward(d.Findings) {
		effects[f.Code] = f.Effect
	}
	return effects
}
