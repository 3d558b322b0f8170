package tally

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/timeline"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxScoreNames = 128
	// answerOverhead is about what keeping an answer costs besides its text.
	answerOverhead = 160
)

// Run is one lane in one launch.
type Run struct {
	Lane   *Lane
	Launch *Launch
	Phases []Phase

	// Rows holds the measured rows. columns and seconds hold their metrics, and stop at the last value that is known.
	Rows             []Row
	Columns, Seconds [][]float64
	hasFollowUps     bool
	// details holds the bulky parts of the rows that have any.
	details map[int]rowDetails
	// tokens are those of each row of a divergence lane, until the block has given its divergence.
	tokens     [][]*pb.OutputToken
	Divergence *divergence

	gaps     stats.Durations
	itl      document.Summary
	Symptoms symptoms
	Measured document.Counts
	Issues   []string
	// Unaccounted says why the rows cannot be accounted for, whatever the lane tolerates.
	Unaccounted string
	// timeline is let go once the run has finished.
	timeline *timeline.Timeline
	// Search is set in a lane that searches.
	Search *searchRun
	// FirstWrong is set in a lane of the canary.
	FirstWrong *wrongAnswer
}

type rowDetails struct {
	err      string
	output   *keptOutput
	counters map[string]float64
}

func newLaneRun(lane *Lane, l *Launch) *Run {
	run := &Run{Lane: lane, Launch: l, Phases: make([]Phase, len(lane.Phases))}
	for i, phase := range lane.Phases {
		run.Phases[i] = Phase{Phase: phase, launch: l}
	}
	if lane.Search != nil {
		run.Search = &searchRun{Search: search.Of(lane.Lane)}
	}
	return run
}

func (l *Lane) phaseIndex(name string) int {
	return slices.IndexFunc(l.Phases, func(phase *pb.Phase) bool { return phase.Name == name })
}

func (l *Lane) phaseNamed(name string) *pb.Phase {
	if at := l.phaseIndex(name); at >= 0 {
		return l.Phases[at]
	}
	return nil
}

func (r *Run) phase(name string) *Phase {
	if r == nil || r.Lane.phaseIndex(name) < 0 {
		return nil
	}
	return &r.Phases[r.Lane.phaseIndex(name)]
}

func (r *Run) endPhase(end *pb.PhaseEnd) {
	phase := r.phase(end.Phase)
	if phase != nil {
		phase.End = end
	}
	if t := r.timelineOf(phase); t != nil {
		t.EndPhase()
	}
}

// isMiss reports whether an slo counts a failed row as a miss, and so not against max_failures.
func (l *Lane) isMiss(row *pb.Row) bool {
	overloaded := row.Cause == pb.Cause_CAUSE_TIMEOUT || row.Cause == pb.Cause_CAUSE_REJECTED
	return !row.Ok && (l.Search != nil || l.Slo != nil && overloaded)
}

func (r *Run) addRow(row *pb.Row) {
	if index := r.Lane.phaseIndex(row.Phase); index >= 0 {
		r.addRowTo(index, row)
	}
}

func (r *Run) addRowTo(index int, row *pb.Row) {
	phase := &r.Phases[index]
	request := metric.NewRequest(row, r.Lane.Slo)
	phase.count(request, r.Lane.isMiss(row))
	if !IsMeasured(phase.Phase) {
		return
	}
	if t := r.timelineOf(phase); t != nil {
		t.AddRow(request)
	}
	at := len(r.Rows)
	if at == cap(r.Rows) {
		r.Rows = slices.Grow(r.Rows, min(int(phase.Start.GetCases()), 1<<20))
	}
	id := r.Lane.caseID(CaseKey{ID: row.CaseId, Phase: index, Turn: row.Turn}, row.Category)
	if row.RootCaseId != "" {
		r.Lane.Cases[id].Root = row.RootCaseId
		r.Lane.MultiTurn = true
	}
	r.hasFollowUps = r.hasFollowUps || row.FollowUps > 0
	r.Rows = append(r.Rows, factsOf(id, request))
	r.keepMetrics(at, request)
	r.keepDetails(at, row)
	if r.Lane.Divergence {
		r.tokens = append(r.tokens, row.Tokens)
	}
	if !row.Ok {
		return
	}
	r.Symptoms.add(row, r.Lane.TokenIds)
	if r.Lane.Collector.purpose == ForDocument || r.Lane.Asks(metric.ITL) {
		r.gaps.AddEach(row.GapsUs)
	}
}

