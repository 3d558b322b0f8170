// Package benchfile reads what `vllm bench serve --save-result` writes. A file stands for one launch, and each load in
// it for a lane.
package benchfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/compare"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	maxFileBytes = 512 << 20
	maxResults   = 256
)

// Python writes these words for numbers that JSON lacks. What takes their place is harmless inside a text.
var (
	infinity   = regexp.MustCompile(`("\s*:\s*-?)Infinity\b`)
	notANumber = regexp.MustCompile(`("\s*:\s*)NaN\b`)
)

// Read takes one result, or the several that --append-result leaves.
func Read(name string, content io.Reader) (compare.Source, error) {
	source := compare.Source{Name: name, Client: "vllm bench serve", Setup: compare.Setup{}}
	results, err := parse(content)
	if err != nil {
		return source, err
	}
	for i, r := range results {
		if err := r.addTo(&source); err != nil {
			if len(results) > 1 {
				return source, fmt.Errorf("result %d: %w", i+1, err)
			}
			return source, err
		}
	}
	return source, nil
}

func parse(content io.Reader) (results []*result, err error) {
	source, err := io.ReadAll(io.LimitReader(text.Decode(content), maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(source) > maxFileBytes:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxFileBytes>>20)
	case len(bytes.TrimSpace(source)) == 0:
		return nil, errors.New("it is empty")
	}
	source = replace(source, "Infinity", infinity, "${1}1e999")
	source = replace(source, "NaN", notANumber, "${1}null")
	decoder := json.NewDecoder(bytes.NewReader(source))
	for len(results) <= maxResults {
		r := &result{}
		err := decoder.Decode(&r.fields)
		if errors.Is(err, io.EOF) {
			return results, nil
		}
		if err != nil {
			return nil, explain(err, source)
		}
		results = append(results, r)
	}
	return nil, fmt.Errorf("it holds more results than the limit of %d", maxResults)
}

// replace spares a large file the slow search.
func replace(source []byte, word string, pattern *regexp.Regexp, with string) []byte {
	if !bytes.Contains(source, []byte(word)) {
		return source
	}
	return pattern.ReplaceAll(source, []byte(with))
}

func explain(err error, source []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(source[:min(int(syntax.Offset), len(source))], []byte("\n"))
		return fmt.Errorf("it is neither a bundle nor JSON: line %d: %w", line, err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("it holds a JSON %s, where a result of vllm bench serve is an object", wrong.Value)
	}
	return fmt.Errorf("its JSON is cut short: %w", err)
}

func (r *result) addTo(source *compare.Source) error {
	for _, key := range []string{"completed", "num_prompts", "duration", "request_rate", "request_throughput"} {
		if !r.has(key) {
			return fmt.Errorf("it has no %s, so it is neither a bundle nor a result of vllm bench serve", key)
		}
	}
	lane := r.lane(source.Name)
	r.describe(source.Setup)
	source.Identity += fmt.Sprintln(r.text("date"), r.number("duration"), r.number("request_throughput"))
	switch {
	case r.err != nil:
		return r.err
	case slices.ContainsFunc(source.Lanes, func(other compare.Lane) bool { return other.Name == lane.Name }):
		return fmt.Errorf("it is a second one at %s, and a file stands for one launch; "+
			"if each had a fresh server, give each a file, as split -l 1 does", lane.Name)
	}
	source.Lanes = append(source.Lanes, lane)
	return nil
}
