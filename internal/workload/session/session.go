// Package session plays agent sessions, whatever their source. A source describes a session as a tree of turns. A
// Writer turns that into a case, whose state is a small script, and Next builds each prompt from the script as it is
// sent. The history holds scripted answers and never the model's own, so every arm is sent the same turns.
package session

import (
	"time"

	"github.com/orchestrator/orchestrator/plugins"
)

// Agent is one conversation: a session's main one, or a sub-agent's. It has at least one turn.
type Agent struct {
	Turns []*Turn
	// Last are the sub-agents that start after the last answer.
	Last []*Agent
	// Background is set on a sub-agent that its parent does not wait for.
	Background bool
}

// Turn is one request.
type Turn struct {
	// PromptTokens is the whole prompt as the server counts it. Recorded messages have the length that they have.
	PromptTokens, OutputTokens int
	// Delay is the think time before it, from the previous answer or from the end of Subagents.
	Delay time.Duration
	// Subagents start after the previous answer, so an agent's first turn has none.
	Subagents []*Agent

	// The prompt starts with the first SharedTokens of that of Shares, which need not be sent itself.
	Shares       *Turn
	SharedTokens int
	// Previous is the turn whose answer the prompt quotes, where it has room for that.
	Previous *Turn
	// SystemTokens is how much of the prompt is a system message.
	SystemTokens int
	// Public is set where turns of other sessions may share this one's prompt.
	Public bool

	// Messages are sent in place of random words. Turns should hold equal messages by one pointer.
	Messages []*plugins.Message
	// Fields holds the body_json and headers to send, if there are any.
	Fields *plugins.Request
}

// Walk visits the turns of an agent and of all below it, each after the sub-agents that start before it.
func (a *Agent) Walk(visit func(*Turn)) {
	for _, turn := range a.Turns {
		for _, sub := range turn.Subagents {
			sub.Walk(visit)
		}
		visit(turn)
	}
	for _, sub := range a.Last {
		sub.Walk(visit)
	}
}

const (
	system    = "system"
	user      = "user"
	assistant = "assistant"
)
