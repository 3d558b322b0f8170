// Package resultstest makes up whole experiments from a seed, for the tests of what is made of one.
package resultstest

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The shape of every request.
const (
	PromptTokens = 100
	OutputTokens = 21
	TTFTUs       = 100_000
	GapUs        = 20_000
)

// Experiment describes one to make up. Its plan has the lane chat, of one warm-up and six measured requests.
type Experiment struct {
	// Slowdowns holds a factor on the times of each arm.
	Slowdowns []float64
	// Noise is the standard deviation of a further factor, drawn for each launch.
	Noise float64
	// Keys are further top-level keys of the plan.
	Keys string
	// Change, if set, may change any row.
	Change func(arm uint32, row *pb.Row)
}

// Bundle makes the experiment, finished. The test closes it.
func (e Experiment) Bundle(t testing.TB) *bundle.Bundle {
	t.Helper()
	snapshot := e.snapshot(t)
	draft, err := bundle.NewDraft(snapshot)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, draft.Close()) })
	random := rand.New(rand.NewPCG(1, 2))
	for _, attempt := range snapshot.Attempts {
		batch := &pb.RecordBatch{Key: attempt.Key}
		for _, launch := range experiment.BlockOf(snapshot.Schedule, attempt).Incarnations {
			slowdown := e.Slowdowns[launch.Arm] * math.Exp(e.Noise*random.NormFloat64())
			for _, record := range e.launch(snapshot.Schedule, launch.Arm, slowdown) {
				record.Incarnation = launch.Name
				record.Sequence = uint64(len(batch.Records) + 1)
				batch.Records = append(batch.Records, record)
			}
		}
		testkit.Must(t, draft.AddRecords(batch))
	}
	return &draft.Bundle
}

func (e Experiment) snapshot(t testing.TB) *pb.Snapshot {
	source := "version: 1\nseed: 1\n" + e.Keys + "\narms:\n"
	for _, name := range []string{"main", "patched", "other"}[:len(e.Slowdowns)] {
		source += fmt.Sprintf("  - {name: %s, command: 'serve --build %[1]s --port ${port}'}\n", name)
	}
	source += "lanes: [{name: chat, workload: {use: synthetic}, warmup: 1, requests: 6}]\n"
	plan := &pb.Plan{FileName: "sample.yaml", Text: []byte(source)}
	schedule, err := plans.Expand(plan, plans.Options{})
	testkit.Must(t, err)
	snapshot := &pb.Snapshot{Plan: plan, Schedule: schedule, Experiment: &pb.Experiment{
		Id:              "0123456789ab",
		Name:            schedule.Name,
		State:           experiment.Finished,
		SubmittedUnixUs: 1_800_000_000e6,
		EndedUnixUs:     1_800_000_600e6,
	}}
	for _, block := range schedule.Blocks {
		snapshot.Attempts = append(snapshot.Attempts, &pb.Attempt{
			Key:       &pb.AttemptKey{Experiment: snapshot.Experiment.Id, Block: block.Number, Attempt: 1},
			State:     experiment.AttemptComplete,
			AgentId:   "1",
			AgentName: "node1",
		})
	}
	return snapshot
}

func (e Experiment) launch(schedule *pb.Schedule, arm uint32, slowdown float64) []*pb.Record {
	launch := &pb.Launch{Arm: arm, UnixUs: 1_800_000_001e6, Command: schedule.Arms[arm].Command}
	ready := &pb.Ready{StartupUs: new(int64(2e6)), Engine: "vllm", Model: "tiny"}
	records := []*pb.Record{{Body: &pb.Record_Launch{Launch: launch}}, {Body: &pb.Record_Ready{Ready: ready}}}
	lane := schedule.Lanes[0]
	for _, phase := range lane.Phases {
		start := &pb.PhaseStart{Lane: lane.Name, Phase: phase.Name, Cases: phase.Requests}
		records = append(records, &pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
		var wallUs int64
		for i := range phase.Requests {
			row := newRow(fmt.Sprint("case-", i+1), slowdown)
			row.Lane = lane.Name
			row.Phase = phase.Name
			row.StartUs = wallUs
			if e.Change != nil {
				e.Change(arm, row)
			}
			wallUs += row.EndUs
			records = append(records, &pb.Record{Body: &pb.Record_Row{Row: row}})
		}
		end := &pb.PhaseEnd{
			Lane: lane.Name, Phase: phase.Name, Started: phase.Requests, WallUs: &wallUs, PeakInFlight: 1,
		}
		records = append(records, &pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
	}
	return append(records, &pb.Record{Body: &pb.Record_Stop{Stop: &pb.Stop{}}})
}

func newRow(caseID string, slowdown float64) *pb.Row {
	const token = "word"
	hash := sha256.Sum256([]byte(caseID))
	firstUs := int64(TTFTUs * slowdown)
	gapUs := uint64(GapUs * slowdown)
	lastUs := firstUs + (OutputTokens-1)*int64(gapUs)
	row := &pb.Row{
		CaseId:           caseID,
		Turn:             1,
		Ok:               true,
		FirstOutputUs:    &firstUs,
		FirstVisibleUs:   &firstUs,
		FirstTextUs:      &firstUs,
		FinishUs:         &lastUs,
		EndUs:            lastUs,
		PromptTokens:     new(uint32(PromptTokens)),
		CompletionTokens: new(uint32(OutputTokens)),
		MaxTokens:        OutputTokens,
		FinishReason:     "length",
		DoneMarker:       true,
		RequestSha256:    hash[:],
		AnswerSha256:     hash[:],
		OutputSha256:     hash[:],
		Answer:           []byte(token),
		AnswerCharacters: uint32(OutputTokens * len(token)),
	}
	for i := range OutputTokens {
		row.ChunkBytes = append(row.ChunkBytes, uint32(len(token)))
		if i > 0 {
			row.GapsUs = append(row.GapsUs, gapUs)
		}
	}
	return row
}
