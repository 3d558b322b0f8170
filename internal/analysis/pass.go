package analysis

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxScoreNames = 128
	// lateUs is how late a send must be to count as the client's doing.
	lateUs = 10_000
)

// pass is one lane in one incarnation.
type pass struct {
	lane   *laneData
	run    *run
	phases []phaseData

	// rows holds the measured rows. columns and seconds hold their metrics, and stop at the last value that is known.
	rows             []rowFacts
	columns, seconds [][]float64
	// details holds the bulky parts of the rows that have any.
	details map[int]rowDetails

	gaps     gapCounts
	itl      Summary
	signs    signs
	measured Counts
	issues   []string
	// broken is set when the rows cannot be accounted for, whatever the lane tolerates.
	broken bool
}

// rowFacts is what pairing needs of a row. Unknown counts are -1.
type rowFacts struct {
	id                         int32
	ok, miss                   bool
	prompt, completion, cached int32
	characters, gaps           uint32
	request, output, tokenIDs  uint64
	decodeUs, e2eUs            int64
}

type rowDetails struct {
	err      string
	answer   string
	counters map[string]float64
}

type phaseData struct {
	*pb.Phase
	start  *pb.PhaseStart
	end    *pb.PhaseEnd
	counts Counts
	// laterTurns counts the rows past a conversation's opening.
	laterTurns int
	whole      span
	rounds     map[uint32]*span
}

// span is a window with the times of its first send, last send and last end.
type span struct {
	metric.Window
	firstUs, lastSendUs, lastUs, busyUs int64
	rows                                int
}

// signs counts what the warnings are worked out from.
type signs struct {
	noUsage, noTokenIDs, late, unsettled int
	// The off counts come with the lengths of the worst case: asked, then got.
	promptOff, outputOff     int
	worstPrompt, worstOutput [2]uint32
	chunks, chunkedTokens    int
	chunkedAnswers           int
	openings, prompt, cached float64
	cacheReported            bool
}

func newPass(lane *laneData, r *run) *pass {
	p := &pass{lane: lane, run: r, phases: make([]phaseData, len(lane.Phases))}
	for i, phase := range lane.Phases {
		p.phases[i].Phase = phase
	}
	return p
}

func (p *pass) phaseIndex(name string) int {
	return slices.IndexFunc(p.lane.Phases, func(phase *pb.Phase) bool { return phase.Name == name })
}

func (p *pass) phase(name string) *phaseData {
	if p == nil || p.phaseIndex(name) < 0 {
		return nil
	}
	return &p.phases[p.phaseIndex(name)]
}

func (phase *phaseData) isMeasured() bool { return phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED }

func (p *pass) addRow(row *pb.Row) {
	index := p.phaseIndex(row.Phase)
	if index < 0 {
		return
	}
	phase, request := &p.phases[index], metric.Request{Row: row, SLO: p.lane.Slo}
	miss := !row.Ok && p.lane.Slo != nil && (row.Cause == pb.Cause_CAUSE_TIMEOUT || row.Cause == pb.Cause_CAUSE_REJECTED)
	phase.count(request, miss)
	if !phase.isMeasured() {
		return
	}
	at := len(p.rows)
	if at == cap(p.rows) {
		p.rows = slices.Grow(p.rows, min(int(phase.start.GetCases()), 1<<20))
	}
	p.rows = append(p.rows, p.facts(row, index, miss))
	for name := range row.Scores {
		if len(p.lane.metrics) < maxScoreNames && name != "" {
			p.lane.column(metric.ScorePrefix + name)
		}
	}
	for len(p.columns) < len(p.lane.metrics) {
		p.columns, p.seconds = append(p.columns, nil), append(p.seconds, nil)
	}
	for column, m := range p.lane.metrics {
		if value := m.Of(request); !math.IsNaN(value) {
			if p.set(&p.columns[column], at, value); m.Rate {
				p.set(&p.seconds[column], at, m.Seconds(request))
			}
		}
	}
	p.keepDetails(at, row)
	if row.Ok {
		if !p.lane.c.gatesOnly || p.lane.asked[metric.ITL.Name] {
			for _, gap := range row.GapsUs {
				p.gaps.add(gap, 1)
			}
		}
		p.signs.add(row, p.lane.TokenIds)
	}
}

