package tally

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/terminal"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxLogTail = 16 << 10

// uncountedRows is what the attempts that give no figures hold against one arm in one lane.
type uncountedRows struct {
	document.Counts
	errors []failedRow
}

type failedRow struct{ caseID, message string }

// evidence is what one attempt that does not count has to say.
type evidence struct {
	begun []*Launch
	rows  map[armInLane]*uncountedRows
}

type armInLane struct {
	lane *Lane
	arm  uint32
}

func (e *evidence) rowsOf(lane *Lane, arm uint32) *uncountedRows {
	key := armInLane{lane: lane, arm: arm}
	if e.rows[key] == nil {
		e.rows[key] = &uncountedRows{}
	}
	return e.rows[key]
}

// aftermath is what an attempt went on to do after a request had failed.
type aftermath struct {
	// laterAnswer is set if the same server answered a later request, and laterLaunch if another was launched.
	laterAnswer, laterLaunch bool
}

// isArmsFailure reports whether a request that failed in an interrupted attempt would have failed anyway. An
// interruption breaks connections and makes a server give up, and a paused agent misses deadlines. Neither makes a
// server answer with an error.
func isArmsFailure(row *pb.Row, after aftermath) bool {
	switch {
	case after.laterLaunch:
		return true
	case row.Cause == pb.Cause_CAUSE_TIMEOUT:
		return false
	case row.Cause == pb.Cause_CAUSE_SERVER_ERROR && row.FinishReason != "abort":
		return true
	}
	return after.laterAnswer
}

// addEvidence reads the attempts that were lost, cancelled or surplus. Otherwise an interruption would wipe an arm's
// record clean.
func (c *Collector) addEvidence(attempts []*pb.Attempt, records Records) error {
	c.UncountedLaunches = nil
	for _, lane := range c.Lanes {
		clear(lane.Uncounted)
	}
	mayHaveFailedRows := func(a *pb.Attempt) bool { return a.Progress == nil || a.Progress.FailedRows > 0 }
	hasTeardown := func(arm *pb.Arm) bool { return len(arm.Teardown) > 0 }
	if !slices.ContainsFunc(attempts, mayHaveFailedRows) && !slices.ContainsFunc(c.Schedule.Arms, hasTeardown) {
		return nil
	}
	for _, attempt := range attempts {
		found, err := c.evidenceIn.get(attempt, records, c.readEvidence)
		if err != nil {
			return err
		}
		c.UncountedLaunches = append(c.UncountedLaunches, found.begun...)
		for of, rows := range found.rows {
			total := &of.lane.Uncounted[of.arm]
			total.Add(rows.Counts)
			total.errors = append(total.errors, rows.errors...)
		}
	}
	return nil
}

func (c *Collector) readEvidence(attempt *pb.Attempt, records Records) (*evidence, error) {
	found := &evidence{rows: map[armInLane]*uncountedRows{}}
	reader := evidenceReader{evidence: found, collector: c, launches: c.launchesOf(attempt)}
	for record, err := range records(attempt) {
		if err != nil {
			return nil, err
		}
		if record.Sequence > max(attempt.EvidenceCursor, attempt.ClosedAt) {
			break
		}
		reader.add(record)
	}
	reader.settle(attempt.State == experiment.AttemptComplete)
	return found, nil
}

// evidenceReader reads one attempt that does not count.
type evidenceReader struct {
	*evidence
	collector *Collector
	launches  map[string]*Launch
	// pending holds each launch's failed rows, until it is known what came after them.
	pending map[*Launch][]pendingFailure
}

type pendingFailure struct {
	row   *pb.Row
	after aftermath
}

func (r *evidenceReader) add(record *pb.Record) {
	l := r.launches[record.Incarnation]
	if l == nil {
		return
	}
	// Launches that are up at once have all begun before the first of their rows.
	if !slices.Contains(r.begun, l) {
		r.settle(true)
		r.begun = append(r.begun, l)
	}
	if row := record.GetRow(); row != nil {
		r.addRow(l, row)
	} else {
		l.add(record)
	}
}

