package study

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxSteps stops a study that would never end.
const maxSteps = 500

// server is how one launch of an arm behaves.
type server struct {
	// time is a factor on all its times, before noise.
	time            float64
	crashes, broken bool
	// breaksWorkload is for a launch in which the plugin fails.
	breaksWorkload bool
	// change, if set, may change each row.
	change func(*pb.Row)
}

// world is a fleet whose launches are made up. Plans, analyses and the study are the real ones.
type world struct {
	random *rand.Rand
	// launch is asked at every launch. A broken server does not build.
	launch func(*pb.Arm) server
	// isMissing, if set, picks the arms whose program is not there, which an agent finds before any launch.
	isMissing func(*pb.Arm) bool
	// noise is the deviation of a launch's log times, and hostSpread that of a block's.
	noise, hostSpread float64
	agents            int

	records map[blockKey][]*pb.Record
}

type blockKey struct {
	experiment string
	block      uint32
}

func keyOf(attempt *pb.Attempt) blockKey {
	return blockKey{experiment: attempt.Key.Experiment, block: attempt.Key.Block}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// run takes a study to its end.
func (w *world) run(t testing.TB, spec *pb.StudySpec) *document.Study {
	t.Helper()
	subject, err := NewSubject(spec, w.random.Uint64N(1<<32))
	Must(t, err)
	expected, err := Check(subject)
	Must(t, err)
	state := State{Subject: subject, Agents: max(1, w.agents), Study: &pb.Study{
		Id: "s0", Name: subject.Outline.Name, Seed: subject.Outline.Seed, ExpectedLaunches: uint32(expected),
	}}
	w.records = map[blockKey][]*pb.Record{}
	var snapshots []*pb.Snapshot
	for len(state.Steps) < maxSteps {
		d, next, err := Advance(state)
		Must(t, err)
		if d.Verdict != "" {
			return d
		}
		for _, step := range next {
			_, schedule, err := subject.PlanOf(state.Study.Id, len(state.Steps)+1, step)
			Must(t, err)
			step.Experiment = fmt.Sprint("e", len(state.Steps)+1)
			snapshots = append(snapshots, w.runExperiment(t, step.Experiment, schedule))
			state.Steps = append(state.Steps, Step{StudyStep: step, State: experiment.Finished})
			w.readLast(t, state, snapshots)
		}
	}
	t.Fatalf("no end after %d steps", maxSteps)
	return nil
}

func (w *world) readLast(t testing.TB, state State, snapshots []*pb.Snapshot) {
	last := len(snapshots) - 1
	step := &state.Steps[last]
	step.Launches = experiment.LaunchesEnded(snapshots[last].Attempts)
	var err error
	step.Analysis, err = analysis.Analyze(snapshots[last], w.recordsOf)
	Must(t, err)
	if reference, known := state.ReferenceOf(state.Steps, last); step.Selection.Once && known {
		step.Screenings, err = judge.Screen(snapshots[last], snapshots[reference], w.recordsOf)
		Must(t, err)
	}
}

func (w *world) recordsOf(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
	return func(yield func(*pb.Record, error) bool) {
		for _, record := range w.records[keyOf(attempt)] {
			if !yield(record, nil) {
				return
			}
		}
	}
}

func (w *world) runExperiment(t testing.TB, id string, schedule *pb.Schedule) *pb.Snapshot {
	snapshot := &pb.Snapshot{Schedule: schedule, Experiment: &pb.Experiment{Id: id, State: experiment.Running}}
	for i, block := range schedule.Blocks {
		snapshot.Attempts = append(snapshot.Attempts, w.runBlock(snapshot, block))
		if experiment.EndedByFailure(schedule, snapshot.Attempts) {
			break
		}
		endsRepeat := (i+1)%experiment.BlocksPerRepeat(schedule) == 0
		if endsRepeat && block.Repeat >= schedule.MinRepeats && block.Repeat < schedule.MaxRepeats {
			decided, err := analysis.Decided(snapshot, w.recordsOf, block.Repeat)
			Must(t, err)
			if decided {
				break
			}
		}
	}
	snapshot.Experiment.State = experiment.Finished
	return snapshot
}

// blockRun is an attempt in the making.
type blockRun struct {
	*pb.Attempt
	schedule *pb.Schedule
	records  []*pb.Record
}

func (w *world) runBlock(snapshot *pb.Snapshot, block *pb.Block) *pb.Attempt {
	b := &blockRun{schedule: snapshot.Schedule, Attempt: &pb.Attempt{
		Key:   &pb.AttemptKey{Experiment: snapshot.Experiment.Id, Block: block.Number, Attempt: 1},
		State: experiment.AttemptComplete, Progress: &pb.Progress{},
		DroppedArms: experiment.DroppedArms(snapshot.Attempts),
	}}
	host := w.hostSpread * w.random.NormFloat64()
	for arm := range uint32(len(b.schedule.Arms)) {
		if w.isMissing != nil && b.Failure == "" && w.isMissing(b.schedule.Arms[arm]) {
			b.fail("", arm, "no such program")
		}
	}
	for _, launch := range block.Incarnations {
		if b.Failure != "" || slices.Contains(b.DroppedArms, launch.Arm) {
			continue
		}
		s := w.launch(b.schedule.Arms[launch.Arm])
		if s.broken {
			b.fail(experiment.BuildName(launch.Arm), launch.Arm, "the build failed")
			continue
		}
		s.time *= math.Exp(host + w.noise*w.random.NormFloat64())
		b.launch(launch, block, s)
	}
	w.records[keyOf(b.Attempt)] = b.records
	return b.Attempt
}

func (b *blockRun) add(launch string, record *pb.Record) {
	record.Incarnation = launch
	record.Sequence = uint64(len(b.records) + 1)
	b.records = append(b.records, record)
}

func (b *blockRun) fail(launch string, arm uint32, message string) {
	failure := &pb.Failure{Message: message, Arm: &arm, LogTail: []byte("its last words")}
	if experiment.MayDrop(b.schedule, arm) && len(b.DroppedArms) < len(b.schedule.Arms)-2 {
		failure.DroppedArm = &arm
		b.DroppedArms = append(b.DroppedArms, arm)
	} else {
		b.State = experiment.AttemptFailed
		b.Failure = message
	}
	b.add(launch, &pb.Record{Body: &pb.Record_Failure{Failure: failure}})
}

func (b *blockRun) launch(launch *pb.Incarnation, block *pb.Block, s server) {
	b.add(launch.Name, &pb.Record{Body: &pb.Record_Launch{Launch: &pb.Launch{Arm: launch.Arm}}})
	switch {
	case s.crashes:
		b.fail(launch.Name, launch.Arm, "the server exited")
	case s.breaksWorkload:
		b.State = experiment.AttemptFailed
		b.Failure = "the plugin exited"
		b.add(launch.Name, &pb.Record{Body: &pb.Record_Failure{Failure: &pb.Failure{Message: b.Failure}}})
	default:
		for _, lane := range block.Lanes {
			b.phase(launch.Name, b.schedule.Lanes[lane], s)
		}
	}
	b.add(launch.Name, &pb.Record{Body: &pb.Record_Stop{Stop: &pb.Stop{}}})
	b.Progress.IncarnationsDone++
}

func (b *blockRun) phase(launch string, lane *pb.Lane, s server) {
	phase := lane.Phases[0]
	start := &pb.PhaseStart{Lane: lane.Name, Phase: phase.Name, Cases: phase.Requests}
	b.add(launch, &pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
	var wallUs int64
	for i := range phase.Requests {
		row := &pb.Row{Lane: lane.Name, Phase: phase.Name, CaseId: fmt.Sprint(i), Turn: 1, Ok: true, StartUs: wallUs}
		answer(row, s.time, 16)
		if s.change != nil {
			s.change(row)
		}
		wallUs += row.EndUs
		b.add(launch, &pb.Record{Body: &pb.Record_Row{Row: row}})
	}
	end := &pb.PhaseEnd{Lane: lane.Name, Phase: phase.Name, Started: phase.Requests, WallUs: &wallUs, PeakInFlight: 1}
	b.add(launch, &pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
}

// answer streams tokens at 20 ms each after 200 ms, times a factor, to a request for 16 at most.
func answer(row *pb.Row, time float64, tokens int) {
	first, gap := int64(200_000*time), int64(20_000*time)
	row.FirstOutputUs = new(first)
	row.FirstVisibleUs = new(first)
	row.FirstTextUs = new(first)
	row.GapsUs = slices.Repeat([]uint64{uint64(gap)}, tokens-1)
	row.ChunkBytes = slices.Repeat([]uint32{4}, tokens)
	row.EndUs = first + gap*int64(tokens-1)
	row.FinishUs = new(row.EndUs)
	row.FinishReason = "stop"
	row.PromptTokens = new(uint32(1000))
	row.CompletionTokens = new(uint32(tokens))
	row.MaxTokens = 16
}
