package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// answerBudget is how much answer text is kept for showing mismatches.
	answerBudget  = 32 << 20
	maxMismatches = 50
)

// purpose says how much of the records a collector keeps.
type purpose int

const (
	forGates purpose = iota
	forDocument
)

// collector keeps what the analysis needs of each record, in columns, and lets the record go.
type collector struct {
	schedule *pb.Schedule
	purpose  purpose
	// alpha is the one-sided error of one look.
	alpha      float64
	lanes      []*laneData
	laneByName map[string]*laneData
	launches   []*launch
	blocks     int

	failures    []document.Failure
	droppedArms []uint32
	// uncountedLaunches are those of the attempts that give no figures, and yet are evidence.
	uncountedLaunches []*launch
	// What was found in each attempt is kept for later looks.
	evidenceIn byAttempt[*evidence]
	failuresIn byAttempt[[]document.Failure]

	answerRoom int
	// mismatchLimit is how many mismatches of a pair are described.
	mismatchLimit int
}

// launch is one incarnation, with all that was seen of it.
type launch struct {
	*pb.Incarnation
	block    *pb.Block
	position int
	attempt  *pb.Attempt
	record   *pb.Launch
	ready    *pb.Ready
	stop     *pb.Stop
	runs     map[string]*laneRun
}

// laneData is a lane with all that was seen of it.
type laneData struct {
	*pb.Lane
	collector *collector
	// metrics are those of one request, in the order of the runs' columns.
	metrics []*metric.Metric
	// asked holds the names of the gated metrics, then of the primary one.
	asked     []string
	cases     []caseInfo
	caseIDs   map[caseKey]int32
	runs      []*laneRun
	pairs     []*pair
	multiTurn bool
	// gaps and uncounted are by arm.
	gaps      []stats.Durations
	uncounted []uncountedRows
}

// caseKey names a request across incarnations.
type caseKey struct {
	id    string
	phase int
	turn  uint32
}

type caseInfo struct {
	caseKey
	category string
}

// compareCases puts case 2 before case 10.
func compareCases(a, b caseKey) int {
	return cmp.Or(a.phase-b.phase, len(a.id)-len(b.id), cmp.Compare(a.id, b.id), cmp.Compare(a.turn, b.turn))
}

func newCollector(schedule *pb.Schedule, purpose purpose) *collector {
	c := &collector{
		schedule: schedule, purpose: purpose, alpha: alpha(schedule), laneByName: map[string]*laneData{},
		answerRoom: answerBudget, mismatchLimit: maxMismatches,
		evidenceIn: byAttempt[*evidence]{}, failuresIn: byAttempt[[]document.Failure]{},
	}
	for _, spec := range schedule.Lanes {
		lane := c.newLane(spec)
		c.lanes = append(c.lanes, lane)
		c.laneByName[spec.Name] = lane
	}
	return c
}

func (c *collector) newLane(spec *pb.Lane) *laneData {
	lane := &laneData{
		Lane: spec, collector: c, caseIDs: map[caseKey]int32{},
		gaps:      make([]stats.Durations, len(c.schedule.Arms)),
		uncounted: make([]uncountedRows, len(c.schedule.Arms)),
	}
	for _, gate := range lane.gates() {
		lane.asked = append(lane.asked, gate.Metric)
	}
	lane.asked = append(lane.asked, spec.PrimaryMetric)
	var kept []string
	if c.purpose == forDocument {
		kept = metric.Names()
	}
	if spec.Slo != nil {
		kept = append(kept, metric.Attainment.Name)
		kept = append(kept, slices.Sorted(maps.Keys(spec.Slo.Limits))...)
	}
	for _, name := range append(kept, lane.asked...) {
		if m := metric.Find(name); m != nil && m.Scope == metric.PerRequest && m.YieldedBy(spec.Divergence) {
			lane.column(name)
		}
	}
	return lane
}

func (l *laneData) gates() []*pb.Gate {
	var gates []*pb.Gate
	for _, gate := range l.collector.schedule.Gates {
		if gate.Lane == l.Name {
			gates = append(gates, gate)
		}
	}
	return gates
}

func (l *laneData) asks(m *metric.Metric) bool { return slices.Contains(l.asked, m.Name) }

// column returns the place of a per-request metric, adding it if it is new.
func (l *laneData) column(name string) int {
	if at := slices.IndexFunc(l.metrics, func(m *metric.Metric) bool { return m.Name == name }); at >= 0 {
		return at
	}
	l.metrics = append(l.metrics, metric.Find(name))
	return len(l.metrics) - 1
}

func (l *laneData) caseID(key caseKey, category string) int32 {
	if id, seen := l.caseIDs[key]; seen {
		return id
	}
	id := int32(len(l.cases))
	l.caseIDs[key] = id
	l.cases = append(l.cases, caseInfo{caseKey: key, category: category})
	if key.turn > 1 {
		l.multiTurn = true
	}
	return id
}

