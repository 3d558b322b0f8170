package tally

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/timeline"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// answerBudget is how much answer text is kept for showing mismatches.
	answerBudget  = 32 << 20
	maxMismatches = 50
)

// Purpose says how much of the records a collector keeps.
type Purpose int

// An interim analysis needs only what decides the gates.
const (
	ForGates Purpose = iota
	ForDocument
)

// Collector keeps what the analysis needs of each record, in columns, and lets the record go.
type Collector struct {
	Schedule *pb.Schedule
	purpose  Purpose
	Lanes    []*Lane
	// Canary holds a lane for each kind of question, where the plan has the canary.
	Canary     []*Lane
	LaneByName map[string]*Lane
	Launches   []*Launch
	Blocks     int

	Failures    []document.Failure
	DroppedArms []uint32
	// UncountedLaunches are those of the attempts that give no figures, and yet are evidence.
	UncountedLaunches []*Launch
	// What was found in each attempt is kept for later analyses.
	evidenceIn byAttempt[*evidence]
	failuresIn byAttempt[[]document.Failure]

	answerRoom int
	// MismatchLimit is how many mismatches of a pair are described.
	MismatchLimit int
}

// Launch is one start of an arm's server, with all that was seen of it.
type Launch struct {
	*pb.Incarnation
	Block    *pb.Block
	Position int
	Attempt  *pb.Attempt
	Record   *pb.Launch
	Ready    *pb.Ready
	Stop     *pb.Stop
	// FailedTransfers counts the KV transfers that failed in any phase, by replica, or else under the empty name.
	FailedTransfers map[string]float64
	runs            map[string]*Run
	// canary is let go once its block has been read.
	canary *pb.Canary
}

// Lane is a lane with all that was seen of it.
type Lane struct {
	*pb.Lane
	Collector *Collector
	// Metrics are those of one request, in the order of the runs' columns.
	Metrics []*metric.Metric
	// Asked holds the names of the gated metrics, then of the primary one.
	Asked     []string
	Cases     []CaseInfo
	caseIDs   map[CaseKey]int32
	Runs      []*Run
	Pairs     []*Pair
	MultiTurn bool
	// CanaryKind is empty in a lane of the plan.
	CanaryKind canary.Kind
	// Gaps and uncounted are by arm.
	Gaps      []stats.Durations
	Uncounted []uncountedRows
	// timelines is by arm too.
	timelines []*timeline.Timeline
	// sharing holds the lanes that read this one's records, itself included.
	sharing []*pb.Lane
}

// CaseKey names a request across launches.
type CaseKey struct {
	ID    string
	Phase int
	Turn  uint32
}

// CaseInfo is what a lane keeps once of each case.
type CaseInfo struct {
	CaseKey
	Category string
	// Root is the case whose tree a sub-session is in. It is empty for the case itself.
	Root string
}

// CompareCases puts case 2 before case 10.
func CompareCases(a, b CaseKey) int {
	return cmp.Or(a.Phase-b.Phase, len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Turn, b.Turn))
}

// New returns a collector that has read nothing.
func New(schedule *pb.Schedule, purpose Purpose) *Collector {
	c := &Collector{
		Schedule: schedule, purpose: purpose, LaneByName: map[string]*Lane{},
		answerRoom: answerBudget, MismatchLimit: maxMismatches,
		evidenceIn: byAttempt[*evidence]{}, failuresIn: byAttempt[[]document.Failure]{},
	}
	for _, spec := range schedule.Lanes {
		lane := c.newLane(spec)
		lane.sharing = search.Sharing(schedule.Lanes, spec)
		c.Lanes = append(c.Lanes, lane)
		c.LaneByName[spec.Name] = lane
	}
	if schedule.Canary {
		c.addCanaryLanes()
	}
	return c
}

