package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
)

// concludeSpans makes a session of each conversation, and of each trace that names none.
func (r *sessionReader) concludeSpans() {
	set := r.spans
	var parentsFirst []*span
	for _, s := range set.inOrder {
		resolved, err := set.resolve(s)
		if err != nil {
			r.refuseSession(s.id.trace, err)
			return
		}
		parentsFirst = append(parentsFirst, resolved...)
	}
	r.addCachedTokens()
	dropOuterCalls(parentsFirst)
	slices.SortStableFunc(set.inOrder, func(a, b *span) int { return cmp.Compare(a.startUs, b.startUs) })
	r.dropRepeatedResponses()
	r.noteMergedConversations()
	conversations := set.conversations()
	var ids []string
	sessions := map[string][]*span{}
	for _, s := range set.calls() {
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

// conversations gives each trace the first that it names, since a sub-agent may have one of its own. A resource is a
// whole process, so its id counts only where no span has one.
func (set *spanSet) conversations() map[string]string {
	byTrace := map[string]string{}
	for _, s := range set.inOrder {
		byTrace[s.id.trace] = cmp.Or(byTrace[s.id.trace], s.conversation)
	}
	for _, s := range set.inOrder {
		byTrace[s.id.trace] = cmp.Or(byTrace[s.id.trace], s.resourceConversation)
	}
	return byTrace
}

func (r *sessionReader) noteMergedConversations() {
	first := map[string]string{}
	for _, s := range r.spans.calls() {
		first[s.id.trace] = cmp.Or(first[s.id.trace], s.conversation)
		if s.conversation != "" && s.conversation != first[s.id.trace] {
			r.assumed.add("a trace's further conversations are replayed in the session of its first", s.at)
		}
	}
}

// resolve gives a span and those around it what they inherit. It returns those that were new to it, parents first.
func (set *spanSet) resolve(s *span) ([]*span, error) {
	var path []*span
	outer := s
	for ; outer != nil && !outer.resolved; outer = set.parentOf(outer) {
		if len(path) > len(set.byID) {
			const message = "its spans loop: %q, at %s, is among its own parents"
			return nil, fmt.Errorf(message, text.Clip(outer.id.span, 60), outer.at)
		}
		path = append(path, outer)
	}
	slices.Reverse(path)
	for _, inner := range path {
		inner.resolved = true
		if outer != nil {
			inner.inherit(outer)
		}
		outer = inner
	}
	return path, nil
}

func (s *span) inherit(parent *span) {
	s.agent = cmp.Or(s.agent, parent.agent)
	s.conversation = cmp.Or(s.conversation, parent.conversation)
	if parent.call != nil {
		s.outerCall = parent
	} else if !parent.isWrapper {
		s.outerCall = parent.outerCall
	}
}

func (set *spanSet) parentOf(s *span) *span {
	return set.byID[spanID{trace: s.id.trace, span: s.parent}]
}

func (r *sessionReader) addSpanSession(id string, spans []*span) {
	if len(spans) > cases.MaxTreeRequests {
		r.refuseSession(id, errTreeTooLarge)
		return
	}
	calls := r.replayedCalls(id, spans)
	root := timeline{calls: calls}.tree(nil)
	for _, c := range calls {
		if len(c.turn.Messages) == 0 {
			c.keepPrevious()
		}
	}
	r.addLate(recordedSession{id: id, root: root.agent, startUs: spans[0].startUs, hasStart: true})
}