func (r *Run) keepMetrics(at int, request metric.Request) {
	for name := range request.Scores {
		if len(r.Lane.Metrics) < maxScoreNames && name != "" {
			r.Lane.Column(metric.ScorePrefix + name)
		}
	}
	if missing := len(r.Lane.Metrics) - len(r.Columns); missing > 0 {
		r.Columns = append(r.Columns, make([][]float64, missing)...)
		r.Seconds = append(r.Seconds, make([][]float64, missing)...)
	}
	for column, m := range r.Lane.Metrics {
		value := m.Of(request)
		if math.IsNaN(value) {
			continue
		}
		r.set(&r.Columns[column], at, value)
		if m.Rate {
			r.set(&r.Seconds[column], at, m.Seconds(request))
		}
	}
}

func (r *Run) set(column *[]float64, at int, value float64) {
	*column = slices.Grow(*column, cap(r.Rows)-len(*column))
	for len(*column) < at {
		*column = append(*column, metric.Null)
	}
	*column = append(*column, value)
}

// Cell is null where a column was added after the row, or never.
func Cell(columns [][]float64, column, row int) float64 {
	if column < 0 || column >= len(columns) || row >= len(columns[column]) {
		return metric.Null
	}
	return columns[column][row]
}

func (r *Run) keepDetails(at int, row *pb.Row) {
	details := rowDetails{err: row.Error}
	if row.Counters != nil {
		details.counters = map[string]float64{}
		maps.Copy(details.counters, row.Counters.Work)
	}
	c := r.Lane.Collector
	mayBeShown := c.purpose == ForDocument && len(c.Schedule.Arms) > 1 && row.Ok && len(row.Imported) == 0
	if cost := len(row.Answer) + answerOverhead; mayBeShown && c.answerRoom >= cost {
		details.output = keepOutput(row)
		c.answerRoom -= cost
	}
	if details.err == "" && details.output == nil && details.counters == nil {
		return
	}
	if r.details == nil {
		r.details = map[int]rowDetails{}
	}
	r.details[at] = details
}

// finish accounts for the rows, once the launch's last record has been read.
func (r *Run) finish() {
	if r.Search != nil {
		r.concludeSearch()
	}
	r.poolTimeline()
	r.itl = document.SummaryOf(r.gaps.Describe())
	r.Lane.Gaps[r.Launch.Arm].Merge(&r.gaps)
	r.gaps = stats.Durations{}
	r.Issues = []string{}
	for i := range r.Phases {
		r.account(&r.Phases[i])
	}
	seen := make([]bool, len(r.Lane.Cases))
	for i := range r.Rows {
		id := r.Rows[i].ID
		if seen[id] {
			r.Unaccounted = fmt.Sprintf("case %s has more than one row", r.Lane.Cases[id].ID)
			r.Issues = append(r.Issues, r.Unaccounted)
			break
		}
		seen[id] = true
	}
}

func (r *Run) account(phase *Phase) {
	unaccounted, tolerable := phase.account()
	for _, issue := range slices.Concat(unaccounted, tolerable) {
		r.Issues = append(r.Issues, phase.Name+": "+issue)
	}
	if !IsMeasured(phase.Phase) {
		return
	}
	r.Measured.Add(phase.Counts)
	if len(unaccounted) > 0 {
		r.Unaccounted = phase.Name + ": " + unaccounted[0]
	}
}

// MeasuredPhases yields the phases whose rows give figures.
func (r *Run) MeasuredPhases() iter.Seq[*Phase] {
	return func(yield func(*Phase) bool) {
		for i := range r.Phases {
			if IsMeasured(r.Phases[i].Phase) && !yield(&r.Phases[i]) {
				return
			}
		}
	}
}
