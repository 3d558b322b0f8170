package session

import (
	"math"
	"slices"
)

// prompt is a chat of random words, as its last run of words and the prompt before that. Prompts that start alike
// share their nodes, so they get the same text, cut into the same messages. Nil is the empty prompt.
type prompt struct {
	before *prompt
	role   string
	// The run's words lie between these counts of tokens. What its message costs comes before start.
	start, end int
	run        *run
}

// run is an endless text, of which prompts hold a start.
type run struct {
	key uint64
	// sent is the furthest end at which a request of the draw has had it, or zero.
	sent int
}

func (p *prompt) tokens() int {
	if p == nil {
		return 0
	}
	return p.end
}

func (p *prompt) endsIn(role string) bool { return p != nil && p.role == role }

// cut returns the start of a prompt, of at most so many tokens.
func (p *prompt) cut(tokens int) *prompt {
	for p.tokens() > tokens && p.start >= tokens {
		p = p.before
	}
	if p.tokens() <= tokens {
		return p
	}
	shorter := *p
	shorter.end = tokens
	return &shorter
}

// send notes that a prompt is sent, and returns how many of its tokens were sent before. Summed over a draw, that is
// the same in whatever order the requests go.
func (c *composer) send(p *prompt) (reusable int) {
	for ; ; p = p.before {
		sent := p.run.sent
		p.run.sent = max(sent, p.end)
		if sent > 0 {
			return min(sent, p.end)
		}
		if p.before == nil {
			break
		}
	}
	// Prompts with no words in common still start with the same nonce and template.
	if c.opened[p.role] {
		return p.start
	}
	c.opened[p.role] = true
	return 0
}

// composer gives turns their prompts.
type composer struct {
	*template
	runs uint64
	// opened has the roles with which the prompts that were sent start.
	opened map[string]bool
	// The prompts of turns that are not public are kept only until their session is written.
	public, private map[*Turn]*prompt
}

func (c *composer) promptOf(turn *Turn) *prompt {
	if turn == nil {
		return nil
	}
	known := c.private
	if turn.Public {
		known = c.public
	}
	if known[turn] == nil {
		known[turn] = c.compose(turn)
	}
	return known[turn]
}

// compose fills the room after the shared start with what an agent would have there: the rest of the system message,
// the rest of the previous prompt, the answer to that, and what is new. Roles alternate, and the user speaks last.
func (c *composer) compose(turn *Turn) *prompt {
	p := c.promptOf(turn.Shares)
	if p != nil && turn.SharedTokens < turn.Shares.PromptTokens {
		p = p.cut(turn.SharedTokens)
	}
	if (p == nil || p.endsIn(system)) && turn.SystemTokens > p.tokens() && turn.SystemTokens < turn.PromptTokens {
		p = c.grow(p, system, turn.SystemTokens)
	}
	if previous := turn.Previous; previous != nil && previous.PromptTokens < turn.PromptTokens &&
		p.tokens() <= c.promptOf(previous).tokens() {
		p = c.grow(p, user, previous.PromptTokens)
		p = c.grow(p, assistant, min(p.end+c.assistant+previous.OutputTokens, turn.PromptTokens-c.user-1))
	}
	return c.grow(p, user, turn.PromptTokens)
}

// grow adds words from a speaker up to a length, which a new message may pass if it has no room.
func (c *composer) grow(p *prompt, role string, tokens int) *prompt {
	start := p.tokens()
	if !p.endsIn(role) {
		start += c.cost(role, p == nil)
	} else if tokens <= start {
		return p
	}
	c.runs++
	return &prompt{before: p, role: role, start: start, end: max(start, tokens), run: &run{key: c.runs}}
}

func (c *composer) parts(p *prompt) []part {
	var parts []part
	for ; p != nil; p = p.before {
		next := part{Key: p.run.key, Words: int(math.Round(float64(p.end-p.start) / c.perWord))}
		if !p.before.endsIn(p.role) {
			next.Role = p.role
		}
		parts = append(parts, next)
	}
	slices.Reverse(parts)
	return parts
}
