package tally

import (
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Phase is one phase of a lane in one launch.
type Phase struct {
	*pb.Phase
	Start  *pb.PhaseStart
	End    *pb.PhaseEnd
	Counts document.Counts
	launch *Launch
	// sentTo counts the rows of each replica, where the client gave them their turns, and busyUs totals their times.
	sentTo map[string]int
	busyUs map[string]int64
	// laterTurns counts the rows past a case's opening, its sub-sessions' among them.
	laterTurns     int
	hasSubSessions bool
	Whole          span
	rounds         map[uint32]*span
	// secondsAtCapacity stands in for the wall time of a search's chosen probe, so that its rates are at capacity.
	secondsAtCapacity *float64
}

// span is a window with the times of its first send, last send and last end.
type span struct {
	metric.Window
	FirstUs, LastSendUs, LastUs, BusyUs int64
	Rows                                int
	// reportedCached totals the cached tokens of the rows that gave any, and reportsCached is set if one did.
	reportedCached float64
	reportsCached  bool
	// quotable totals the tokens of the answers that were followed up.
	quotable float64
}

// IsMeasured reports whether a phase's rows give figures.
func IsMeasured(phase *pb.Phase) bool { return phase.GetKind() == pb.PhaseKind_PHASE_KIND_MEASURED }

func (p *Phase) count(request metric.Request, miss bool) {
	p.Counts.Attempted++
	if request.Ok {
		p.Counts.Completed++
	} else {
		p.Counts.Failed++
	}
	if miss {
		p.Counts.Misses++
	}
	if !experiment.OpensCase(request.Row) {
		p.laterTurns++
	}
	p.hasSubSessions = p.hasSubSessions || request.RootCaseId != ""
	if request.Replica != "" {
		if p.sentTo == nil {
			p.sentTo = map[string]int{}
			p.busyUs = map[string]int64{}
		}
		p.sentTo[request.Replica]++
		p.busyUs[request.Replica] += request.EndUs
	}
	p.Whole.add(request)
	if request.Round == 0 {
		return
	}
	if p.rounds == nil {
		p.rounds = map[uint32]*span{}
	}
	if p.rounds[request.Round] == nil {
		p.rounds[request.Round] = &span{}
	}
	p.rounds[request.Round].add(request)
}

func (s *span) add(request metric.Request) {
	s.Rows++
	if s.Rows == 1 || request.StartUs < s.FirstUs {
		s.FirstUs = request.StartUs
	}
	s.LastSendUs = max(s.LastSendUs, request.StartUs)
	s.LastUs = max(s.LastUs, request.StartUs+request.EndUs)
	s.BusyUs += request.EndUs
	if request.Ok {
		s.Add(request)
		s.reportedCached += float64(request.GetCachedTokens())
		s.reportsCached = s.reportsCached || request.CachedTokens != nil
	}
	if request.FollowUps > 0 {
		s.quotable += float64(request.GetCompletionTokens())
	}
}

// CasesSent counts a conversation once, with its sub-sessions.
func (p *Phase) CasesSent() int { return p.Counts.Attempted - p.laterTurns }

// account completes the counts, so that expected = completed + failed + missing. It returns what is wrong with them:
// first what no lane tolerates, then what max_failures may.
func (p *Phase) account() (unaccounted, tolerable []string) {
	counts := &p.Counts
	planned := int(p.Requests)
	if p.Start != nil {
		planned = int(p.Start.Cases)
	}
	if p.End.GetCutShort() {
		planned = 0
	}
	counts.Expected = max(planned+p.laterTurns, int(p.End.GetStarted()))
	if counts.Attempted > counts.Expected && (planned > 0 || p.End != nil) {
		surplus := fmt.Sprintf("%s, where %d were expected", text.Count(counts.Attempted, "row"), counts.Expected)
		unaccounted = append(unaccounted, surplus)
	}
	counts.Expected = max(counts.Expected, counts.Attempted)
	counts.Missing = counts.Expected - counts.Attempted
	switch {
	case p.Start == nil:
		unaccounted = append(unaccounted, "never ran")
	case p.End == nil:
		unaccounted = append(unaccounted, "did not finish")
	case counts.Expected == 0:
		unaccounted = append(unaccounted, "sent no request")
	}
	if failed := counts.Failed - counts.Misses; failed > 0 {
		tolerable = append(tolerable, fmt.Sprintf("%d of %s failed", failed, text.Count(counts.Expected, "request")))
	}
	if counts.Missing > 0 && p.Start != nil {
		missing := fmt.Sprintf("%d of %s missing", counts.Missing, text.Count(counts.Expected, "row"))
		tolerable = append(tolerable, missing)
	}
	return unaccounted, tolerable
}

// windows returns the whole phase, or each of its rounds if it has any and byRound is set.
func (p *Phase) windows(byRound bool) []metric.Window {
	switch {
	case p.End == nil:
		return nil
	case byRound && len(p.rounds) > 0:
		return p.roundWindows()
	}
	whole := p.Whole.Window
	whole.Seconds = float64(document.Optional(p.End.WallUs)) / 1e6
	whole.Roles = p.roles()
	whole.Joules = joules(p.End.Gpus, whole.Seconds)
	if len(p.End.Gpus) < p.launch.processGPUs() {
		// Some host gave no readings.
		whole.Joules = metric.Null
	}
	if p.secondsAtCapacity != nil {
		whole.Seconds = *p.secondsAtCapacity
	}
	return []metric.Window{whole}
}

func (p *Phase) roundWindows() (windows []metric.Window) {
	if p.End.WallUs == nil {
		return nil
	}
	for _, number := range slices.Sorted(maps.Keys(p.rounds)) {
		round := p.rounds[number]
		window := round.Window
		window.Seconds = float64(round.LastUs-round.FirstUs) / 1e6
		windows = append(windows, window)
	}
	return windows
}