func (r *evidenceReader) addRow(l *Launch, row *pb.Row) {
	lane := r.collector.LaneByName[row.Lane]
	if lane == nil || !IsMeasured(lane.phaseNamed(row.Phase)) {
		return
	}
	if !row.Ok {
		r.pending[l] = append(r.pending[l], pendingFailure{row: proto.CloneOf(row)})
		return
	}
	r.rowsOf(lane, l.Arm).Add(document.Counts{Expected: 1, Attempted: 1, Completed: 1})
	pending := r.pending[l]
	for i := len(pending) - 1; i >= 0 && !pending[i].after.laterAnswer; i-- {
		pending[i].after.laterAnswer = sentAfter(row, pending[i].row)
	}
}

// sentAfter reports whether a request was sent after one that was recorded before it had ended.
func sentAfter(later, earlier *pb.Row) bool {
	samePhase := later.Lane == earlier.Lane && later.Phase == earlier.Phase
	return !samePhase || later.StartUs >= earlier.StartUs+earlier.EndUs
}

// settle books the pending failures. uninterrupted says that the attempt went on after their launches.
func (r *evidenceReader) settle(uninterrupted bool) {
	for _, l := range r.begun {
		r.settleLaunch(l, uninterrupted)
	}
	r.pending = map[*Launch][]pendingFailure{}
}

func (r *evidenceReader) settleLaunch(l *Launch, uninterrupted bool) {
	laterAnswer := false
	for _, failure := range slices.Backward(r.pending[l]) {
		laterAnswer = laterAnswer || failure.after.laterAnswer
		if !isArmsFailure(failure.row, aftermath{laterAnswer: laterAnswer, laterLaunch: uninterrupted}) {
			continue
		}
		lane := r.collector.LaneByName[failure.row.Lane]
		rows := r.rowsOf(lane, l.Arm)
		rows.Add(document.Counts{Expected: 1, Attempted: 1, Failed: 1})
		if lane.isMiss(failure.row) {
			rows.Misses++
		}
		rows.errors = append(rows.errors, failedRow{caseID: failure.row.CaseId, message: failure.row.Error})
	}
}

// addFailures reads the crashes of every attempt, whether or not its rows count.
func (c *Collector) addFailures(attempts []*pb.Attempt, records Records) error {
	c.Failures = nil
	for _, attempt := range attempts {
		if attempt.Failure == "" && len(attempt.DroppedArms) == 0 {
			continue
		}
		failures, err := c.failuresIn.get(attempt, records, failuresOf)
		if err != nil {
			return err
		}
		c.Failures = append(c.Failures, failures...)
	}
	return nil
}

func failuresOf(attempt *pb.Attempt, records Records) ([]document.Failure, error) {
	var failures []document.Failure
	ofAttempt := document.Failure{Block: attempt.Key.Block, Agent: attempt.AgentName, Message: attempt.Failure}
	for record, err := range records(attempt) {
		if err != nil {
			return nil, err
		}
		found := record.GetFailure()
		if found == nil {
			continue
		}
		failure := ofAttempt
		failure.Incarnation = record.Incarnation
		failure.Process = found.Process
		failure.LogTail = strings.TrimSpace(text.Clip(terminal.Plain(found.LogTail), maxLogTail))
		if arm := found.Arm; arm != nil && *arm < experiment.MaxArms {
			failure.Arm = experiment.Letter(*arm)
		}
		if found.DroppedArm == nil || !slices.Contains(attempt.DroppedArms, *found.DroppedArm) {
			ofAttempt = failure
			break
		}
		failure.Message = text.Clip(found.Message, 2000)
		failure.Dropped = experiment.Letter(*found.DroppedArm)
		failures = append(failures, failure)
	}
	if attempt.Failure != "" {
		failures = append(failures, ofAttempt)
	}
	return failures, nil
}
