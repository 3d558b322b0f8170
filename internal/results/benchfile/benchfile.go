// Package benchfile reads the result files of other benchmark clients. Each run in a file stands for one launch, and
// each load for a lane. A client's figure is taken only where it means what ours of that name does.
//
// benchfile.go tells the clients apart, each client has a file of its name, and run.go has what they all read into.
package benchfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/study/compare"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	maxFileBytes = 512 << 20
	maxRuns      = 256
)

// Python writes these words for numbers that JSON lacks. What takes their place is harmless inside a text.
var (
	infinity   = regexp.MustCompile(`("\s*:\s*-?)Infinity\b`)
	notANumber = regexp.MustCompile(`("\s*:\s*)NaN\b`)
)

// format is one client's result.
type format struct {
	// marks are keys that only its results have. One is enough.
	marks []string
	read  func(*object) ([]*run, error)
}

// formats also has the files that lie beside a result, to say which one is wanted.
var formats = []format{
	{[]string{"total_output_tokens_retokenized"}, readSGLang},
	{[]string{"num_prompts"}, readVLLM},
	{[]string{"conversations_completed"}, refuse("it is from vllm bench serve --multi-turn, which compare lacks")},
	{[]string{"metadata.aggregation_type"}, refuse("it sums up several runs of AIPerf; give each run's " + aiperfFile)},
	{[]string{"metadata.x_request_id"}, refuse("it holds AIPerf's single requests; give " + aiperfFile)},
	{[]string{"aiperf_version", "input_config"}, readAIPerf},
	{[]string{"metadata.guidellm_version", "benchmarks"}, readGuideLLM},
}

const knownClients = "vllm bench serve, SGLang's client, AIPerf or GuideLLM"

func refuse(why string) func(*object) ([]*run, error) {
	return func(*object) ([]*run, error) { return nil, errors.New(why) }
}

func readRuns(result *object) ([]*run, error) {
	for _, f := range formats {
		if slices.ContainsFunc(f.marks, result.has) {
			runs, err := f.read(result)
			return runs, cmp.Or(*result.err, err)
		}
	}
	return nil, errors.New("it is neither a bundle nor a result of " + knownClients)
}

// Read takes one result, or several that were appended. With a label, it takes only the runs that have it.
func Read(name, label string, content io.Reader) (compare.Source, error) {
	runs, err := parse(content)
	if err == nil && label != "" {
		runs, err = labelled(runs, label)
		name += ":" + label
	}
	if err != nil {
		return compare.Source{}, err
	}
	return sourceOf(name, runs)
}

func parse(content io.Reader) (runs []*run, err error) {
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
	for number := 1; len(runs) <= maxRuns; number++ {
		result := &object{err: new(error)}
		if err := decoder.Decode(&result.fields); errors.Is(err, io.EOF) {
			return runs, nil
		} else if err != nil {
			return nil, explain(err, source)
		}
		more, err := readRuns(result)
		if err != nil && (number > 1 || decoder.More()) {
			return nil, fmt.Errorf("result %d: %w", number, err)
		} else if err != nil {
			return nil, err
		}
		runs = append(runs, more...)
	}
	return nil, fmt.Errorf("it holds more runs than the limit of %d", maxRuns)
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
		return fmt.Errorf("it is neither a bundle nor the JSON of %s: line %d: %w", knownClients, line, err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("it holds a JSON %s, where a result is an object", wrong.Value)
	}
	return fmt.Errorf("its JSON is cut short, at line %d", 1+bytes.Count(bytes.TrimSpace(source), []byte("\n")))
}
