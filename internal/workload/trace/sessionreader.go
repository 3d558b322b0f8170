package trace

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/internal/workload/session"
	"github.com/orchestrator/orchestrator/plugins"
)

// recordedSession is a session as its trace has it.
type recordedSession struct {
	id   string
	root *session.Agent
	// startUs is on the trace's own clock, if hasStart.
	startUs  int64
	hasStart bool
	// keepsTime is set where the format is one of arrivals, so that the lane sets no load by default.
	keepsTime bool
}

// place is a record's file and line.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

// tally counts things by the places of their records.
type tally struct{ records.Tally }

func (t *tally) add(what string, at place) { t.AddIn(path.Base(at.file), what, at.line) }

// note puts the tally in a message, unless it is empty.
func (t *tally) note(format string) doubt {
	if tallied := t.String(); tallied != "" {
		return noted(format, tallied)
	}
	return doubt{}
}

// sessionReader gathers sessions from records of any format.
type sessionReader struct {
	settings settings
	findings
	sessions []recordedSession
	requests int

	skipped, leftOut, assumed tally

	// globalPrefixes has the hash ids that WEKA sessions share, by their block size.
	globalPrefixes map[int]*prefixes
	mooncake       *mooncakeSessions
	spans          *spanSet
}

// maxRecordedRequests bounds the memory that a trace takes.
const maxRecordedRequests = 5 * cases.MaxPerPhase

func (s settings) readSessions(ctx context.Context, files []records.File) (*sessionTrace, []*plugins.Problem) {
	r := &sessionReader{
		settings: s, findings: findings{path: s.Path},
		globalPrefixes: map[int]*prefixes{}, mooncake: newMooncakeSessions(s), spans: newSpanSet(),
	}
	for _, file := range files {
		r.problems = append(r.problems, file.Check(ctx, func(line int, fields records.Fields) error {
			return r.addRecord(place{file: file.Name, line: line}, fields)
		})...)
		if len(r.problems) >= records.MaxProblems || r.isFull() {
			break
		}
	}
	if len(r.problems) == 0 {
		r.concludeMooncake()
		r.concludeSpans()
	}
	if skipped := r.skipped.String(); len(r.problems) == 0 && len(r.sessions) == 0 && skipped != "" {
		r.report("path", refused("no request to a model can be replayed; skipped: %s", skipped))
	}
	if len(r.problems) > 0 {
		return nil, r.problems
	}
	r.report("", r.skipped.note("skipped: %s").as(plugins.NoteSkipped))
	r.report("", r.leftOut.note("left out of the requests: %s").as(plugins.NoteLeftOut))
	r.report("", r.assumed.note("%s"))
	return s.prepare(r.sessions, &r.findings)
}

func (r *sessionReader) isFull() bool {
	return r.requests+len(r.mooncake.rows)+len(r.spans.byID) > maxRecordedRequests
}

func (r *sessionReader) addRecord(at place, fields records.Fields) error {
	switch {
	case r.isFull():
		return fmt.Errorf("%w: it is past the limit of %d requests or spans", records.ErrWholeFile, maxRecordedRequests)
	case isWeka(fields):
		return r.addWeka(at, fields)
	case isOTel(fields):
		return r.addSpans(at, fields)
	}
	return r.addMooncake(at, fields)
}

// add takes a session, unless its tree is one that no agent would play.
func (r *sessionReader) add(s recordedSession) error {
	requests := countTurns(s.root)
	if requests > cases.MaxTreeRequests {
		return errTreeTooLarge
	}
	if err := checkSubagents(s.root, 0); err != nil {
		return err
	}
	r.requests += requests
	r.sessions = append(r.sessions, s)
	return nil
}

// addLate is add for a session that is whole only once every record is read.
func (r *sessionReader) addLate(s recordedSession) {
	if err := r.add(s); err != nil {
		r.refuseSession(s.id, err)
	}
}

func (r *sessionReader) refuseSession(id string, err error) {
	if len(r.problems) < records.MaxProblems {
		r.report("path", refused("session %q: %v", text.Clip(id, 60), err))
	}
}

func countTurns(agent *session.Agent) int {
	turns := 0
	agent.Walk(func(*session.Turn) { turns++ })
	return turns
}

func checkSubagents(agent *session.Agent, depth int) error {
	subagents := slices.Clone(agent.Last)
	most := len(agent.Last)
	for _, turn := range agent.Turns {
		subagents = append(subagents, turn.Subagents...)
		most = max(most, len(turn.Subagents))
	}
	if depth > cases.MaxDepth {
		return errTooDeep
	}
	if most > cases.MaxSubSessions {
		return fmt.Errorf("it starts %d agents after one turn, past the limit of %d", most, cases.MaxSubSessions)
	}
	for _, sub := range subagents {
		if err := checkSubagents(sub, depth+1); err != nil {
			return err
		}
	}
	return nil
}

var (
	errTreeTooLarge = fmt.Errorf("the session is past the limit of %d requests", cases.MaxTreeRequests)
	errTooDeep      = fmt.Errorf("sub-agents are nested past the limit of %d levels", cases.MaxDepth)
)
