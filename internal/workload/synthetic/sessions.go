package synthetic

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/filler"
	"github.com/orchestrator/orchestrator/internal/workload/session"
	"github.com/orchestrator/orchestrator/plugins"
)

type sessionSettings struct {
	Turns        length `json:"turns" doc:"The main agent's requests: a number, a list, {min, max} or {mean, stddev}."`
	SystemTokens int    `json:"system_tokens" doc:"A system prompt that all sessions share. Sub-agents share another."`
	PromptTokens length `json:"prompt_tokens" doc:"What an agent's first prompt has after the system prompt."`
	GrowthTokens length `json:"growth_tokens" doc:"What each later prompt adds after the last answer, as a tool does."`
	OutputTokens length `json:"output_tokens" doc:"Each answer's length."`

	ThinkTime thinkTime `json:"think_time" doc:"The wait before each later turn: 2s, or {mean: 2s, stddev: 1s}."`

	Subagents     count  `json:"subagents" doc:"How many a session starts together after one turn, and waits for."`
	SubagentTurns length `json:"subagent_turns" doc:"Each sub-agent's requests."`
	IgnoreEOS     bool   `json:"ignore_eos" doc:"Generate output_tokens whatever the model would do."`
}

// Sessions returns the workload named sessions.
func Sessions() plugins.Workload {
	return plugins.Definition[sessionSettings]{
		Name:    "sessions",
		Version: "1",
		Summary: "Agent sessions of random words: a growing history, think time and sub-agents.",
		Defaults: sessionSettings{
			Turns: fixed(8), SystemTokens: 2048, PromptTokens: fixed(512), GrowthTokens: fixed(512),
			OutputTokens: fixed(128), ThinkTime: thinkTime{spelled: `"1s"`}, Subagents: count{fixed(0)},
			SubagentTurns: fixed(3), IgnoreEOS: true,
		},
		Validate: validateSessions,
		Cases:    drawSessions,
		Next:     session.Next[sessionSettings],
	}.Workload()
}

// most returns the largest value of a length. An open tail is cut where it would pass the limit.
func (l length) most(limit int) int {
	switch {
	case len(l.choices) > 0:
		return slices.Max(l.choices)
	case l.spread.Max < cases.MaxTokens || l.spread.Distribution == "uniform":
		return l.spread.Max
	}
	return max(limit, int(l.mean()))
}

func validateSessions(_ context.Context, s sessionSettings) (*plugins.Shape, error) {
	turns := max(s.Turns.mean(), min(1, s.Subagents.mean())*s.SubagentTurns.mean())
	opening := float64(s.SystemTokens) + s.PromptTokens.mean()
	switch {
	case s.SystemTokens < 0 || s.SystemTokens > cases.MaxTokens:
		return plugins.Invalid("system_tokens", "system_tokens must be from 0 to %d", cases.MaxTokens), nil
	case s.Turns.most(cases.MaxTurns) > cases.MaxTurns:
		return plugins.Invalid("turns", "turns is past the limit of %d for an agent", cases.MaxTurns), nil
	case s.SubagentTurns.most(cases.MaxTurns) > cases.MaxTurns:
		return plugins.Invalid("subagent_turns", "subagent_turns is past the limit of %d", cases.MaxTurns), nil
	case s.Subagents.most(cases.MaxSubSessions) > cases.MaxSubSessions:
		return plugins.Invalid("subagents", "subagents is past the limit of %d", cases.MaxSubSessions), nil
	case s.Turns.most(0)+s.Subagents.most(0)*s.SubagentTurns.most(0) > cases.MaxTreeRequests:
		const message = "with its sub-agents' turns, a session is past the limit of %d requests"
		return plugins.Invalid("subagents", message, cases.MaxTreeRequests), nil
	case opening+(turns-1)*(s.GrowthTokens.mean()+s.OutputTokens.mean()) > cases.MaxTokens:
		return plugins.Invalid("turns", "a session's last prompt is past the limit of %d tokens", cases.MaxTokens), nil
	}
	return &plugins.Shape{
		FixedOutput:  s.IgnoreEOS,
		OneToken:     s.OutputTokens.mean() == 1,
		CaseBytes:    uint64(opening * filler.BytesPerToken),
		NeedsAnswers: true,
		MultiTurn:    true,
	}, nil
}

func drawSessions(ctx context.Context, s sessionSettings, draw *plugins.Draw) error {
	writer, err := session.NewWriter(ctx, draw, s.IgnoreEOS)
	if err != nil {
		return err
	}
	random := draw.Rand()
	mainSystem := s.systemPrompt()
	subagentSystem := s.systemPrompt()
	for i := range draw.Count {
		main := s.agent(random, mainSystem, min(s.Turns.draw(random), cases.MaxTurns))
		subagents := s.subagents(random, subagentSystem, cases.MaxTreeRequests-len(main.Turns))
		if later := main.Turns[1:]; len(later) > 0 {
			later[random.IntN(len(later))].Subagents = subagents
		} else {
			main.Last = subagents
		}
		if err := writer.Emit(ctx, strconv.Itoa(i+1), 0, main); err != nil {
			return err
		}
	}
	return nil
}

// systemPrompt returns a turn that is never sent, for first turns to start as it does.
func (s sessionSettings) systemPrompt() *session.Turn {
	return &session.Turn{SystemTokens: s.SystemTokens, PromptTokens: s.SystemTokens + 1, Public: true}
}

func (s sessionSettings) subagents(random *rand.Rand, system *session.Turn, requestsLeft int) []*session.Agent {
	var agents []*session.Agent
	for range min(s.Subagents.draw(random), cases.MaxSubSessions) {
		turns := min(s.SubagentTurns.draw(random), cases.MaxTurns, requestsLeft)
		if turns > 0 {
			agents = append(agents, s.agent(random, system, turns))
		}
		requestsLeft -= turns
	}
	return agents
}

func (s sessionSettings) agent(random *rand.Rand, system *session.Turn, turns int) *session.Agent {
	last := &session.Turn{
		Shares: system, SharedTokens: s.SystemTokens, SystemTokens: s.SystemTokens,
		PromptTokens: s.SystemTokens + s.PromptTokens.draw(random), OutputTokens: s.OutputTokens.draw(random),
	}
	agent := &session.Agent{Turns: []*session.Turn{last}}
	for range turns - 1 {
		last = &session.Turn{
			Shares: last, SharedTokens: last.PromptTokens, Previous: last,
			PromptTokens: min(last.PromptTokens+last.OutputTokens+s.GrowthTokens.draw(random), cases.MaxTokens),
			OutputTokens: s.OutputTokens.draw(random), Delay: s.ThinkTime.draw(random),
		}
		agent.Turns = append(agent.Turns, last)
	}
	return agent
}
