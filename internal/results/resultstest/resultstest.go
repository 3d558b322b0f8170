// Package resultstest makes up whole experiments from a seed, for the tests of what is made of one.
package resultstest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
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

const chat = "[{name: chat, workload: {use: synthetic}, warmup: 1, requests: 6}]"

// Experiment describes one to make up.
type Experiment struct {
	// Slowdowns holds a factor on the times of each arm.
	Slowdowns []float64
	// Noise is the standard deviation of a further factor, drawn for each launch.
	Noise float64
	// Keys are further top-level keys of the plan.
	Keys string
	// Lanes is the plan's. Without it there is the lane chat, of one warm-up and six measured requests.
	Lanes string
	// Agents is how many take turns with the blocks, if more than one.
	Agents int
	// GPU, if set, is what a GPU did in each phase.
	GPU *pb.GpuUsage
	// Artifact, if set, is the content of trace.txt, which the first launch collected.
	Artifact string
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
	if e.Artifact != "" {
		first := snapshot.Schedule.Blocks[0].Incarnations[0]
		artifact := &pb.Artifact{Block: 1, Attempt: 1, Incarnation: first.Name, Name: "trace.txt"}
		testkit.Must(t, draft.AddArtifact(artifact, strings.NewReader(e.Artifact)))
	}
	return &draft.Bundle
}

func (e Experiment) snapshot(t testing.TB) *pb.Snapshot {
	source := "version: 1\nseed: 1\n" + e.Keys + "\narms:\n"
	for arm := range e.Slowdowns {
		name := fmt.Sprint("variant-", arm)
		if names := []string{"main", "patched", "other"}; arm < len(names) {
			name = names[arm]
		}
		source += fmt.Sprintf("  - {name: %s, command: 'serve --build %[1]s --port ${port}'}\n", name)
	}
	source += "lanes: " + cmp.Or(e.Lanes, chat) + "\n"
	plan := &pb.Plan{FileName: "sample.yaml", Text: []byte(source)}
	schedule, err := plans.Expand(plan, plans.Options{})
	testkit.Must(t, err)
	snapshot := &pb.Snapshot{Plan: plan, Schedule: schedule, Experiment: &pb.Experiment{
		Id:              "0123456789ab",
		Name:            schedule.Name,
		State:           experiment.Finished,
		RepeatsJudged:   schedule.MaxRepeats,
		SubmittedUnixUs: 1_800_000_000e6,
		EndedUnixUs:     1_800_000_600e6,
	}}
	for at, block := range schedule.Blocks {
		agent := fmt.Sprint(1 + at%max(1, e.Agents))
		snapshot.Attempts = append(snapshot.Attempts, &pb.Attempt{
			Key:       &pb.AttemptKey{Experiment: snapshot.Experiment.Id, Block: block.Number, Attempt: 1},
			State:     experiment.AttemptComplete,
			AgentId:   agent,
			AgentName: "node" + agent,
		})
	}
	return snapshot
}

func (e Experiment) launch(schedule *pb.Schedule, arm uint32, slowdown float64) []*pb.Record {
	launch := &pb.Launch{Arm: arm, UnixUs: 1_800_000_001e6, Command: schedule.Arms[arm].Command}
	ready := &pb.Ready{StartupUs: new(int64(2e6)), Engine: "vllm", Model: "tiny"}
	records := []*pb.Record{{Body: &pb.Record_Launch{Launch: launch}}, {Body: &pb.Record_Ready{Ready: ready}}}
	for _, lane := range schedule.Lanes {
		for _, phase := range lane.Phases {
			records = append(records, e.phase(lane, phase, arm, slowdown)...)
		}
	}
	return append(records, &pb.Record{Body: &pb.Record_Stop{Stop: &pb.Stop{}}})
}

// phase makes each request a tenth slower for each further stream.
func (e Experiment) phase(lane *pb.Lane, phase *pb.Phase, arm uint32, slowdown float64) []*pb.Record {
	start := &pb.PhaseStart{Lane: lane.Name, Phase: phase.Name, Cases: phase.Requests}
	records := []*pb.Record{{Body: &pb.Record_PhaseStart{PhaseStart: start}}}
	streams := max(1, min(lane.Concurrency, phase.Requests))
	busyUntilUs := make([]int64, streams)
	for i := range phase.Requests {
		row := newRow(fmt.Sprint("case-", i+1), slowdown*(1+float64(streams-1)/10))
		row.Lane = lane.Name
		row.Phase = phase.Name
		row.StartUs = busyUntilUs[i%streams]
		if e.Change != nil {
			e.Change(arm, row)
		}
		busyUntilUs[i%streams] += row.EndUs
		records = append(records, &pb.Record{Body: &pb.Record_Row{Row: row}})
	}
	end := &pb.PhaseEnd{
		Lane: lane.Name, Phase: phase.Name, Started: phase.Requests,
		WallUs: new(slices.Max(busyUntilUs)), PeakInFlight: streams,
	}
	if e.GPU != nil {
		end.Gpus = []*pb.GpuUsage{e.GPU}
	}
	return append(records, &pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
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

// Delay holds back the whole of a response.
func Delay(row *pb.Row, us int64) {
	firstUs := row.GetFirstOutputUs() + us
	row.FirstOutputUs, row.FirstVisibleUs, row.FirstTextUs = &firstUs, &firstUs, &firstUs
	row.EndUs += us
	row.FinishUs = new(row.EndUs)
}
