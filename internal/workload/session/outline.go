package session

import (
	"time"

	"github.com/orchestrator/orchestrator/plugins"
)

// Outline sums up a session with its sub-agents.
type Outline struct {
	ID                           string
	Requests, Subagents          int
	PromptTokens, ReusableTokens int
	LongestPrompt                int
	ThinkTime                    time.Duration
}

// Outlines sums up cases that a Writer made.
func Outlines(cases []*plugins.Case) ([]Outline, error) {
	outlines := make([]Outline, len(cases))
	for i, c := range cases {
		outlines[i].ID = c.Id
		if err := outlines[i].add(c.State); err != nil {
			return nil, err
		}
	}
	return outlines, nil
}

func (o *Outline) add(state []byte) error {
	s, err := decode(state)
	if err != nil {
		return err
	}
	subagents := s.Last
	for _, turn := range s.Steps {
		o.Requests++
		o.PromptTokens += int(turn.PromptTokens)
		o.ReusableTokens += int(turn.ReusableTokens)
		o.LongestPrompt = max(o.LongestPrompt, int(turn.PromptTokens))
		o.ThinkTime += time.Duration(turn.DelayUs) * time.Microsecond
		subagents = append(subagents, turn.Subagents...)
	}
	o.Subagents += len(subagents)
	for _, sub := range subagents {
		if err := o.add(sub.State); err != nil {
			return err
		}
	}
	return nil
}
