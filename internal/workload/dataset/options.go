package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
)

// A valueReader returns a field as the API takes it, or nil if it is something else under the same name: public sets
// have a seed that is source code, and tools that are prose.
type valueReader func(fields records.Fields, name string) json.RawMessage

// requestFields are the fields of a plain record that are sent.
var requestFields = map[string]valueReader{
	"temperature":          number,
	"top_p":                number,
	"top_k":                number,
	"min_p":                number,
	"seed":                 number,
	"min_tokens":           number,
	"presence_penalty":     number,
	"frequency_penalty":    number,
	"repetition_penalty":   number,
	"top_logprobs":         number,
	"logprobs":             flagOrNumber,
	"parallel_tool_calls":  flagOrNumber,
	"stop":                 textOrStructure,
	"tool_choice":          textOrStructure,
	"reasoning_effort":     textOrStructure,
	"stop_token_ids":       structure,
	"logit_bias":           structure,
	"response_format":      structure,
	"structured_outputs":   structure,
	"guided_json":          structure,
	"chat_template_kwargs": structure,
	"tools":                tools,
	"dimensions":           number,
	"encoding_format":      textOrStructure,
}

var (
	jsonNumber   = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	decimalComma = regexp.MustCompile(`^-?\d+,\d+$`)
)

// spelled returns a scalar as it was written, whether as JSON or in a cell.
func spelled(fields records.Fields, name string) string {
	value := fields.Get(name)
	if value == nil {
		return ""
	}
	if value.Type() == fastjson.TypeString {
		return strings.TrimSpace(string(value.GetStringBytes()))
	}
	return value.String()
}

func number(fields records.Fields, name string) json.RawMessage {
	digits := spelled(fields, name)
	if digits == "" || !jsonNumber.MatchString(digits) {
		return nil
	}
	// A data frame with gaps writes whole numbers as 7.0, which a server's integer field may refuse.
	return json.RawMessage(strings.TrimSuffix(digits, ".0"))
}

func flagOrNumber(fields records.Fields, name string) json.RawMessage {
	if word := strings.ToLower(spelled(fields, name)); word == "true" || word == "false" {
		return json.RawMessage(word)
	}
	return number(fields, name)
}

func textOrStructure(fields records.Fields, name string) json.RawMessage {
	return startingWith(`"[{`, fields.Structured(name))
}

func structure(fields records.Fields, name string) json.RawMessage {
	return startingWith("[{", fields.Structured(name))
}

func startingWith(characters string, value json.RawMessage) json.RawMessage {
	if len(value) == 0 || !strings.ContainsRune(characters, rune(value[0])) {
		return nil
	}
	return value
}

// tools also takes the bare functions of training sets, and wraps them as the API does.
func tools(fields records.Fields, name string) json.RawMessage {
	var listed []jsonobject.Object
	if json.Unmarshal(fields.Structured(name), &listed) != nil || len(listed) == 0 {
		return nil
	}
	for i, offered := range listed {
		switch {
		case offered["type"] != nil:
		case offered["name"] != nil:
			listed[i] = jsonobject.Object{"type": jsonobject.Encode(function), "function": jsonobject.Encode(offered)}
		default:
			return nil
		}
	}
	return jsonobject.Encode(listed)
}

func (r *reading) readSampling() error {
	for _, written := range r.fields.Names() {
		name := records.NormalName(written)
		read := requestFields[name]
		if read == nil {
			continue
		}
		value := read(r.fields, name)
		if value != nil {
			r.body[r.take(name)] = value
		} else if digits := spelled(r.fields, name); decimalComma.MatchString(digits) {
			return fmt.Errorf("%s is %q; write a decimal point, and no separator of thousands", name, digits)
		}
	}
	if flag := string(flagOrNumber(r.fields, "ignore_eos")); flag == "true" || flag == "false" {
		r.take("ignore_eos")
		r.c.Request.IgnoreEos = flag == "true"
	}
	r.takeIfUsual()
	return nil
}

// takeIfUsual takes the fields that ask for what the agent does anyway: one answer, streamed.
func (r *reading) takeIfUsual() {
	if spelled(r.fields, "n") == "1" {
		r.take("n")
	}
	if strings.EqualFold(spelled(r.fields, "stream"), "true") {
		r.take("stream")
	}
}

func (r *reading) readMaxTokens() error {
	names := namesOr(r.Columns.MaxTokens, "max_tokens", "max_completion_tokens")
	if r.take(names...) == "" && r.Columns.MaxTokens == "" && !r.inBatch && r.readOutputLength() {
		return nil
	}
	maxTokens, given, err := r.fields.Count(cases.MaxTokens, names...)
	if err != nil {
		return err
	}
	if given && maxTokens == 0 {
		return errors.New("max_tokens must be at least 1")
	}
	if !given && r.MaxTokens == 0 {
		return fmt.Errorf("the record has no %s, and no length is set for such records", names[0])
	}
	r.c.Request.MaxTokens = uint32(cmp.Or(maxTokens, r.MaxTokens))
	return nil
}

// readOutputLength reads the names that other load generators' files have for max_tokens. Logs use them too, for what
// came back, so a value that no request could ask for is left out and not refused.
func (r *reading) readOutputLength() bool {
	for _, name := range []string{"max_new_tokens", "max_output_tokens", "output_tokens", "output_length"} {
		if length, _, err := r.fields.Count(cases.MaxTokens, name); err == nil && length > 0 {
			r.take(name)
			r.c.Request.MaxTokens = uint32(length)
			return true
		}
	}
	return false
}

func (r *reading) readModel() {
	model := strings.TrimSpace(r.peekText("model"))
	if model == "" || r.Model == "arm" {
		return
	}
	r.take("model")
	r.model = model
}

// applyModel sends the record's model always, or where the server lists it.
func (r *reading) applyModel() {
	if r.Model == "record" && r.model != "" {
		r.body["model"] = jsonobject.Encode(r.model)
	} else {
		r.c.Request.PreferredModel = r.model
	}
}

func (r *reading) readHeaders() error {
	var headers map[string]json.RawMessage
	if r.fields.Get("headers") == nil || json.Unmarshal(r.fields.Structured("headers"), &headers) != nil {
		// A list is something else, such as the column names of a table.
		return nil
	}
	r.take("headers")
	sent, leftOut, err := cases.RecordHeaders(headers)
	r.c.Request.Headers = sent
	r.leftOut = append(r.leftOut, leftOut...)
	return err
}
