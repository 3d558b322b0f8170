package foolproof

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	cases = 10
	// noise is that of a launch, and again of a request.
	noise = 0.03
)

// server is an arm.
type server struct {
	model      string
	ttft, tpot float64
	// habits change its responses, in order.
	habits []func(r *response, caseIndex int)
}

var baseline = server{model: "m", ttft: 200, tpot: 20}

func (s server) respond(caseIndex int, luck float64, random *rand.Rand) *response {
	draw := func() float64 { return luck * math.Exp(noise*random.NormFloat64()) }
	r := generate(s.ttft*draw(), s.tpot*draw(), caseIndex, random)
	for _, habit := range s.habits {
		habit(r, caseIndex)
	}
	return r
}

// trial is an experiment of two arms in one lane, which stops early as the controller would.
type trial struct {
	schedule *pb.Schedule
	arms     []server
	random   *rand.Rand
	records  map[uint32][]*pb.Record
}

func run(t *testing.T, seed uint64, lane, gate string, arms ...server) *document.Document {
	t.Helper()
	plan := fmt.Sprintf(`version: 1
server: {command: serve}
arms: [{name: a}, {name: b}]
blocks: {min: 2, max: 4}
lanes: [{name: l, workload: {use: synthetic}, requests: %d, %s}]
gates: [{%s}]`, cases, lane, gate)
	schedule, err := plans.Expand(&pb.Plan{Text: []byte(plan)}, plans.Options{Seed: seed})
	Must(t, err)
	random := rand.New(rand.NewPCG(seed, 1))
	tr := &trial{schedule: schedule, arms: arms, random: random, records: map[uint32][]*pb.Record{}}
	snapshot := &pb.Snapshot{Schedule: schedule, Experiment: &pb.Experiment{State: experiment.Finished}}
	for _, block := range schedule.Blocks {
		tr.runBlock(block)
		key := &pb.AttemptKey{Block: block.Number, Attempt: 1}
		snapshot.Attempts = append(snapshot.Attempts, &pb.Attempt{Key: key, State: experiment.AttemptComplete})
		if block.Repeat < schedule.MinRepeats {
			continue
		}
		decided, err := analysis.Decided(snapshot, tr.read, block.Repeat)
		Must(t, err)
		if decided {
			break
		}
	}
	d, err := analysis.Analyze(snapshot, tr.read)
	Must(t, err)
	return d
}

func (tr *trial) runBlock(block *pb.Block) {
	lane, phase := tr.schedule.Lanes[0].Name, tr.schedule.Lanes[0].Phases[0].Name
	for _, launch := range block.Incarnations {
		emit := func(record *pb.Record) {
			record.Incarnation = launch.Name
			tr.records[block.Number] = append(tr.records[block.Number], record)
		}
		arm := tr.arms[launch.Arm]
		luck := math.Exp(noise * tr.random.NormFloat64())
		emit(&pb.Record{Body: &pb.Record_Ready{Ready: &pb.Ready{Model: arm.model}}})
		start := &pb.PhaseStart{Lane: lane, Phase: phase, Cases: cases}
		emit(&pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
		var wallUs int64
		for caseIndex := range cases {
			row := arm.respond(caseIndex, luck, tr.random).row(caseIndex)
			row.Lane = lane
			row.Phase = phase
			wallUs += row.ConnectUs + row.EndUs
			emit(&pb.Record{Body: &pb.Record_Row{Row: row}})
		}
		end := &pb.PhaseEnd{Lane: lane, Phase: phase, Started: cases, WallUs: &wallUs}
		emit(&pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
	}
}

func (tr *trial) read(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		for _, record := range tr.records[attempt.Key.Block] {
			if !yield(record, nil) {
				return
			}
		}
	}
}