func (c *Collector) newLane(spec *pb.Lane) *Lane {
	lane := &Lane{
		Lane: spec, Collector: c, caseIDs: map[CaseKey]int32{},
		Gaps:      make([]stats.Durations, len(c.Schedule.Arms)),
		timelines: make([]*timeline.Timeline, len(c.Schedule.Arms)),
		Uncounted: make([]uncountedRows, len(c.Schedule.Arms)),
	}
	for _, gate := range lane.Gates() {
		lane.Asked = append(lane.Asked, gate.Metric)
	}
	lane.Asked = append(lane.Asked, spec.PrimaryMetric)
	kept := []string{
		metric.TTFT.Name, metric.VisibleTTFT.Name, metric.E2E.Name, metric.TPOT.Name, metric.Stall.Name,
		metric.PassRate.Name, metric.Malformed.Name,
	}
	if c.purpose == ForDocument {
		kept = metric.Names()
	}
	if spec.Slo != nil {
		kept = append(kept, metric.Attainment.Name)
		kept = append(kept, slices.Sorted(maps.Keys(spec.Slo.Limits))...)
	}
	for _, name := range append(kept, lane.Asked...) {
		if m := metric.Find(name); m != nil && m.Scope == metric.PerRequest && m.YieldedBy(spec.Divergence) {
			lane.Column(name)
		}
	}
	return lane
}

// Gates lists those of the plan that apply to the lane.
func (l *Lane) Gates() []*pb.Gate {
	var gates []*pb.Gate
	for _, gate := range l.Collector.Schedule.Gates {
		if gate.Lane == l.Name {
			gates = append(gates, gate)
		}
	}
	return gates
}

// Asks reports whether the plan names the metric for this lane.
func (l *Lane) Asks(m *metric.Metric) bool { return slices.Contains(l.Asked, m.Name) }

// Column returns the place of a per-request metric, adding it if it is new.
func (l *Lane) Column(name string) int {
	if at := slices.IndexFunc(l.Metrics, func(m *metric.Metric) bool { return m.Name == name }); at >= 0 {
		return at
	}
	l.Metrics = append(l.Metrics, metric.Find(name))
	return len(l.Metrics) - 1
}

func (l *Lane) caseID(key CaseKey, category string) int32 {
	if id, seen := l.caseIDs[key]; seen {
		return id
	}
	id := int32(len(l.Cases))
	l.caseIDs[key] = id
	l.Cases = append(l.Cases, CaseInfo{CaseKey: key, Category: category})
	if key.Turn > 1 {
		l.MultiTurn = true
	}
	return id
}

// RunsOf lists what each launch of an arm did in the lane.
func (l *Lane) RunsOf(arm uint32) []*Run {
	return slices.DeleteFunc(slices.Clone(l.Runs), func(r *Run) bool { return r.Launch.Arm != arm })
}

// Candidates are the arms that gates judge. A lone arm is its own.
func (c *Collector) Candidates() (arms []uint32) {
	for arm := min(1, len(c.Schedule.Arms)-1); arm < len(c.Schedule.Arms); arm++ {
		arms = append(arms, uint32(arm))
	}
	return arms
}

// ArmName is the plan's name for an arm.
func (c *Collector) ArmName(arm uint32) string { return c.Schedule.Arms[arm].Name }

// Read takes figures from the counted attempts, and evidence against an arm from all of them. The
// counted ones must begin with those that it has read before.
func (c *Collector) Read(snapshot *pb.Snapshot, counted []*pb.Attempt, records Records) error {
	c.DroppedArms = experiment.DroppedArms(snapshot.Attempts)
	isCounted := map[*pb.Attempt]bool{}
	for _, attempt := range counted {
		isCounted[attempt] = true
	}
	for _, attempt := range counted[c.Blocks:] {
		if err := c.AddAttempt(attempt, records); err != nil {
			return err
		}
	}
	c.fillOmittedCachedTokens()
	uncounted := slices.DeleteFunc(slices.Clone(snapshot.Attempts), func(a *pb.Attempt) bool { return isCounted[a] })
	if err := c.addEvidence(uncounted, records); err != nil {
		return err
	}
	return c.addFailures(snapshot.Attempts, records)
}

// Repeats counts those that the blocks so far have begun.
func (c *Collector) Repeats() int { return experiment.RepeatsFor(c.Schedule, c.Blocks) }