func (p *pass) set(column *[]float64, at int, value float64) {
	*column = slices.Grow(*column, cap(p.rows)-len(*column))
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

func (phase *phaseData) count(request metric.Request, miss bool) {
	phase.counts.Attempted++
	switch {
	case request.Ok:
		phase.counts.Completed++
	case miss:
		phase.counts.Misses++
		fallthrough
	default:
		phase.counts.Failed++
	}
	if request.Turn > 1 {
		phase.laterTurns++
	}
	if phase.whole.add(request); request.Round > 0 {
		if phase.rounds == nil {
			phase.rounds = map[uint32]*span{}
		}
		if phase.rounds[request.Round] == nil {
			phase.rounds[request.Round] = &span{}
		}
		phase.rounds[request.Round].add(request)
	}
}

func (s *span) add(request metric.Request) {
	if s.rows++; s.rows == 1 || request.StartUs < s.firstUs {
		s.firstUs = request.StartUs
	}
	s.lastSendUs, s.lastUs = max(s.lastSendUs, request.StartUs), max(s.lastUs, request.StartUs+request.EndUs)
	if s.busyUs += request.EndUs; request.Ok {
		s.Add(request)
	}
}

func (p *pass) facts(row *pb.Row, phase int, miss bool) rowFacts {
	lane, key := p.lane, caseKey{row.CaseId, phase, row.Turn}
	id, seen := lane.caseIDs[key]
	if !seen {
		id = int32(len(lane.cases))
		lane.caseIDs[key], lane.cases, lane.talks = id, append(lane.cases, caseInfo{key, row.Category}), lane.talks || row.Turn > 1
	}
	count := func(n *uint32) int32 {
		if n == nil {
			return -1
		}
		return int32(*n)
	}
	facts := rowFacts{
		id: id, ok: row.Ok, miss: miss, prompt: count(row.PromptTokens), completion: count(row.CompletionTokens), cached: count(row.CachedTokens),
		characters: row.AnswerCharacters + row.ReasoningCharacters, gaps: uint32(len(row.GapsUs)), e2eUs: row.EndUs + row.GetLatenessUs(),
		request: shortHash(row.RequestSha256), output: shortHash(row.OutputSha256),
	}
	for _, gap := range row.GapsUs {
		facts.decodeUs += int64(gap)
	}
	for _, token := range row.TokenIds {
		// FNV-1a, a token at a time.
		facts.tokenIDs = (facts.tokenIDs ^ (uint64(token) + 1)) * 0x100000001b3
	}
	return facts
}

func shortHash(hash []byte) uint64 {
	var start [8]byte
	copy(start[:], hash)
	return binary.LittleEndian.Uint64(start[:])
}

func (p *pass) keepDetails(at int, row *pb.Row) {
	details, c := rowDetails{err: row.Error}, p.lane.c
	if row.Counters != nil {
		details.counters = map[string]float64{}
		maps.Copy(details.counters, row.Counters.Work)
	}
	if cost := len(row.Answer) + 100; !c.gatesOnly && len(c.schedule.Arms) > 1 && len(row.Answer) > 0 && c.answerRoom >= cost {
		details.answer, c.answerRoom = string(row.Answer), c.answerRoom-cost
	}
	if details.err != "" || details.answer != "" || details.counters != nil {
		if p.details == nil {
			p.details = map[int]rowDetails{}
		}
		p.details[at] = details
	}
}

func (s *signs) add(row *pb.Row, wantsIDs bool) {
	off := func(count *int, worst *[2]uint32, asked uint32, got *uint32) {
		distance := func(pair [2]uint32) uint32 { return max(pair[0], pair[1]) - min(pair[0], pair[1]) }
		if asked > 0 && got != nil && *got != asked {
			this := [2]uint32{asked, *got}
			if *count++; distance(this) > distance(*worst) || distance(this) == distance(*worst) && slices.Compare(this[:], worst[:]) < 0 {
				*worst = this
			}
		}
	}
	off(&s.promptOff, &s.worstPrompt, row.AskedPromptTokens, row.PromptTokens)
	off(&s.outputOff, &s.worstOutput, row.AskedCompletionTokens, row.CompletionTokens)
	count := func(counter *int, holds bool) {
		if holds {
			*counter++
		}
	}
	count(&s.noUsage, row.PromptTokens == nil && row.CompletionTokens == nil)
	count(&s.noTokenIDs, wantsIDs && len(row.TokenIds) == 0 && row.FirstOutputUs != nil)
	count(&s.late, row.GetLatenessUs() > lateUs && !row.Capped)
	count(&s.unsettled, row.Counters.GetUnsettled())
	if len(row.GapsUs) > 0 && row.CompletionTokens != nil {
		s.chunks, s.chunkedTokens, s.chunkedAnswers = s.chunks+len(row.GapsUs)+1, s.chunkedTokens+int(*row.CompletionTokens), s.chunkedAnswers+1
	}
	if row.Turn <= 1 && row.PromptTokens != nil {
		s.openings, s.prompt, s.cached = s.openings+1, s.prompt+float64(*row.PromptTokens), s.cached+float64(row.GetCachedTokens())
		s.cacheReported = s.cacheReported || row.CachedTokens != nil
	}
}

// finish accounts for the rows, once the incarnation's last record has been read.
func (p *pass) finish() {
	p.itl, p.issues = p.gaps.summarize(), []string{}
	p.gaps.each(p.lane.gaps[p.run.Arm].add)
	p.gaps = gapCounts{}
	for i := range p.phases {
		p.account(&p.phases[i])
	}
	seen := make([]bool, len(p.lane.cases))
	for _, row := range p.rows {
		if seen[row.id] {
			p.issues, p.broken = append(p.issues, fmt.Sprintf("case %s has more than one row", p.lane.cases[row.id].id)), true
			break
		}
		seen[row.id] = true
	}
}

func (p *pass) account(phase *phaseData) {
	counts, planned := &phase.counts, int(phase.Requests)
	if phase.start != nil {
		planned = int(phase.start.Cases)
	}
	issue := func(breaks bool, format string, args ...any) {
		p.issues, p.broken = append(p.issues, phase.Name+": "+fmt.Sprintf(format, args...)), p.broken || breaks && phase.isMeasured()
	}
	counts.Expected = max(planned+phase.laterTurns, int(phase.end.GetStarted()))
	if counts.Attempted > counts.Expected && (planned > 0 || phase.end != nil) {
		issue(true, "%s, where %d were expected", text.Count(counts.Attempted, "row"), counts.Expected)
	}
	counts.Expected = max(counts.Expected, counts.Attempted)
	counts.Missing = counts.Expected - counts.Attempted
	switch {
	case phase.start == nil:
		issue(true, "never ran")
	case phase.end == nil:
		issue(true, "did not finish")
	case counts.Expected == 0:
		issue(true, "sent no request")
	}
	if failed := counts.Failed - counts.Misses; failed > 0 {
		issue(false, "%d of %s failed", failed, text.Count(counts.Expected, "request"))
	}
	if counts.Missing > 0 && phase.start != nil {
		issue(false, "%d of %s missing", counts.Missing, text.Count(counts.Expected, "row"))
	}
	if phase.isMeasured() {
		p.measured.add(*counts)
	}
}

func (c *Counts) add(more Counts) {
	c.Expected, c.Attempted, c.Completed = c.Expected+more.Expected, c.Attempted+more.Attempted, c.Completed+more.Completed
	c.Failed, c.Missing, c.Misses = c.Failed+more.Failed, c.Missing+more.Missing, c.Misses+more.Misses
}

// lost is the rows that count against max_failures.
func (c Counts) lost() int { return c.Failed - c.Misses + c.Missing }
