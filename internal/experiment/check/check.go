// Package check judges answers against what a case expects.
package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/orchestrator/orchestrator/internal/text"
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

// Check is a compiled expectation.
type Check struct {
	expect *workloadpb.Expect
	regex  *regexp.Regexp
	schema *jsonschema.Schema
}

var (
	patterns = compiled[regexp.Regexp]{compile: regexp.Compile}
	schemas  = compiled[jsonschema.Schema]{compile: compileSchema}
)

// Compile prepares an expectation, or says what is wrong with it. Each pattern and schema is compiled once.
func Compile(expect *workloadpb.Expect) (*Check, error) {
	check := &Check{expect: expect}
	var err error
	if expect.GetRegex() != "" {
		check.regex, err = patterns.get(expect.GetRegex())
		if err != nil {
			return nil, fmt.Errorf("expect regex: %w", err)
		}
	}
	if expect.GetJson() != "" && !json.Valid([]byte(expect.GetJson())) {
		return nil, errors.New("expect json: not a JSON value")
	}
	if expect.GetSchema() != "" {
		check.schema, err = schemas.get(expect.GetSchema())
		if err != nil {
			return nil, fmt.Errorf("expect schema: %s", oneLine(err))
		}
	}
	return check, nil
}

func compileSchema(source string) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(source))
	if err != nil {
		return nil, err
	}
	const location = "mem:///expect"
	compiler := jsonschema.NewCompiler()
	// A schema from a dataset must not read files.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// Judge returns nil for an answer that passes, and otherwise the reason. Space around an answer does not count.
func (c *Check) Judge(answer *workloadpb.Answer) error {
	visible := bytes.TrimSpace(answer.GetText())
	if c.expect.GetComplete() {
		if err := judgeComplete(answer); err != nil {
			return err
		}
	}
	if c.expect.Equals != nil && string(visible) != strings.TrimSpace(c.expect.GetEquals()) {
		return fmt.Errorf("is not %q", text.Clip(c.expect.GetEquals(), 80))
	}
	for _, part := range c.expect.GetContains() {
		if !bytes.Contains(answer.GetText(), []byte(part)) {
			return fmt.Errorf("does not contain %q", text.Clip(part, 80))
		}
	}
	if c.regex != nil && !c.regex.Match(visible) {
		return fmt.Errorf("does not match %s", text.Clip(c.regex.String(), 80))
	}
	if c.expect.GetJson() != "" || c.schema != nil {
		return c.judgeJSON(visible)
	}
	return nil
}

func judgeComplete(answer *workloadpb.Answer) error {
	if len(bytes.TrimSpace(answer.GetText())) == 0 && len(answer.GetToolCalls()) == 0 {
		return errors.New("no visible answer")
	}
	if reason := answer.GetFinishReason(); reason == "length" || reason == "content_filter" {
		return fmt.Errorf("cut off: the finish reason is %s", reason)
	}
	return nil
}

// Chat models put JSON in a code fence unless told not to.
var fence = regexp.MustCompile("(?s)^```[a-zA-Z]*\\s(.*)```$")

func (c *Check) judgeJSON(visible []byte) error {
	if inside := fence.FindSubmatch(visible); inside != nil {
		visible = inside[1]
	}
	var got, want any
	if err := json.Unmarshal(visible, &got); err != nil {
		return fmt.Errorf("is not JSON: %w", err)
	}
	wantsValue := json.Unmarshal([]byte(c.expect.GetJson()), &want) == nil
	if wantsValue && !reflect.DeepEqual(got, want) {
		return errors.New("is not the expected JSON value")
	}
	if c.schema != nil {
		if err := c.schema.Validate(got); err != nil {
			return errors.New(oneLine(err))
		}
	}
	return nil
}

func oneLine(err error) string {
	return text.Clip(strings.Join(strings.Fields(err.Error()), " "), 300)
}
