package trace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/records"
)

// spanID is unique among all traces.
type spanID struct{ trace, span string }

// span is an OpenTelemetry span. Only some are calls to a model; the others still say who made those.
type span struct {
	id     spanID
	parent string
	at     place
	// conversation is the id that joins several traces into a session. That of the resource is the fallback.
	conversation, resourceConversation string
	startUs, endUs                     int64
	isWrapper                          bool
	// call is nil for other spans.
	call  *spanCall
	agent string
	// Once resolved, a span that names no agent or conversation has those of the nearest span around it.
	resolved bool
	// outerCall is the nearest ancestor that is a call, unless an agent or a tool lies between them.
	outerCall *span
}

type spanSet struct {
	inOrder  []*span
	byID     map[spanID]*span
	messages messagePool
}

func newSpanSet() *spanSet {
	return &spanSet{byID: map[spanID]*span{}, messages: messagePool{}}
}

func (set *spanSet) calls() []*span {
	return slices.DeleteFunc(slices.Clone(set.inOrder), func(s *span) bool { return s.call == nil })
}

// spanOrigin is what the objects around a span say of it.
type spanOrigin struct{ traceID, conversation, instrumentation string }

func (o spanOrigin) within(object records.Fields) spanOrigin {
	resource := attributesOf(object.Get("resource").Get("attributes"))
	scope := object.Get("scope", "instrumentationLibrary", "instrumentation_scope")
	o.conversation = cmp.Or(resource.conversation(), o.conversation)
	o.instrumentation = cmp.Or(string(scope.GetStringBytes("name")), o.instrumentation)
	return o
}

func (a attributes) conversation() string { return a.text("gen_ai.conversation.id", "session.id") }

// spanLists are the lists around spans, from the outside in: OTLP's, in both spellings, and a plain one.
var spanLists = [][]string{
	{"resourceSpans", "resource_spans", "batches"},
	{"scopeSpans", "scope_spans", "instrumentationLibrarySpans"},
	{"spans"},
}

func isOTel(fields records.Fields) bool {
	isSpan := fields.Get("attributes") != nil && fields.Get("span_id", "spanId", "context") != nil
	return isSpan || fields.Get(spanLists[0]...).GetArray() != nil || fields.Get("spans").GetArray() != nil
}

func (r *sessionReader) addSpans(at place, fields records.Fields) error {
	traceID, err := fields.Text("trace_id")
	if err != nil {
		return err
	}
	return r.addSpansIn(at, fields, spanOrigin{traceID: traceID})
}

func (r *sessionReader) addSpansIn(at place, object records.Fields, outer spanOrigin) error {
	origin := outer.within(object)
	visit := func(inner records.Fields) error { return r.addSpansIn(at, inner, origin) }
	for _, names := range spanLists {
		if object.Get(names...) != nil {
			return object.EachObject(visit, names...)
		}
	}
	if object.Get("resource", "scope") != nil && object.Get("name") == nil {
		// OTLP leaves out a list that is empty.
		return nil
	}
	return r.addSpan(at, object, origin)
}

func (r *sessionReader) addSpan(at place, fields records.Fields, origin spanOrigin) (err error) {
	ids, nested := fields.Object("context")
	if !nested {
		ids = fields
	}
	traceID, traceErr := ids.Text("trace_id", "traceId")
	id, idErr := ids.Text("span_id", "spanId")
	parent, parentErr := fields.Text("parent_span_id", "parentSpanId", "parent_id")
	startUs, startErr := spanTime(fields, "start_time", "startTimeUnixNano", "start_time_unix_nano")
	endUs, endErr := spanTime(fields, "end_time", "endTimeUnixNano", "end_time_unix_nano")
	if err := cmp.Or(traceErr, idErr, parentErr, startErr, endErr); err != nil {
		return err
	}
	attributes := attributesOf(fields.Get("attributes"))
	s := &span{
		id: spanID{trace: cmp.Or(traceID, origin.traceID), span: id}, parent: parent, at: at,
		startUs: startUs, endUs: endUs,
		conversation: attributes.conversation(), resourceConversation: origin.conversation,
		agent:     attributes.text("gen_ai.agent.name", "gen_ai.agent.id"),
		isWrapper: kindOf(attributes.operation()) == wrapperSpan,
	}
	switch {
	case s.id.trace == "" || s.id.span == "":
		return errors.New("a span needs a trace_id and a span_id")
	case endUs < startUs || endUs-startUs > maxRecordedGap.Microseconds():
		return errors.New("the span's end_time is before its start_time, or in another unit")
	case r.spans.byID[s.id] != nil:
		r.skipped.add("a span whose ids an earlier one has", at)
		return nil
	}
	r.spans.byID[s.id] = s
	r.spans.inOrder = append(r.spans.inOrder, s)
	s.call, err = r.readCall(at, attributes, origin.instrumentation)
	return err
}

func spanTime(fields records.Fields, names ...string) (int64, error) {
	spelled, err := fields.Text(names...)
	if err != nil || spelled == "" {
		return 0, cmp.Or(err, fmt.Errorf("a span needs %s or %s", names[0], names[1]))
	}
	unit := "ns"
	if number, err := strconv.ParseFloat(spelled, 64); err == nil && fields.Get(names[0]) != nil {
		unit = cmp.Or(epochUnit(number), "s")
	}
	microseconds, _, err := parseTime(spelled, unit)
	return microseconds, err
}

// attributes are a span's, as JSON.
type attributes map[string]json.RawMessage

// attributesOf reads an object, or OTLP's list of keys and typed values.
func attributesOf(value *fastjson.Value) attributes {
	all := attributes{}
	value.GetObject().Visit(func(key []byte, value *fastjson.Value) { all[string(key)] = value.MarshalTo(nil) })
	for _, pair := range value.GetArray() {
		all[string(pair.GetStringBytes("key"))] = untyped(pair.Get("value"))
	}
	return all
}

// untyped turns OTLP's {"intValue": "7"} and the like into plain JSON.
func untyped(typed *fastjson.Value) json.RawMessage {
	plain := json.RawMessage("null")
	typed.GetObject().Visit(func(kind []byte, value *fastjson.Value) {
		switch string(kind) {
		case "kvlistValue", "kvlist_value":
			plain = jsonobject.Encode(attributesOf(value.Get("values")))
		case "arrayValue", "array_value":
			items := []json.RawMessage{}
			for _, item := range value.GetArray("values") {
				items = append(items, untyped(item))
			}
			plain = jsonobject.Encode(items)
		default:
			plain = value.MarshalTo(nil)
		}
	})
	return plain
}

// text returns the first of the named attributes that is there: text as it is, and anything else as JSON.
func (a attributes) text(names ...string) string {
	for _, name := range names {
		if spelled := textOrJSON(a[name]); spelled != "" {
			return spelled
		}
	}
	return ""
}

func textOrJSON(value json.RawMessage) string {
	var spelled string
	if json.Unmarshal(value, &spelled) != nil {
		return strings.ToValidUTF8(string(value), "\uFFFD")
	}
	return spelled
}
