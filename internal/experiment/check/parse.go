package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/text"
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

var kinds = []string{"complete", "equals", "contains", "regex", "json", "schema"}

// Parse reads an expectation as plans and datasets write it: an object of checks, the word complete, or other text
// that the answer must contain. It returns nil for none.
func Parse(source json.RawMessage) (*workloadpb.Expect, error) {
	source = bytes.TrimSpace(source)
	if len(source) == 0 || string(source) == "null" || string(source) == `""` {
		return nil, nil
	}
	if word, ok := scalar(source); ok {
		if word == "complete" {
			return &workloadpb.Expect{Complete: true}, nil
		}
		return &workloadpb.Expect{Contains: []string{word}}, nil
	}
	var checks map[string]json.RawMessage
	if json.Unmarshal(source, &checks) != nil || len(checks) == 0 {
		return nil, errors.New("expect is text, or a mapping such as {contains: …}")
	}
	expect := &workloadpb.Expect{}
	for _, kind := range slices.Sorted(maps.Keys(checks)) {
		if err := setCheck(expect, kind, checks[kind]); err != nil {
			return nil, err
		}
	}
	_, err := Compile(expect)
	return expect, err
}

func setCheck(expect *workloadpb.Expect, kind string, value json.RawMessage) error {
	word, isScalar := scalar(value)
	valid := true
	switch kind {
	case "complete":
		valid = json.Unmarshal(value, &expect.Complete) == nil
	case "equals":
		expect.Equals = &word
		valid = isScalar
	case "contains":
		if isScalar {
			expect.Contains = []string{word}
		} else {
			valid = json.Unmarshal(value, &expect.Contains) == nil
		}
	case "regex":
		expect.Regex = word
		valid = isScalar
	case "json":
		expect.Json = string(value)
	case "schema":
		expect.Schema = string(value)
	default:
		return fmt.Errorf("unknown check %q in expect%s", kind, text.Suggest(kind, kinds))
	}
	if !valid {
		return fmt.Errorf("expect %s cannot be %s", kind, text.Clip(string(value), 60))
	}
	return nil
}

// scalar reads a string, or a number as it was written.
func scalar(value json.RawMessage) (string, bool) {
	var word string
	if json.Unmarshal(value, &word) == nil {
		return word, true
	}
	var number json.Number
	err := json.Unmarshal(value, &number)
	return number.String(), err == nil
}
