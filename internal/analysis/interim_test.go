package analysis

import (
	"errors"
	"fmt"
	"iter"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"

	. "github.com/orchestrator/orchestrator/internal/testkit"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const lostAttempt = 7

// underWay is an experiment under way, as its controller sees it.
type underWay struct {
	*testing.T
	model
	Interim
	attempts []*pb.Attempt
}

func newUnderWay(t *testing.T) *underWay {
	const plan = "gates: [{metric: ttft, max_regression: 3%}, {metric: tpot, stat: p90, max_regression: 1%}, " +
		"{metric: cached_tokens, max: 5}]\nblocks: {min: 1, max: 6}"
	return &underWay{T: t, model: model{
		schedule: schedule(t, 1, 2, plan, "requests: 20, max_failures: 3%"),
		fill: func(at place, row *pb.Row) {
			usual.times(noiseAt(1, at, 0.05, 0.1)).write(row)
			// These two appear late, and change how the earlier rows are kept.
			if at.block.Number >= 3 && at.index == 1 {
				row.CachedTokens = new(uint32(16))
				row.Scores = map[string]float64{"late": 1}
			}
			if at.attempt == lostAttempt && at.arm == 1 && at.index < 3 {
				fail(row, pb.Cause_CAUSE_SERVER_ERROR)
			}
		},
	}}
}

func (l *underWay) complete(block int) {
	l.attempts = append(l.attempts, l.attempt(l.schedule.Blocks[block-1]))
}

func (l *underWay) lose(block uint32) *pb.Attempt {
	lost := &pb.Attempt{Key: &pb.AttemptKey{Block: block, Attempt: lostAttempt}, State: experiment.AttemptLost}
	l.attempts = append(l.attempts, lost)
	return lost
}

// fromStore shares nothing with an earlier snapshot.
func (l *underWay) fromStore(e *pb.Experiment) *pb.Snapshot {
	return proto.CloneOf(&pb.Snapshot{Experiment: e, Schedule: l.schedule, Attempts: l.attempts})
}

// spellVerdict leaves out the advice, which only a document has.
func spellVerdict(verdict document.Verdict, gates []*document.Gate) string {
	spelt := fmt.Sprintln(verdict)
	for _, g := range gates {
		spelt += fmt.Sprintln(g.Metric, g.Verdict, g.Pairs, g.Estimate, g.Low, g.High, g.LowLevel, g.HighLevel)
	}
	return spelt
}

// expect makes an interim analysis, which must read only the given attempts, and find all that the final one would.
func (l *underWay) expect(repeats uint32, wantRead ...string) (verdict document.Verdict) {
	l.Helper()
	var read []string
	records := func(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
		read = append(read, fmt.Sprint(attempt.Key.Block, ".", attempt.Key.Attempt))
		return l.records(attempt)
	}
	var gates []*document.Gate
	Must(l, l.Interim.analyze(l.fromStore(&pb.Experiment{State: experiment.Running}), records, repeats,
		func(j *judge.Judgement) {
			verdict = j.Verdict()
			for _, t := range j.Trials {
				gates = append(gates, t.Result)
			}
		}))
	Equal(l, fmt.Sprint("attempts read at repeat ", repeats), fmt.Sprint(read), fmt.Sprint(wantRead))
	full := l.analyzeSnapshot(l, l.fromStore(&pb.Experiment{State: experiment.Finished, RepeatsJudged: repeats}))
	Equal(l, fmt.Sprint("repeat ", repeats), spellVerdict(verdict, gates), spellVerdict(full.Verdict, full.Gates))
	return verdict
}

func TestAnInterimAnalysisReadsOnlyWhatIsNewAndEqualsTheFullAnalysis(t *testing.T) {
	l := newUnderWay(t)
	for block := 1; block <= 2; block++ {
		l.complete(block)
		l.expect(uint32(block), fmt.Sprint(block, ".1"))
	}
	l.expect(2)

	lost := l.lose(3)
	l.complete(3)
	Equal(t, "with the lost attempt's errors", l.expect(3, "3.1", "3.7"), document.Invalid)
	l.complete(4)
	l.complete(5)
	Equal(t, "once they are diluted", l.expect(4, "4.1", "5.1"), document.Inconclusive)
	// Its agent came back with more.
	lost.EvidenceCursor++
	l.expect(5, "5.1", "3.7")

	// A restart.
	l.Interim = Interim{}
	l.expect(5, "1.1", "2.1", "3.1", "4.1", "5.1", "3.7")
	l.complete(6)
	l.expect(6, "6.1")

	l.schedule = experiment.Extended(l.schedule, 9)
	l.complete(7)
	l.expect(7, "1.1", "2.1", "3.1", "4.1", "5.1", "6.1", "7.1", "3.7")
	l.complete(8)
	l.expect(8, "8.1")
}

func TestAnInterimAnalysisStartsAfreshWhenWhatItKeptMayBeWrong(t *testing.T) {
	broken := errors.New("the disk failed")
	for name, c := range map[string]struct {
		change func(*underWay)
		read   []string
	}{
		"a counted attempt changed": {func(l *underWay) { l.attempts[0].Cursor++ }, []string{"1.1", "2.1"}},
		"an arm was dropped": {
			func(l *underWay) { l.attempts[1].DroppedArms = []uint32{1} }, []string{"1.1", "2.1", "2.1"},
		},
		"an analysis failed halfway": {func(l *underWay) {
			failing := func(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
				return func(yield func(*pb.Record, error) bool) {
					for record := range l.records(attempt) {
						yield(record, nil)
					}
					yield(nil, broken)
				}
			}
			_, err := l.Decided(l.fromStore(&pb.Experiment{}), failing, 2)
			Equal(l, "error", err, broken)
		}, []string{"1.1", "2.1"}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newUnderWay(t)
			l.complete(1)
			l.expect(1, "1.1")
			l.complete(2)
			c.change(l)
			l.expect(2, c.read...)
		})
	}
}
