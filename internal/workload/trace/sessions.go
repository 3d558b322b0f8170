package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/filler"
	"github.com/orchestrator/orchestrator/internal/workload/session"
	"github.com/orchestrator/orchestrator/plugins"
)

// defaultMaxThinkTime leaves a tool's time alone, and cuts the hours for which a person left a session open.
const defaultMaxThinkTime = time.Minute

type sessionSettings struct {
	Timed *bool `json:"timed" doc:"Start sessions at their recorded times. Default: only Mooncake's."`

	MaxThinkTime *offset `json:"max_think_time" doc:"The longest wait within a session, after speed. Default: 1m."`

	Scale float64 `json:"scale" doc:"0.1 gives a session's prompts and answers a tenth of their lengths."`

	MaxContextTokens int `json:"max_context_tokens" doc:"End an agent before a turn that needs more, after scale."`

	MaxTurns int `json:"max_turns" doc:"End an agent after so many turns."`

	TurnLengths string `json:"turn_lengths" doc:"whole or added: what a Mooncake turn counts. Found if absent."`
}

func (s sessionSettings) check() *plugins.Shape {
	switch {
	case s.maxThinkTime() > cases.MaxDelay:
		return plugins.Invalid("max_think_time", "max_think_time is past the limit of 1h")
	case s.Scale < 0 || s.Scale > 100:
		return plugins.Invalid("scale", "scale must be above 0, and at most 100")
	case s.MaxContextTokens < 0 || s.MaxContextTokens > cases.MaxTokens:
		return plugins.Invalid("max_context_tokens", "max_context_tokens must be from 1 to %d", cases.MaxTokens)
	case s.MaxTurns < 0 || s.MaxTurns > cases.MaxTurns:
		return plugins.Invalid("max_turns", "max_turns must be from 1 to %d", cases.MaxTurns)
	case s.TurnLengths != "" && s.TurnLengths != wholeLengths && s.TurnLengths != addedLengths:
		return plugins.Invalid("turn_lengths", "turn_lengths is whole or added")
	}
	return nil
}

func (s sessionSettings) maxThinkTime() time.Duration {
	if s.MaxThinkTime == nil {
		return defaultMaxThinkTime
	}
	return time.Duration(*s.MaxThinkTime)
}

// sessionTrace is the sessions as they will be sent.
type sessionTrace struct {
	// sessions are in order of their starts, which count from that of the window, if the trace is timed.
	sessions []recordedSession
	timed    bool
	notes    []*plugins.Note
}

// prepare applies the settings to the recorded sessions.
func (s settings) prepare(recorded []recordedSession, found *findings) (*sessionTrace, []*plugins.Problem) {
	lacksStart := slices.ContainsFunc(recorded, func(r recordedSession) bool { return !r.hasStart })
	keepsTime := !slices.ContainsFunc(recorded, func(r recordedSession) bool { return !r.keepsTime })
	t := &sessionTrace{timed: *cmp.Or(s.Timed, &keepsTime)}
	if lacksStart && (t.timed || s.Window != window{}) {
		const message = "not all sessions of %s have a time at which they start, which timed and window need"
		return nil, plugins.Invalid("path", message, s.Path).Problems
	}
	// All are scaled, since a session may share the prompt of one that is not sent.
	if err := s.scale(recorded); err != nil {
		return nil, plugins.Invalid("scale", "%s: %v", s.Path, err).Problems
	}
	limit := limiter{settings: s}
	for _, r := range s.inWindow(recorded) {
		if limit.apply(r.root) {
			t.sessions = append(t.sessions, r)
		}
	}
	limit.report(found)
	switch {
	case len(t.sessions) == 0 && limit.tooLong > 0:
		const message = "every session of %s opens with more than max_context_tokens; shorten them with scale"
		return nil, plugins.Invalid("max_context_tokens", message, s.Path).Problems
	case len(t.sessions) == 0 && len(recorded) > 0:
		return nil, plugins.Invalid("window", "no session of %s starts in the window", s.Path).Problems
	case len(t.sessions) == 0:
		return nil, plugins.Invalid("path", "%s has no request to a model that can be replayed", s.Path).Problems
	case len(t.sessions) > cases.MaxPerPhase:
		const message = "%s has more sessions than the limit of %d for a phase"
		return nil, plugins.Invalid("path", message, s.Path, cases.MaxPerPhase).Problems
	}
	nameUniquely(t.sessions)
	t.notes = found.notes
	return t, nil
}

