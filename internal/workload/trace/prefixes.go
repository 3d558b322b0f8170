package trace

import (
	"sort"

	"github.com/orchestrator/orchestrator/internal/workload/session"
)

// prefixes holds the first turn that had each start of a prompt, within one scope of hash ids.
type prefixes struct {
	blockTokens int
	// public is set where the scope spans sessions.
	public bool
	first  map[uint64]*session.Turn
}

func newPrefixes(blockTokens int, public bool) *prefixes {
	return &prefixes{blockTokens: blockTokens, public: public, first: map[uint64]*session.Turn{}}
}

// share finds the earlier prompt that starts most like a call's. Calls must come in each agent's order.
func (p *prefixes) share(c *call) {
	turn := c.turn
	turn.Public = p.public
	known := sort.Search(len(c.marks), func(i int) bool { return p.first[c.marks[i]] == nil })
	if known > 0 {
		turn.Shares = p.first[c.marks[known-1]]
		turn.SharedTokens = min(known*p.blockTokens, turn.PromptTokens, turn.Shares.PromptTokens)
	}
	for _, mark := range c.marks[known:] {
		p.first[mark] = turn
	}
	// Ids say nothing of a last, partial block. A longer turn that keeps every whole block has kept that too.
	if previous := c.previous; previous != nil && turn.SharedTokens <= previous.turn.PromptTokens &&
		(len(c.marks) == 0 || c.common(previous) >= previous.turn.PromptTokens/p.blockTokens) {
		c.keepPrevious()
	}
}

// keepPrevious makes a prompt start with all of the agent's previous one, if it is longer.
func (c *call) keepPrevious() {
	if c.previous != nil && c.turn.PromptTokens > c.previous.turn.PromptTokens {
		c.turn.Shares = c.previous.turn
		c.turn.SharedTokens = c.previous.turn.PromptTokens
	}
}
