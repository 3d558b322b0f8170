package dataset

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// agentsFields are the fields of a body that the agent writes itself.
var agentsFields = []string{"model", "messages", "prompt", "max_completion_tokens", "n", "stream", "stream_options"}

// isBatchRecord holds for a record of OpenAI's batch format, and for a logged request that has its shape.
func isBatchRecord(fields records.Fields) bool {
	if fields.Get("body") == nil {
		return false
	}
	if fields.Get("custom_id") != nil {
		return true
	}
	return fields.Get("url") != nil && bytes.HasPrefix(fields.Structured("body"), []byte("{"))
}

// readBatch sends every field of the body, known or not.
func (r *reading) readBatch() error {
	encoded := r.fields.Structured(r.take("body"))
	body, err := jsonobject.Parse(string(encoded))
	if err != nil {
		return fmt.Errorf("body is %w", err)
	}
	method, methodErr := r.takeText("method")
	url, urlErr := r.takeText("url")
	if err := cmp.Or(methodErr, urlErr); err != nil {
		return err
	}
	if err := checkMethod(method); err != nil {
		return err
	}
	inner := *r
	inner.taken = nil
	inner.inBatch = true
	inner.body = body
	inner.fields, err = new(records.Parser).Parse(records.Record{JSON: encoded})
	if err != nil {
		return err
	}
	if err := inner.readBatchBody(strings.TrimSpace(url)); err != nil {
		return err
	}
	for _, name := range inner.taken {
		delete(body, name)
	}
	r.body = body
	r.leftOut = inner.leftOut
	r.model = inner.model
	r.needsChat = inner.needsChat
	return nil
}

func checkMethod(method string) error {
	switch strings.ToUpper(strings.TrimSpace(method)) {
	case "", "POST":
		return nil
	case "GET", "HEAD", "PUT", "PATCH", "DELETE", "OPTIONS":
		return unplayable("a method other than POST")
	}
	return fmt.Errorf("method is %.40q; expected POST", method)
}

func (r *reading) readBatchBody(url string) error {
	if url != "" && !strings.HasSuffix(url, "/completions") {
		r.c.Request = &plugins.Request{Path: url, Headers: r.c.Request.Headers}
		r.readModel()
		r.dropFromBody("model")
		return nil
	}
	if err := r.readMaxTokens(); err != nil {
		return err
	}
	if err := r.readContent(); err != nil {
		return err
	}
	if url != "" && !r.routeTo(url) {
		r.leftOut = append(r.leftOut, "url")
	}
	r.readModel()
	r.takeIfUsual()
	for _, name := range agentsFields {
		r.dropFromBody(name)
	}
	return nil
}

// dropFromBody keeps a field from being sent, and names it as left out unless it has been taken.
func (r *reading) dropFromBody(name string) {
	if r.fields.Get(name) != nil && !r.hasTaken(name) {
		r.leftOut = append(r.leftOut, name)
	}
	delete(r.body, name)
}

// routeTo follows a record's URL, and reports whether it is one of the usual two. The address is always the arm's.
func (r *reading) routeTo(url string) bool {
	request := r.c.Request
	isChat := strings.HasSuffix(url, "/chat/completions")
	if !isChat && strings.HasSuffix(url, "/completions") {
		request.NoTemplate = len(request.Messages) == 0
	}
	switch strings.TrimPrefix(url, "/v1") {
	case "/chat/completions":
		return true
	case "/completions":
		return request.NoTemplate
	}
	return false
}
