package trace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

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
	// conversation is the id that joins several traces into a session.
	conversation string
	startUs      int64
	// call is nil for other spans. Its times count from the span's start until its session is known.
	call *call
	// agent is the name that it gives, or once resolved, that the nearest span around it gives.
	agent    string
	resolved bool
}

type spanSet struct {
	inOrder []*span
	byID    map[spanID]*span
	// responses finds a call that was reported twice, under two span ids.
	responses map[response]bool
	messages  messagePool
}

type response struct {
	id      string
	startUs int64
}

func newSpanSet() *spanSet {
	return &spanSet{byID: map[spanID]*span{}, responses: map[response]bool{}, messages: messagePool{}}
}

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
	var visit func(records.Fields) error
	visit = func(object records.Fields) error {
		for _, names := range spanLists {
			if object.Get(names...) != nil {
				return object.EachObject(visit, names...)
			}
		}
		if object.Get("resource", "scope") != nil && object.Get("name") == nil {
			// OTLP leaves out a list that is empty.
			return nil
		}
		return r.addSpan(at, object, traceID)
	}
	return visit(fields)
}

func (r *sessionReader) addSpan(at place, fields records.Fields, outerTraceID string) error {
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
		id: spanID{trace: cmp.Or(traceID, outerTraceID), span: id}, parent: parent, at: at, startUs: startUs,
		conversation: attributes.text("gen_ai.conversation.id", "session.id"),
		agent:        attributes.text("gen_ai.agent.name", "gen_ai.agent.id"),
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
	return r.addCall(s, attributes, time.Duration(endUs-startUs)*time.Microsecond)
}

func (r *sessionReader) addCall(s *span, a attributes, took time.Duration) (err error) {
	answered := response{id: a.text("gen_ai.response.id"), startUs: s.startUs}
	if r.spans.responses[answered] {
		r.skipped.add("a span with the start and the response id of an earlier one", s.at)
		return nil
	}
	if s.call, err = r.readCall(s.at, a); s.call != nil {
		s.call.end = took
		r.spans.responses[answered] = answered.id != ""
	}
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
