package analysis

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/search"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxScoreNames = 128
	// answerOverhead is about what keeping an answer costs besides its text.
	answerOverhead = 160
)

// laneRun is one lane in one launch.
type laneRun struct {
	lane   *laneData
	launch *launch
	phases []phaseData

	// rows holds the measured rows. columns and seconds hold their metrics, and stop at the last value that is known.
	rows             []rowFacts
	columns, seconds [][]float64
	// details holds the bulky parts of the rows that have any.
	details map[int]rowDetails
	// tokens are those of each row of a divergence lane, until the block has given its divergence.
	tokens     [][]*pb.OutputToken
	divergence *divergence

	gaps     stats.Durations
	itl      document.Summary
	symptoms symptoms
	measured document.Counts
	issues   []string
	// unaccounted says why the rows cannot be accounted for, whatever the lane tolerates.
	unaccounted string
	// search is set in a lane that searches.
	search *searchRun
}

type rowDetails struct {
	err      string
	output   *keptOutput
	counters map[string]float64
}

func newLaneRun(lane *laneData, l *launch) *laneRun {
	run := &laneRun{lane: lane, launch: l, phases: make([]phaseData, len(lane.Phases))}
	for i, phase := range lane.Phases {
		run.phases[i].Phase = phase
	}
	if lane.Search != nil {
		run.search = &searchRun{Search: search.Of(lane.Lane)}
	}
	return run
}

func (l *laneData) phaseIndex(name string) int {
	return slices.IndexFunc(l.Phases, func(phase *pb.Phase) bool { return phase.Name == name })
}

func (l *laneData) phaseNamed(name string) *pb.Phase {
	if at := l.phaseIndex(name); at >= 0 {
		return l.Phases[at]
	}
	return nil
}

func (r *laneRun) phase(name string) *phaseData {
	if r == nil || r.lane.phaseIndex(name) < 0 {
		return nil
	}
	return &r.phases[r.lane.phaseIndex(name)]
}

// isMiss reports whether an slo counts a failed row as a miss, and so not against max_failures.
func (l *laneData) isMiss(row *pb.Row) bool {
	overloaded := row.Cause == pb.Cause_CAUSE_TIMEOUT || row.Cause == pb.Cause_CAUSE_REJECTED
	return !row.Ok && l.Slo != nil && (overloaded || l.Search != nil)
}

func (r *laneRun) addRow(row *pb.Row) {
	if index := r.lane.phaseIndex(row.Phase); index >= 0 {
		r.addRowTo(index, row)
	}
}

func (r *laneRun) addRowTo(index int, row *pb.Row) {
	phase := &r.phases[index]
	request := metric.NewRequest(row, r.lane.Slo)
	phase.count(request, r.lane.isMiss(row))
	if !isMeasured(phase.Phase) {
		return
	}
	at := len(r.rows)
	if at == cap(r.rows) {
		r.rows = slices.Grow(r.rows, min(int(phase.start.GetCases()), 1<<20))
	}
	id := r.lane.caseID(caseKey{id: row.CaseId, phase: index, turn: row.Turn}, row.Category)
	r.rows = append(r.rows, factsOf(id, request))
	r.keepMetrics(at, request)
	r.keepDetails(at, row)
	if r.lane.Divergence {
		r.tokens = append(r.tokens, row.Tokens)
	}
	if !row.Ok {
		return
	}
	r.symptoms.add(row, r.lane.TokenIds)
	if r.lane.collector.purpose == forDocument || r.lane.asks(metric.ITL) {
		r.gaps.AddEach(row.GapsUs)
	}
}

func (r *laneRun) keepMetrics(at int, request metric.Request) {
	for name := range request.Scores {
		if len(r.lane.metrics) < maxScoreNames && name != "" {
			r.lane.column(metric.ScorePrefix + name)
		}
	}
	if missing := len(r.lane.metrics) - len(r.columns); missing > 0 {
		r.columns = append(r.columns, make([][]float64, missing)...)
		r.seconds = append(r.seconds, make([][]float64, missing)...)
	}
	for column, m := range r.lane.metrics {
		value := m.Of(request)
		if math.IsNaN(value) {
			continue
		}
		r.set(&r.columns[column], at, value)
		if m.Rate {
			r.set(&r.seconds[column], at, m.Seconds(request))
		}
	}
}

func (r *laneRun) set(column *[]float64, at int, value float64) {
	*column = slices.Grow(*column, cap(r.rows)-len(*column))
	for len(*column) < at {
		*column = append(*column, metric.Null)
	}
	*column = append(*column, value)
}

func cell(columns [][]float64, column, row int) float64 {
	if column >= len(columns) || row >= len(columns[column]) {
		return metric.Null
	}
	return columns[column][row]
}

func (r *laneRun) keepDetails(at int, row *pb.Row) {
	details := rowDetails{err: row.Error}
	if row.Counters != nil {
		details.counters = map[string]float64{}
		maps.Copy(details.counters, row.Counters.Work)
	}
	c := r.lane.collector
	mayBeShown := c.purpose == forDocument && len(c.schedule.Arms) > 1 && row.Ok && len(row.Imported) == 0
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
func (r *laneRun) finish() {
	if r.search != nil {
		r.concludeSearch()
	}
	r.itl = document.SummaryOf(r.gaps.Describe())
	r.lane.gaps[r.launch.Arm].Merge(&r.gaps)
	r.gaps = stats.Durations{}
	r.issues = []string{}
	for i := range r.phases {
		r.account(&r.phases[i])
	}
	seen := make([]bool, len(r.lane.cases))
	for i := range r.rows {
		id := r.rows[i].id
		if seen[id] {
			r.unaccounted = fmt.Sprintf("case %s has more than one row", r.lane.cases[id].id)
			r.issues = append(r.issues, r.unaccounted)
			break
		}
		seen[id] = true
	}
}

func (r *laneRun) account(phase *phaseData) {
	unaccounted, tolerable := phase.account()
	for _, issue := range slices.Concat(unaccounted, tolerable) {
		r.issues = append(r.issues, phase.Name+": "+issue)
	}
	if !isMeasured(phase.Phase) {
		return
	}
	r.measured.Add(phase.counts)
	if len(unaccounted) > 0 {
		r.unaccounted = phase.Name + ": " + unaccounted[0]
	}
}

// measuredPhases yields the phases whose rows give figures.
func (r *laneRun) measuredPhases() iter.Seq[*phaseData] {
	return func(yield func(*phaseData) bool) {
		for i := range r.phases {
			if isMeasured(r.phases[i].Phase) && !yield(&r.phases[i]) {
				return
			}
		}
	}
}
