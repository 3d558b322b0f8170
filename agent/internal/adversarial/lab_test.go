package adversarial

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/canary"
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
	// replies changes its right answer to a question of the canary.
	replies func(r *response, question canary.Question)
}

var baseline = server{model: "m", ttft: 200, tpot: 20}

func (s server) respond(caseIndex int, luck float64, random *rand.Rand) *response {
	draw := func() float64 { return luck * math.Exp(noise*random.NormFloat64()) }
	r := generate(s.ttft*draw(), s.tpot*draw(), caseIndex, random)
	r.random = random
	for _, habit := range s.habits {
		habit(r, caseIndex)
	}
	return r
}

// answer gives the canary's record.
func (s server) answer(seed uint64, block *pb.Block) *pb.Canary {
	answered := &pb.Canary{}
	longest := canary.Longest{PromptTokens: promptTokens, OutputTokens: answerTokens}
	for _, question := range canary.Questions(seed, int(block.Number), longest) {
		r := &response{events: []event{{1, "It is "}, {2, question.Answer}}, natural: true, outputCount: 2}
		if question.Kind == canary.Open {
			r.sureness = 0.9
		}
		if s.replies != nil {
			s.replies(r, question)
		}
		row := &pb.Row{CaseId: question.ID, Category: string(question.Kind)}
		row.Passed = question.Score(row, r.read(row, s.model))
		answered.Rows = append(answered.Rows, row)
	}
	return answered
}

// trial is an experiment of two arms, which stops early as the controller would.
type trial struct {
	schedule *pb.Schedule
	arms     []server
	random   *rand.Rand
	records  map[uint32][]*pb.Record
}

func run(t *testing.T, seed uint64, lane, gate string, arms ...server) *document.Document {
	t.Helper()
	return runPlan(t, seed, fmt.Sprintf(`
blocks: {min: 2, max: 4}
canary: false
lanes: [{name: l, workload: {use: synthetic}, requests: %d, %s}]
gates: [{%s}]`, cases, lane, gate), arms...)
}

func runPlan(t *testing.T, seed uint64, rest string, arms ...server) *document.Document {
	t.Helper()
	plan := "version: 1\nserver: {command: serve}\narms: [{name: a}, {name: b}]" + rest
	schedule, err := plans.Expand(&pb.Plan{Text: []byte(plan)}, plans.Options{Seed: seed})
	Must(t, err)
	random := rand.New(rand.NewPCG(seed, 1))
	tr := &trial{schedule: schedule, arms: arms, random: random, records: map[uint32][]*pb.Record{}}
	snapshot := &pb.Snapshot{Schedule: schedule, Experiment: &pb.Experiment{State: experiment.Finished}}
	var looks analysis.Interim
	for _, block := range schedule.Blocks {
		tr.runBlock(block)
		key := &pb.AttemptKey{Block: block.Number, Attempt: 1}
		snapshot.Attempts = append(snapshot.Attempts, &pb.Attempt{Key: key, State: experiment.AttemptComplete})
		if block.Repeat < schedule.MinRepeats {
			continue
		}
		decided, err := looks.Decided(snapshot, tr.read, block.Repeat)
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
	for _, launch := range block.Incarnations {
		emit := func(record *pb.Record) {
			record.Incarnation = launch.Name
			tr.records[block.Number] = append(tr.records[block.Number], record)
		}
		arm := tr.arms[launch.Arm]
		luck := math.Exp(noise * tr.random.NormFloat64())
		emit(&pb.Record{Body: &pb.Record_Ready{Ready: &pb.Ready{Model: arm.model}}})
		for _, lane := range tr.schedule.Lanes {
			tr.runLane(lane, arm, luck, emit)
		}
		if tr.schedule.Canary {
			emit(&pb.Record{Body: &pb.Record_Canary{Canary: arm.answer(tr.schedule.Seed, block)}})
		}
	}
}

func (tr *trial) runLane(lane *pb.Lane, arm server, luck float64, emit func(*pb.Record)) {
	phase := lane.Phases[0]
	start := &pb.PhaseStart{Lane: lane.Name, Phase: phase.Name, Cases: phase.Requests}
	emit(&pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
	var wallUs int64
	for caseIndex := range int(phase.Requests) {
		row := arm.respond(caseIndex, luck, tr.random).row(caseIndex, arm.model)
		row.Lane = lane.Name
		row.Phase = phase.Name
		wallUs += row.ConnectUs + row.EndUs
		emit(&pb.Record{Body: &pb.Record_Row{Row: row}})
	}
	end := &pb.PhaseEnd{Lane: lane.Name, Phase: phase.Name, Started: phase.Requests, WallUs: &wallUs}
	emit(&pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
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
