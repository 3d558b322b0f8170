package trace

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
)

// concludeSpans makes a session of each conversation, and of each trace that names none.
func (r *sessionReader) concludeSpans() {
	set := r.spans
	for _, s := range set.inOrder {
		if err := set.resolve(s); err != nil {
			r.refuseSession(s.id.trace, err)
			return
		}
	}
	slices.SortStableFunc(set.inOrder, func(a, b *span) int { return cmp.Compare(a.startUs, b.startUs) })
	// A sub-agent may have a conversation of its own, so a trace goes by the first that it names.
	conversations := map[string]string{}
	for _, s := range set.inOrder {
		conversations[s.id.trace] = cmp.Or(conversations[s.id.trace], s.conversation)
	}
	var ids []string
	sessions := map[string][]*span{}
	for _, s := range set.inOrder {
		if s.call == nil {
			continue
		}
		id := cmp.Or(conversations[s.id.trace], s.id.trace)
		if sessions[id] == nil {
			ids = append(ids, id)
		}
		sessions[id] = append(sessions[id], s)
	}
	for _, id := range ids {
		r.addSpanSession(id, sessions[id])
	}
}

// resolve finds the agent of a span and of those around it. A call directly around another is the same request, as
// two layers of instrumentation saw it, and only the inner one is kept.
func (set *spanSet) resolve(s *span) error {
	var path []*span
	outer := s
	for ; outer != nil && !outer.resolved; outer = set.parentOf(outer) {
		if len(path) > len(set.byID) {
			const message = "its spans loop: %q, at %s, is among its own parents"
			return fmt.Errorf(message, text.Clip(outer.id.span, 60), outer.at)
		}
		path = append(path, outer)
	}
	for _, inner := range slices.Backward(path) {
		inner.resolved = true
		if outer != nil {
			inner.agent = cmp.Or(inner.agent, outer.agent)
		}
		if outer != nil && outer.call != nil && inner.call != nil && inner.isWithin(outer) {
			outer.call = nil
		}
		outer = inner
	}
	return nil
}

func (set *spanSet) parentOf(s *span) *span {
	return set.byID[spanID{trace: s.id.trace, span: s.parent}]
}

// isWithin tells a wrapped call from one whose parent is merely the call that led to it.
func (s *span) isWithin(outer *span) bool {
	start := time.Duration(s.startUs-outer.startUs) * time.Microsecond
	return start >= 0 && start+s.call.end <= outer.call.end
}

func (r *sessionReader) addSpanSession(id string, spans []*span) {
	if len(spans) > cases.MaxTreeRequests {
		r.refuseSession(id, errTreeTooLarge)
		return
	}
	var calls []*call
	for _, s := range spans {
		s.call.start = gap(spans[0].startUs, s.startUs)
		s.call.end += s.call.start
		s.call.speaker += "\n" + s.agent
		calls = append(calls, s.call)
	}
	root := timeline{calls: calls}.tree(nil)
	for _, c := range calls {
		if len(c.turn.Messages) == 0 {
			c.keepPrevious()
		}
	}
	r.addLate(recordedSession{id: id, root: root.agent, startUs: spans[0].startUs, hasStart: true})
}
