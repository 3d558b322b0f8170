package trace

import (
	"cmp"
	"encoding/json"
	"maps"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/session"
	"github.com/orchestrator/orchestrator/plugins"
)

// recordedPrompt is as much of a prompt's text as a span has.
type recordedPrompt struct {
	messages []*plugins.Message
	// ids has one for each message.
	ids   []uint64
	tools json.RawMessage
	// messageBytes leaves out the tools.
	messageBytes int
	// malformed is set where there are messages that cannot be read, and partial where a part or a tool is left out.
	malformed, partial bool
}

func (a attributes) prompt(pool messagePool, report func(leftOut string)) recordedPrompt {
	var p recordedPrompt
	leaveOut := func(what string) {
		p.partial = true
		report(what)
	}
	messages, err := a.messages(leaveOut)
	p.malformed = err != nil
	for _, message := range messages {
		pooled, id := pool.add(message)
		p.messages = append(p.messages, pooled)
		p.ids = append(p.ids, id)
		p.messageBytes += sizeOf(message)
	}
	if len(messages) > 0 {
		p.tools = a.tools(leaveOut)
	}
	return p
}

func (p recordedPrompt) bytes() int { return p.messageBytes + len(p.tools) }

// Generous bounds on what a chat template adds, with its default system message.
const (
	templateTokens = 64
	messageTokens  = 8
)

// explains reports whether the text can be all of a prompt of so many tokens. It is too short if it was cut or
// redacted, or if the prompt had images, tools or a system message that the span does not have.
func (p recordedPrompt) explains(tokens int) bool {
	// Prose has about 4 bytes a token, code 3, and dense JSON 2. Where a part is known to be missing, that is a
	// likelier cause of a shortfall than dense text is.
	fewestBytes := 2
	if p.partial {
		fewestBytes = 3
	}
	return len(p.messages) > 0 && tokens <= p.bytes()/fewestBytes+templateTokens+messageTokens*len(p.messages)
}

// replayedCalls gives a session's calls their text, or random words for every call of a speaker whose text falls
// short in any. A mix would break the shared prefix, and a long history would hide a missing system message.
func (r *sessionReader) replayedCalls(id string, spans []*span) []*call {
	lacksText := map[string]bool{}
	for _, s := range spans {
		if !s.call.prompt.explains(s.call.inputTokens) {
			lacksText[s.speaker(id)] = true
		}
	}
	var calls []*call
	for _, s := range spans {
		if lacksText[s.speaker(id)] && s.call.inputTokens > 0 {
			r.assumed.add(s.call.whyRandomWords(), s.at)
			s.call.prompt = recordedPrompt{}
		}
		if s.call.outputTokens == 0 {
			r.assumed.add("with no output tokens, an answer's length is estimated from its text", s.at)
		}
		calls = append(calls, &call{
			turn: s.call.turn(), speaker: s.speaker(id), marks: marksOf(s.call.prompt.ids),
			start: gap(spans[0].startUs, s.startUs), end: gap(spans[0].startUs, s.endUs),
		})
	}
	return calls
}

// speaker counts a span that names no conversation as part of its session's.
func (s *span) speaker(sessionID string) string {
	return s.call.model + "\n" + s.agent + "\n" + cmp.Or(s.conversation, sessionID)
}

func (c *spanCall) whyRandomWords() string {
	switch {
	case c.prompt.explains(c.inputTokens):
		return "messages are replaced with random words, as in their agent's other calls"
	case c.prompt.malformed || len(c.prompt.messages) > 0:
		return "messages that are cut, incomplete or malformed are replaced with random words"
	}
	return "with no messages, a longer prompt is taken to extend its agent's last"
}

func (c *spanCall) turn() *session.Turn {
	turn := &session.Turn{
		Messages:     c.prompt.messages,
		PromptTokens: cmp.Or(c.inputTokens, c.prompt.messageBytes/bytesPerRecordedToken+1),
		OutputTokens: cmp.Or(c.outputTokens, c.estimatedOutput),
	}
	body := maps.Clone(c.sampling)
	if c.prompt.tools != nil {
		body["tools"] = c.prompt.tools
	}
	if len(body) > 0 {
		turn.Fields = &plugins.Request{BodyJson: string(jsonobject.Encode(body))}
	}
	return turn
}
