package analysis

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	referenceLaunch = "the baseline's launch"
	// clearShareAlpha is the chance under which one launch's share is taken to miss its gate.
	clearShareAlpha = 0.001
)

// Screening is what one launch of an arm says, for a search that ranks arms and claims nothing.
type Screening struct {
	Arm string
	// Launched is unset for an arm whose turn never came.
	Launched bool
	// Fault is why the arm could never be recommended, if it could not.
	Fault *document.Finding
	// Merit is the mean logarithm of the primary metrics, signed so that more is better, and less whatever else could
	// explain them. It is NaN for an arm with a fault, or that did not run every lane.
	Merit float64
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

// Screen reads a heat: an experiment that launched each arm once. The work of each is held against that of the first
// arm of the reference, a heat with the same seed and so the same requests. No launch of the baseline is spent on that.
func Screen(heat, reference *pb.Snapshot, records Records) ([]Screening, error) {
	joined := withReference(heat, reference.Schedule.Arms[0])
	c := newCollector(joined.Schedule, forDocument)
	if err := c.read(joined, experiment.Counted(joined), afterReference(reference, records)); err != nil {
		return nil, err
	}
	j := &judgement{collector: c, findings: findings{accept: c.schedule.Accept}}
	for _, lane := range c.lanes {
		for _, problem := range lane.problems() {
			if !problem.mayRecover {
				j.findings.add(problem)
			}
		}
	}
	for _, failure := range c.failedTeardowns() {
		j.findings.add(failure)
	}
	var screenings []Screening
	for _, arm := range c.candidates() {
		screenings = append(screenings, j.screen(arm))
	}
	return screenings, nil
}

// withReference returns the heat as if each block had begun with a launch of the baseline.
func withReference(heat *pb.Snapshot, baseline *pb.Arm) *pb.Snapshot {
	joined := proto.CloneOf(heat)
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
func afterReference(reference *pb.Snapshot, records Records) Records {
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
		if err == nil && record.Incarnation != launch {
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

func (j *judgement) screen(arm uint32) Screening {
	s := Screening{Arm: j.armName(arm), Merit: math.NaN(), Misses: map[Limit]float64{}}
	if failure, failed := j.failureOf(arm); failed {
		s.Launched = true
		s.Fault = new(failureFinding(failure).Finding)
		return s
	}
	blocks := map[*pb.Block]bool{}
	for _, l := range j.launches {
		if l.Arm == arm && l.record != nil && !l.record.Discarded {
			blocks[l.block] = true
		}
	}
	s.Launched = len(blocks) > 0
	if len(blocks) < len(j.schedule.Blocks) {
		return s
	}
	var merits []float64
	for _, lane := range j.lanes {
		c := lane.comparison(arm)
		j.reportDoubts(c)
		j.measureMisses(c, s.Misses)
		if IsObjective(j.schedule, lane.Lane) {
			merits = append(merits, j.merit(c))
		}
	}
	for _, f := range j.findings.list {
		if f.Arm == experiment.Letter(arm) && f.Effect.AtLeast(finding.NoRecommendation) {
			s.Fault = &f.Finding
			return s
		}
	}
	s.Merit = stats.Mean(merits)
	if !document.Number(s.Merit).Known() {
		s.Merit = math.NaN()
		s.Fault = new(newFinding(finding.NotMeasured, "a primary metric of %s is zero or null", s.Arm).Finding)
	}
	return s
}

// failureOf goes by the launch's name, since a heat's first arm fails without being dropped.
func (c *collector) failureOf(arm uint32) (document.Failure, bool) {
	for _, failure := range c.failures {
		isOwn := func(launch *pb.Incarnation) bool { return launch.Arm == arm && launch.Name == failure.Incarnation }
		launches := experiment.Launches(c.schedule, c.schedule.Blocks[failure.Block-1], true)
		// A build is named by the arm's place in the heat, before the baseline was put first.
		if slices.ContainsFunc(launches, isOwn) || failure.Incarnation == experiment.BuildName(arm-1) {
			return failure, true
		}
	}
	return document.Failure{}, false
}

// merit makes a finding where a doubt cannot be sized.
func (j *judgement) merit(c comparison) float64 {
	improvement := c.improvementClaim()
	improvement.tolerance = math.Inf(1)
	m := improvement.estimate.metric
	doubts := slices.DeleteFunc(improvement.doubts(), func(d doubt) bool {
		return j.findings.accepts(d.code, c.lane.Name, m.Name)
	})
	explained := totalSize(doubts)
	if explained == unsized {
		largest := slices.MaxFunc(doubts, func(a, b doubt) int { return cmp.Compare(a.size, b.size) })
		j.findings.add(improvement.finding(largest))
	}
	if c.flatteryByLength(m) > 0 && !j.findings.accepts(finding.OutputLength, c.lane.Name, m.Name) {
		explained += math.Abs(math.Log1p(c.lengthChange() / 100))
	}
	merit := math.Log(c.runs[0].figure(m, metric.Mean))
	if m.Better == metric.Lower {
		merit = -merit
	}
	return merit - explained
}

// measureMisses gives an infinite miss to a share that is beyond its limit by more than chance.
func (j *judgement) measureMisses(c comparison, misses map[Limit]float64) {
	for _, gate := range c.lane.gates() {
		t := newTrial(gate, c, "")
		if !t.absolute || gate.WarnOnly || len(t.estimate.figures) == 0 {
			continue
		}
		figure := t.estimate.means.b
		miss := math.Log(figure / t.limit.threshold)
		if !t.limit.upper {
			miss = -miss
		}
		if m := t.estimate.metric; m.Share {
			miss = shareMiss(figure, len(c.runs[0].sample(m).values), t.limit)
		}
		if !math.IsNaN(miss) {
			misses[Limit{Lane: gate.Lane, Stat: gate.Stat, Metric: gate.Metric, Threshold: t.limit.threshold}] = miss
		}
	}
}

func shareMiss(share float64, cases int, l limit) float64 {
	allowed := l.threshold
	if !l.upper {
		share = 1 - share
		allowed = 1 - allowed
	}
	beyond := stats.Share{Count: math.Round(share * float64(cases)), Of: float64(cases)}
	if stats.ChanceOfAtLeast(beyond, allowed) < clearShareAlpha {
		return math.Inf(1)
	}
	return 0
}