func (l *laneData) runsOf(arm uint32) []*laneRun {
	return slices.DeleteFunc(slices.Clone(l.runs), func(r *laneRun) bool { return r.launch.Arm != arm })
}

// candidates are the arms that gates judge. A lone arm is its own.
func (c *collector) candidates() (arms []uint32) {
	for arm := min(1, len(c.schedule.Arms)-1); arm < len(c.schedule.Arms); arm++ {
		arms = append(arms, uint32(arm))
	}
	return arms
}

func (c *collector) armName(arm uint32) string { return c.schedule.Arms[arm].Name }

// read takes figures from the counted attempts, and evidence against an arm from all of them. The
// counted ones must begin with those that it has read before.
func (c *collector) read(snapshot *pb.Snapshot, counted []*pb.Attempt, records Records) error {
	c.droppedArms = experiment.DroppedArms(snapshot.Attempts)
	isCounted := map[*pb.Attempt]bool{}
	for _, attempt := range counted {
		isCounted[attempt] = true
	}
	for _, attempt := range counted[c.blocks:] {
		if err := c.addAttempt(attempt, records); err != nil {
			return err
		}
	}
	c.alpha = alphaAfter(c.schedule, c.repeats())
	c.fillOmittedCachedTokens()
	uncounted := slices.DeleteFunc(slices.Clone(snapshot.Attempts), func(a *pb.Attempt) bool { return isCounted[a] })
	if err := c.addEvidence(uncounted, records); err != nil {
		return err
	}
	return c.addFailures(snapshot.Attempts, records)
}

// repeats counts those that the blocks so far have begun.
func (c *collector) repeats() int { return experiment.RepeatsFor(c.schedule, c.blocks) }

// addAttempt reads an attempt whose rows count. Attempts must come in schedule order.
func (c *collector) addAttempt(attempt *pb.Attempt, records Records) error {
	block := experiment.BlockOf(c.schedule, attempt)
	launches := c.launchesOf(attempt)
	for _, spec := range block.Incarnations {
		for _, index := range block.Lanes {
			lane := c.lanes[index]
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
	c.blocks++
	return nil
}

// launchesOf lists by name the launches that an attempt may have made, discarded ones too.
func (c *collector) launchesOf(attempt *pb.Attempt) map[string]*launch {
	block := experiment.BlockOf(c.schedule, attempt)
	launches := map[string]*launch{}
	planned := experiment.Launches(c.schedule, block, true)
	for _, spec := range append(planned, experiment.AloneLaunches(c.schedule, block)...) {
		launches[spec.Name] = &launch{
			Incarnation: spec, block: block, attempt: attempt, runs: map[string]*laneRun{},
			position: slices.Index(block.Incarnations, spec),
		}
	}
	return launches
}

func (c *collector) keepLaunches(block *pb.Block, launches map[string]*launch) {
	runs := map[*laneData][]*laneRun{}
	for _, spec := range experiment.Launches(c.schedule, block, true) {
		l := launches[spec.Name]
		maySkip := experiment.IsDiscarded(spec.Name) || slices.Contains(c.droppedArms, spec.Arm)
		if maySkip && l.record == nil {
			continue
		}
		c.launches = append(c.launches, l)
		for _, run := range l.runs {
			run.finish()
			runs[run.lane] = append(runs[run.lane], run)
		}
	}
	for lane, ofBlock := range runs {
		lane.runs = append(lane.runs, ofBlock...)
	}
	for _, index := range block.Lanes {
		c.lanes[index].pairUp(runs[c.lanes[index]])
		c.lanes[index].compareAnswers(runs[c.lanes[index]])
	}
}

func (l *launch) add(record *pb.Record) {
	if l.addToSearch(record) {
		return
	}
	switch body := record.Body.(type) {
	case *pb.Record_Launch:
		l.record = body.Launch
	case *pb.Record_Ready:
		l.ready = body.Ready
	case *pb.Record_Stop:
		l.stop = body.Stop
	case *pb.Record_PhaseStart:
		if phase := l.runs[body.PhaseStart.Lane].phase(body.PhaseStart.Phase); phase != nil {
			phase.start = body.PhaseStart
		}
	case *pb.Record_PhaseEnd:
		if phase := l.runs[body.PhaseEnd.Lane].phase(body.PhaseEnd.Phase); phase != nil {
			phase.end = body.PhaseEnd
		}
	case *pb.Record_Row:
		if run := l.runs[body.Row.Lane]; run != nil {
			run.addRow(body.Row)
		}
	}
}

// label is the value of one of its agent's labels.
func (l *launch) label(name string) string { return cmp.Or(l.attempt.AgentLabels[name], noLabel) }

const noLabel = "(none)"