// AddAttempt reads an attempt whose rows count. Attempts must come in schedule order.
func (c *Collector) AddAttempt(attempt *pb.Attempt, records Records) error {
	block := experiment.BlockOf(c.Schedule, attempt)
	launches := c.launchesOf(attempt)
	for _, spec := range block.Incarnations {
		for _, index := range block.Lanes {
			lane := c.Lanes[index]
			launches[spec.Name].runs[lane.Name] = newLaneRun(lane, launches[spec.Name])
		}
	}
	for record, err := range records(attempt) {
		if err != nil {
			return err
		}
		if attempt.ClosedAt > 0 && record.Sequence > attempt.ClosedAt {
			break
		}
		if l := launches[record.Incarnation]; l != nil {
			l.add(record)
		}
	}
	c.keepLaunches(block, launches)
	c.keepCanary(block, launches)
	c.Blocks++
	return nil
}

// launchesOf lists by name the launches that an attempt may have made, discarded ones too.
func (c *Collector) launchesOf(attempt *pb.Attempt) map[string]*Launch {
	block := experiment.BlockOf(c.Schedule, attempt)
	launches := map[string]*Launch{}
	planned := experiment.Launches(c.Schedule, block, true)
	for _, spec := range append(planned, experiment.AloneLaunches(c.Schedule, block)...) {
		launches[spec.Name] = &Launch{
			Incarnation: spec, Block: block, Attempt: attempt, runs: map[string]*Run{},
			Position: slices.Index(block.Incarnations, spec),
		}
	}
	return launches
}

func (c *Collector) keepLaunches(block *pb.Block, launches map[string]*Launch) {
	runs := map[*Lane][]*Run{}
	for _, spec := range experiment.Launches(c.Schedule, block, true) {
		l := launches[spec.Name]
		maySkip := experiment.IsDiscarded(spec.Name) || slices.Contains(c.DroppedArms, spec.Arm)
		if maySkip && l.Record == nil {
			continue
		}
		c.Launches = append(c.Launches, l)
		for _, run := range l.runs {
			run.finish()
			runs[run.Lane] = append(runs[run.Lane], run)
		}
	}
	for lane, ofBlock := range runs {
		lane.Runs = append(lane.Runs, ofBlock...)
	}
	for _, index := range block.Lanes {
		c.Lanes[index].pairUp(runs[c.Lanes[index]])
		c.Lanes[index].compareAnswers(runs[c.Lanes[index]])
	}
}

func (l *Launch) add(record *pb.Record) {
	l.addFailedTransfers(record.GetPhaseEnd().GetCounters())
	switch body := record.Body.(type) {
	case *pb.Record_Launch:
		l.Record = body.Launch
	case *pb.Record_Ready:
		l.Ready = body.Ready
	case *pb.Record_Stop:
		l.Stop = body.Stop
	case *pb.Record_Canary:
		l.canary = body.Canary
	default:
		l.addToLanes(record)
	}
}

// addToLanes gives a record of a phase to its lane, and on a frontier to the lane of every speed.
func (l *Launch) addToLanes(record *pb.Record) {
	sender := l.runs[cmp.Or(record.GetRow().GetLane(), record.GetPhaseStart().GetLane(),
		record.GetPhaseEnd().GetLane(), record.GetSamples().GetLane())]
	if sender == nil {
		return
	}
	if sender.Lane.Frontier == nil {
		sender.add(record)
		return
	}
	for _, lane := range sender.Lane.sharing {
		l.runs[lane.Name].add(record)
	}
}

func (r *Run) add(record *pb.Record) {
	if r.addToSearch(record) {
		return
	}
	switch body := record.Body.(type) {
	case *pb.Record_PhaseStart:
		if phase := r.phase(body.PhaseStart.Phase); phase != nil {
			phase.Start = body.PhaseStart
		}
	case *pb.Record_PhaseEnd:
		r.endPhase(body.PhaseEnd)
	case *pb.Record_Samples:
		r.addSamples(body.Samples)
	case *pb.Record_Row:
		r.addRow(body.Row)
	}
}

// Label is the value of one of its agent's labels.
func (l *Launch) Label(name string) string { return cmp.Or(l.Attempt.AgentLabels[name], NoLabel) }

// NoLabel is the group of the agents that lack a label.
const NoLabel = "(none)"

// Records yields an attempt's records in order.
type Records func(*pb.Attempt) iter.Seq2[*pb.Record, error]
