package judge

import (
	"iter"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	referenceLaunch = "the baseline's launch"
	// clearShareAlpha is the p-value under which one launch's share is taken to miss its gate.
	clearShareAlpha = 0.001
)

// Screening is what one launch of an arm says, for a search that ranks arms and claims nothing.
type Screening struct {
	Arm string
	// Launched is unset for an arm whose turn never came.
	Launched bool
	// Fault is why the arm could never be recommended, if it could not.
	Fault *document.Finding
	// Score is the mean logarithm of the primary metrics, signed so that more is better, and less whatever else could
	// explain them. It is NaN for an arm with a fault, or that did not run every lane.
	Score float64
	// Misses holds the logarithm of the factor by which it misses each absolute gate, where less than zero
	// is within it.
	Misses map[Limit]float64
}

// Limit names an absolute gate in any step of a study.
type Limit struct {
	Lane, Stat, Metric string
	Threshold          float64
}

// IsObjective reports whether a lane's primary metric counts in a ranking. A capacity counts once for all its levels.
func IsObjective(schedule *pb.Schedule, lane *pb.Lane) bool {
	m := metric.Find(lane.PrimaryMetric)
	if m == metric.Capacity {
		isKin := func(other *pb.Lane) bool { return other.Family == lane.Family }
		return schedule.Lanes[slices.IndexFunc(schedule.Lanes, isKin)] == lane
	}
	// What is best at zero has no logarithm there.
	return m.Better == metric.Higher || m.Better == metric.Lower && !m.CanBeZero
}

// Screen reads a batch: an experiment that launched each arm once. The work of each is held against that of the first
// arm of the reference, a batch with the same seed and so the same requests. That may be the batch itself.
func Screen(batch, reference *pb.Snapshot, records tally.Records) ([]Screening, error) {
	joined := withReference(batch, reference.Schedule.Arms[0])
	c := tally.New(joined.Schedule, tally.ForDocument)
	if err := c.Read(joined, experiment.Counted(joined), afterReference(reference, records)); err != nil {
		return nil, err
	}
	j := newJudgement(c, plainAlpha)
	j.screening = true
	for _, lane := range c.Lanes {
		for _, problem := range problemsOf(lane) {
			if !problem.mayLift {
				j.findings.add(problem)
			}
		}
	}
	for _, failure := range failedTeardowns(c) {
		j.findings.add(failure)
	}
	var screenings []Screening
	for _, arm := range c.Candidates() {
		screenings = append(screenings, j.screen(arm))
	}
	return screenings, nil
}

// withReference returns the batch as if each block had begun with a launch of the baseline.
func withReference(batch *pb.Snapshot, baseline *pb.Arm) *pb.Snapshot {
	joined := proto.CloneOf(batch)
	joined.Schedule.Arms = slices.Insert(joined.Schedule.Arms, 0, baseline)
	for _, block := range joined.Schedule.Blocks {
		for _, launch := range block.Incarnations {
			launch.Arm++
		}
		block.Incarnations = slices.Insert(block.Incarnations, 0, &pb.Incarnation{Name: referenceLaunch})
	}
	return joined
}

// afterReference yields the records of the baseline's launch in the same block, and then the attempt's own.
func afterReference(reference *pb.Snapshot, records tally.Records) tally.Records {
	return func(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
		return func(yield func(*pb.Record, error) bool) {
			counts := attempt.State == experiment.AttemptComplete || attempt.State == experiment.AttemptFailed
			for _, source := range experiment.Counted(reference) {
				if counts && source.Key.Block == attempt.Key.Block {
					launch := experiment.BlockOf(reference.Schedule, source).Incarnations[0]
					if !yieldAsReference(records(source), launch.Name, yield) {
						return
					}
				}
			}
			records(attempt)(yield)
		}
	}
}

func yieldAsReference(records iter.Seq2[*pb.Record, error], launch string, yield func(*pb.Record, error) bool) bool {
	for record, err := range records {
		// The reference's failure is read with its own batch.
		if err == nil && (record.Incarnation != launch || record.GetFailure() != nil) {
			continue
		}
		if !yield(&pb.Record{Incarnation: referenceLaunch, Body: record.GetBody()}, err) {
			return false
		}
		if record.GetStop() != nil {
			break
		}
	}
	return true
}