func (s settings) scale(recorded []recordedSession) (err error) {
	if s.Scale == 0 || s.Scale == 1 {
		return nil
	}
	for _, r := range recorded {
		r.root.Walk(func(turn *session.Turn) {
			if len(turn.Messages) > 0 {
				err = errors.New("scale cannot change the length of recorded messages; use max_context_tokens")
			}
			lengths := []*int{&turn.PromptTokens, &turn.OutputTokens, &turn.SharedTokens, &turn.SystemTokens}
			for _, tokens := range lengths {
				*tokens = int(math.Round(float64(*tokens) * s.Scale))
			}
		})
	}
	return err
}

func (s settings) inWindow(recorded []recordedSession) []recordedSession {
	slices.SortStableFunc(recorded, func(a, b recordedSession) int { return cmp.Compare(a.startUs, b.startUs) })
	var kept []recordedSession
	for _, r := range recorded {
		if sinceFirstUs := r.startUs - recorded[0].startUs; s.Window.holds(sinceFirstUs) {
			r.startUs = s.replayedAt(sinceFirstUs)
			kept = append(kept, r)
		}
	}
	return kept
}

// nameUniquely gives sessions ids that a case may have.
func nameUniquely(sessions []recordedSession) {
	taken := map[string]bool{}
	for i := range sessions {
		id := text.Clip(sessions[i].id, 100)
		for taken[id] {
			id = fmt.Sprintf("%s~%d", id, i+1)
		}
		taken[id] = true
		sessions[i].id = id
	}
}

// limiter cuts agents short and caps their think time, and counts what it has changed.
type limiter struct {
	settings
	tooLong, tooMany, capped int
}

// apply reports whether the agent has a turn left.
func (l *limiter) apply(agent *session.Agent) bool {
	maxTurns := cmp.Or(l.MaxTurns, cases.MaxTurns)
	for i, turn := range agent.Turns {
		isTooLong := turn.PromptTokens+turn.OutputTokens > cmp.Or(l.MaxContextTokens, cases.MaxTokens)
		if isTooLong || i == maxTurns {
			dropped := countTurns(&session.Agent{Turns: agent.Turns[i:], Last: agent.Last})
			if isTooLong {
				l.tooLong += dropped
			} else {
				l.tooMany += dropped
			}
			agent.Turns = agent.Turns[:i]
			agent.Last = nil
			break
		}
		delay := float64(turn.Delay) / l.Speed
		if delay > float64(l.maxThinkTime()) {
			l.capped++
		}
		turn.Delay = time.Duration(min(delay, float64(l.maxThinkTime())))
		turn.Subagents = l.applyToAll(turn.Subagents)
	}
	agent.Last = l.applyToAll(agent.Last)
	return len(agent.Turns) > 0
}

func (l *limiter) applyToAll(agents []*session.Agent) []*session.Agent {
	return slices.DeleteFunc(agents, func(agent *session.Agent) bool { return !l.apply(agent) })
}

// report leaves out what the user asked for in so many words.
func (l *limiter) report(found *findings) {
	if l.tooLong > 0 {
		found.report("", noted("agents end before a turn of more than %d tokens, which skips %s",
			cmp.Or(l.MaxContextTokens, cases.MaxTokens), text.Count(l.tooLong, "request")).as(plugins.NoteSkipped))
	}
	if l.tooMany > 0 && l.MaxTurns == 0 {
		found.report("", noted("agents end at the limit of %d turns, which skips %s",
			cases.MaxTurns, text.Count(l.tooMany, "request")).as(plugins.NoteSkipped))
	}
	if l.capped > 0 && l.MaxThinkTime == nil {
		found.report("", noted("think time is cut to a minute before %s; max_think_time sets the cap",
			text.Count(l.capped, "request")))
	}
}

func (t *sessionTrace) shape() *plugins.Shape {
	tokens := 0
	for _, s := range t.sessions {
		tokens += s.root.Turns[0].PromptTokens
	}
	shape := &plugins.Shape{
		Cases:        uint32(len(t.sessions)),
		Timed:        t.timed,
		CaseBytes:    uint64(float64(tokens) / float64(len(t.sessions)) * filler.BytesPerToken),
		NeedsAnswers: true,
		MultiTurn:    true,
		Notes:        t.notes,
	}
	if t.timed {
		shape.SpanUs = t.sessions[len(t.sessions)-1].startUs
	}
	return shape
}

func (t *sessionTrace) draw(ctx context.Context, s settings, draw *plugins.Draw) error {
	writer, err := session.NewWriter(ctx, draw, s.IgnoreEOS)
	if err != nil {
		return err
	}
	sessions := slices.Clone(t.sessions)
	if !t.timed {
		cases.Shuffle(cases.Orders(draw.Seed), sessions)
	}
	for _, r := range sessions {
		var arrival time.Duration
		if t.timed {
			arrival = time.Duration(r.startUs) * time.Microsecond
		}
		if err := writer.Emit(ctx, r.id, arrival, r.root); err != nil {
			return err
		}
	}
	return nil
}
