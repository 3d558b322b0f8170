package trace

import (
	"sort"
	"time"

	"github.com/orchestrator/orchestrator/internal/workload/session"
)

// branch is an agent, with the recorded times that place it under another.
type branch struct {
	agent *session.Agent
	calls []*call
	// end is that of its last call, or of a later one that it waits for.
	end time.Duration
	// awaited is set where the trace says that the parent's next turn waits for it, whatever the times.
	awaited bool
}

func newBranch(calls []*call) *branch {
	b := &branch{agent: &session.Agent{}, calls: calls, end: calls[len(calls)-1].end}
	for i, c := range calls {
		b.agent.Turns = append(b.agent.Turns, c.turn)
		if i > 0 {
			c.turn.Delay = max(0, c.start-calls[i-1].end)
		}
	}
	return b
}

func (b *branch) start() time.Duration { return b.calls[0].start }

// tree returns the timeline's main agent, with the others and the declared sub-agents below it.
func (t timeline) tree(declared []*branch) *branch {
	var branches []*branch
	for _, chain := range t.chains() {
		branches = append(branches, newBranch(chain))
	}
	root := branches[0]
	// A session may open with a side call, such as for its title. Its real main agent then hosts what comes later.
	longest := root
	for _, b := range branches {
		if len(b.calls) > len(longest.calls) {
			longest = b
		}
	}
	for _, sub := range append(branches[1:], declared...) {
		if sub != longest && sub.start() >= max(root.calls[len(root.calls)-1].end, longest.calls[0].end) {
			longest.adopt(sub, t.slack)
		} else {
			root.adopt(sub, t.slack)
		}
	}
	root.end = max(root.end, longest.end)
	return root
}

// adopt starts a sub-agent after the turn that preceded it. The next turn waits if it did so in the recording, and its
// think time then counts from the sub-agent's end. What overlaps the first turn starts after it.
func (b *branch) adopt(sub *branch, slack time.Duration) {
	next := max(1, sort.Search(len(b.calls), func(i int) bool {
		if sub.awaited {
			return b.calls[i].start > sub.start()
		}
		return b.calls[i].end > sub.start()+slack
	}))
	sub.agent.Turns[0].Delay = max(0, sub.start()-b.calls[next-1].end)
	if next == len(b.calls) {
		sub.agent.Background = true
		b.agent.Last = append(b.agent.Last, sub.agent)
		return
	}
	waiting := b.calls[next]
	waiting.turn.Subagents = append(waiting.turn.Subagents, sub.agent)
	sub.agent.Background = !sub.awaited && sub.end > waiting.start+slack
	if !sub.agent.Background {
		waiting.turn.Delay = min(waiting.turn.Delay, max(0, waiting.start-sub.end))
	}
}