func (j *Judgement) screen(arm uint32) Screening {
	s := Screening{Arm: j.ArmName(arm), Score: math.NaN(), Misses: map[Limit]float64{}}
	// A failure has its arm's place in the batch, before the reference was put first.
	isOwn := func(failure document.Failure) bool { return failure.Arm == experiment.Letter(arm-1) }
	if at := slices.IndexFunc(j.Failures, isOwn); at >= 0 {
		s.Launched = true
		s.Fault = new(j.Failures[at].Finding())
		return s
	}
	blocks := map[*pb.Block]bool{}
	for _, l := range j.Launches {
		if l.Arm == arm && l.Record != nil && !l.Record.Discarded {
			blocks[l.Block] = true
		}
	}
	s.Launched = len(blocks) > 0
	if len(blocks) < len(j.Schedule.Blocks) {
		return s
	}
	var scores []float64
	for _, lane := range slices.Concat(j.Lanes, j.Canary) {
		x := j.examineLane(lane, arm)
		if lane.CanaryKind == "" {
			j.measureMisses(x.Comparison, s.Misses)
			score := j.score(x)
			if IsObjective(j.Schedule, lane.Lane) {
				scores = append(scores, score)
			}
		}
		j.raiseObjections(x)
	}
	for _, f := range j.findings.list {
		if f.Arm == experiment.Letter(arm) && !f.mayLift && Disqualifies(f.Finding) {
			s.Fault = &f.Finding
			return s
		}
	}
	s.Score = stats.Mean(scores)
	if !document.Number(s.Score).Known() {
		s.Score = math.NaN()
		s.Fault = new(newFinding(finding.NotMeasured, "a primary metric of %s is zero or null", s.Arm).Finding)
	}
	return s
}

// Disqualifies reports whether a finding shows an arm to be broken, as opposed to slow or unlucky in its host. A search
// for the best arm then goes on without it.
func Disqualifies(f document.Finding) bool {
	switch f.Detail.Question {
	case finding.SameJob, finding.Measured:
		return f.Effect == finding.NoPass
	case finding.SoundAnswers:
		return f.Effect != finding.Note && f.Code != finding.AnswersChanged
	}
	return f.Effect == finding.Invalid || f.Code == finding.TeardownFailed && f.Effect != finding.Note
}

// score is the logarithm of the primary metric less its bias. It makes findings of the confounders that block it.
func (j *Judgement) score(x *examination) float64 {
	c := x.claimOn(metric.Find(x.Lane.PrimaryMetric), metric.Mean)
	// The fastest arms are the likeliest to find the client busy, so that counts against none.
	all := slices.DeleteFunc(j.confoundersOf(c), func(s sizedConfounder) bool { return s.question == finding.FairTest })
	for i := range all {
		all[i].mayLift = false
	}
	j.reportBlocking(c, all, finding.NoPass)
	score := math.Log(x.Runs[0].Figure(c.Estimate.Metric, metric.Mean))
	if c.Estimate.Metric.Better == metric.Lower {
		score = -score
	}
	return score - totalBias(slices.DeleteFunc(j.standing(c, all), sizedConfounder.blocks))
}

// measureMisses gives an infinite miss to a share that is beyond its limit by more than chance.
func (j *Judgement) measureMisses(c tally.Comparison, misses map[Limit]float64) {
	for _, gate := range c.Lane.Gates() {
		t := j.newTrial(gate, c.Arm, "")
		if !t.Absolute || gate.WarnOnly || len(t.Estimate.Figures) == 0 {
			continue
		}
		figure := t.Estimate.Means.B
		miss := math.Log(figure / t.Limit.Value)
		if !t.Limit.Upper {
			miss = -miss
		}
		if m := t.Estimate.Metric; m.Share {
			miss = shareMiss(figure, len(c.Runs[0].Sample(m).Values), t.Limit)
		}
		if !math.IsNaN(miss) {
			misses[Limit{Lane: gate.Lane, Stat: gate.Stat, Metric: gate.Metric, Threshold: t.Limit.Value}] = miss
		}
	}
}

func shareMiss(share float64, cases int, l Threshold) float64 {
	allowed := l.Value
	if !l.Upper {
		share = 1 - share
		allowed = 1 - allowed
	}
	beyond := stats.Share{Count: math.Round(share * float64(cases)), Of: float64(cases)}
	if stats.BinomialP(beyond, allowed) < clearShareAlpha {
		return math.Inf(1)
	}
	return 0
}
