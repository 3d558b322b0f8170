package analysis

import (
	"iter"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// answerBudget is how much answer text is kept for showing mismatches.
const answerBudget = 32 << 20

// Records yields an attempt's records in order.
type Records func(*pb.Attempt) iter.Seq2[*pb.Record, error]

// collector keeps what the analysis needs of each record, in columns, and lets the record go.
type collector struct {
	schedule *pb.Schedule
	// gatesOnly skips all that a look at the gates does not need.
	gatesOnly  bool
	lanes      []*laneData
	laneByName map[string]*laneData
	runs       []*run
	failures   []Failure
	blocks     int
	answerRoom int
	// mismatchLimit is how many mismatches of a pair are described.
	mismatchLimit int
}

// run is one incarnation.
type run struct {
	*pb.Incarnation
	block    *pb.Block
	position int
	attempt  *pb.Attempt
	launch   *pb.Launch
	ready    *pb.Ready
	stop     *pb.Stop
	passes   map[string]*pass
}

// laneData is a lane with all that was seen of it.
type laneData struct {
	*pb.Lane
	c *collector
	// metrics are those of one request, in the order of the passes' columns.
	metrics []*metric.Metric
	// asked holds the metrics that are primary or gated.
	asked   map[string]bool
	cases   []caseInfo
	caseIDs map[caseKey]int32
	passes  []*pass
	pairs   []*pair
	gaps    []gapCounts
	talks   bool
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

func newCollector(schedule *pb.Schedule, gatesOnly bool) *collector {
	c := &collector{schedule: schedule, gatesOnly: gatesOnly, laneByName: map[string]*laneData{}, answerRoom: answerBudget, mismatchLimit: maxMismatches}
	for _, spec := range schedule.Lanes {
		lane := &laneData{
			Lane: spec, c: c, asked: map[string]bool{spec.PrimaryMetric: true}, caseIDs: map[caseKey]int32{},
			gaps: make([]gapCounts, len(schedule.Arms)),
		}
		asked := []string{spec.PrimaryMetric}
		for _, gate := range schedule.Gates {
			if gate.Lane == spec.Name {
				asked, lane.asked[gate.Metric] = append(asked, gate.Metric), true
			}
		}
		for _, m := range metric.All {
			if m.Scope == metric.PerRequest && !gatesOnly {
				lane.column(m.Name)
			}
		}
		for _, name := range asked {
			if m := metric.Find(name); m != nil && m.Scope == metric.PerRequest {
				lane.column(name)
			}
		}
		c.lanes, c.laneByName[spec.Name] = append(c.lanes, lane), lane
	}
	return c
}

// column returns the place of a per-request metric, adding it if it is new.
func (l *laneData) column(name string) int {
	at := slices.IndexFunc(l.metrics, func(m *metric.Metric) bool { return m.Name == name })
	if at < 0 {
		at, l.metrics = len(l.metrics), append(l.metrics, metric.Find(name))
	}
	return at
}

// addAttempt reads an attempt whose rows count. Attempts must come in schedule order.
func (c *collector) addAttempt(attempt *pb.Attempt, records Records) error {
	block := c.schedule.Blocks[attempt.Key.Block-1]
	runs := map[string]*run{}
	for position, spec := range block.Incarnations {
		r := &run{Incarnation: spec, block: block, position: position, attempt: attempt, passes: map[string]*pass{}}
		for _, index := range block.Lanes {
			lane := c.lanes[index]
			r.passes[lane.Name] = newPass(lane, r)
			lane.passes = append(lane.passes, r.passes[lane.Name])
		}
		runs[spec.Name] = r
	}
	for record, err := range records(attempt) {
		if err != nil {
			return err
		}
		if attempt.ClosedAt > 0 && record.Sequence > attempt.ClosedAt {
			break
		}
		if launch := record.GetLaunch(); launch.GetDiscarded() && int(launch.Arm) < len(c.schedule.Arms) {
			runs[record.Incarnation] = &run{Incarnation: &pb.Incarnation{Name: record.Incarnation, Arm: launch.Arm}, block: block, attempt: attempt}
			c.runs = append(c.runs, runs[record.Incarnation])
		}
		if r := runs[record.Incarnation]; r != nil {
			r.add(record)
		}
	}
	for _, spec := range block.Incarnations {
		c.runs = append(c.runs, runs[spec.Name])
		for _, p := range runs[spec.Name].passes {
			p.finish()
		}
	}
	for _, index := range block.Lanes {
		c.lanes[index].pairUp(len(block.Incarnations))
	}
	c.blocks++
	return nil
}

func (r *run) add(record *pb.Record) {
	switch body := record.Body.(type) {
	case *pb.Record_Launch:
		r.launch = body.Launch
	case *pb.Record_Ready:
		r.ready = body.Ready
	case *pb.Record_Stop:
		r.stop = body.Stop
	case *pb.Record_PhaseStart:
		if phase := r.passes[body.PhaseStart.Lane].phase(body.PhaseStart.Phase); phase != nil {
			phase.start = body.PhaseStart
		}
	case *pb.Record_PhaseEnd:
		if phase := r.passes[body.PhaseEnd.Lane].phase(body.PhaseEnd.Phase); phase != nil {
			phase.end = body.PhaseEnd
		}
	case *pb.Record_Row:
		if p := r.passes[body.Row.Lane]; p != nil {
			p.addRow(body.Row)
		}
	}
}

// addFailure reads the failure of an attempt, whether or not its rows count.
func (c *collector) addFailure(attempt *pb.Attempt, records Records) error {
	failure := Failure{Block: attempt.Key.Block, Agent: attempt.AgentName, Message: attempt.Failure}
	for record, err := range records(attempt) {
		if err != nil {
			return err
		}
		if found := record.GetFailure(); found != nil {
			failure.Incarnation, failure.LogTail = record.Incarnation, strings.TrimSpace(text.Clip(string(found.LogTail), 16<<10))
			break
		}
	}
	c.failures = append(c.failures, failure)
	return nil
}

// Letter names an arm by its position.
func Letter[N int | uint32](arm N) string { return string(rune('A' + arm)) }
