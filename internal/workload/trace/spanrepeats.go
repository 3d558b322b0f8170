package trace

import (
	"cmp"
	"slices"
)

// dropOuterCalls keeps the innermost of calls that lie within each other, which several layers of instrumentation
// saw. A call around several, as with a loop over tools, says nothing of any one of them. The spans come parents first.
func dropOuterCalls(spans []*span) {
	inside := map[*span][]*span{}
	for _, s := range spans {
		if s.call != nil && s.outerCall != nil && s.isWithin(s.outerCall) {
			inside[s.outerCall] = append(inside[s.outerCall], s)
		}
	}
	for _, outer := range spans {
		if len(inside[outer]) == 1 {
			inside[outer][0].call.complete(outer.call)
		}
		if len(inside[outer]) > 0 {
			outer.call = nil
		}
	}
}

// isWithin tells a wrapped call from one whose parent is merely the call that led to it. A tenth may lie outside,
// since layers close their spans in any order, and the clocks of two hosts differ.
func (s *span) isWithin(outer *span) bool {
	overlapUs := min(s.endUs, outer.endUs) - max(s.startUs, outer.startUs)
	return overlapUs >= 0 && 10*overlapUs >= 9*(s.endUs-s.startUs)
}

// dropRepeatedResponses keeps the first of overlapping calls with one response. The spans come in order of start.
func (r *sessionReader) dropRepeatedResponses() {
	running := map[string][]*span{}
	for _, s := range r.spans.calls() {
		id := s.call.responseID
		if id == "" {
			continue
		}
		running[id] = slices.DeleteFunc(running[id], func(earlier *span) bool {
			return earlier.endUs <= s.startUs && earlier.startUs < s.startUs
		})
		i := slices.IndexFunc(running[id], func(earlier *span) bool { return earlier.call.canAnswerAs(s.call) })
		if i < 0 {
			running[id] = append(running[id], s)
			continue
		}
		r.skipped.add("a span with the response id of one that it overlaps", s.at)
		first := running[id][i]
		first.call.complete(s.call)
		first.conversation = cmp.Or(first.conversation, s.conversation)
		first.agent = cmp.Or(first.agent, s.agent)
		s.call = nil
	}
}

// canAnswerAs guards against servers that give many responses one id.
func (c *spanCall) canAnswerAs(other *spanCall) bool {
	return c.outputTokens == other.outputTokens || c.outputTokens == 0 || other.outputTokens == 0
}

// complete takes what only another report of the same call has, and the fuller text of the two.
func (c *spanCall) complete(other *spanCall) {
	c.model = cmp.Or(c.model, other.model)
	c.responseID = cmp.Or(c.responseID, other.responseID)
	c.inputTokens = cmp.Or(c.inputTokens, other.inputTokens)
	if c.cachedTokens == 0 && other.cachedTokens > 0 {
		// A layer that knows nothing of the cache may count only the uncached tokens.
		c.cachedTokens = other.cachedTokens
		c.inputTokens = max(c.inputTokens, other.inputTokens)
	}
	c.outputTokens = cmp.Or(c.outputTokens, other.outputTokens)
	c.estimatedOutput = max(c.estimatedOutput, other.estimatedOutput)
	if len(c.sampling) == 0 {
		c.sampling = other.sampling
	}
	if len(c.prompt.messages) == 0 || other.prompt.bytes() > c.prompt.bytes() {
		c.prompt = other.prompt
	}
}
