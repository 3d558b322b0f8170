// Package corpus is the workload of realistic prompts that comes with the program.
package corpus

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/goccy/go-yaml"

	"github.com/orchestrator/orchestrator/internal/experiment/check"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
)

// version must grow with any change to the prompts or their order, or figures from different releases could be mixed.
const version = "2"

//go:embed corpus.yaml
var corpusYAML []byte

var categories = []string{"chat", "code", "file_edit", "json", "math", "prose", "reasoning", "summarization"}

type entry struct {
	Prompt string          `json:"prompt"`
	Expect json.RawMessage `json:"expect"`
}

var entriesByCategory = sync.OnceValues(func() (map[string][]entry, error) {
	asJSON, err := yaml.YAMLToJSON(corpusYAML)
	if err != nil {
		return nil, err
	}
	var entries map[string][]entry
	err = json.Unmarshal(asJSON, &entries)
	return entries, err
})

type settings struct {
	Categories categoryList `json:"categories" doc:"Of chat code file_edit json math prose reasoning summarization."`

	MaxTokens int  `json:"max_tokens" doc:"Room for the answer, and for any reasoning before it."`
	IgnoreEOS bool `json:"ignore_eos" doc:"Generate max_tokens whatever the model would do, and check no answer."`
}

// categoryList takes a single name too, so that a sweep can go through the categories.
type categoryList []string

func (c *categoryList) UnmarshalJSON(source []byte) error {
	var names []string
	if json.Unmarshal(source, &names) != nil {
		var name string
		if json.Unmarshal(source, &name) != nil {
			return fmt.Errorf("expected a category or a list of them, found %.60s", source)
		}
		names = []string{name}
	}
	for _, name := range names {
		if !slices.Contains(categories, name) {
			return fmt.Errorf("unknown category %q%s", name, text.Suggest(name, categories))
		}
	}
	*c = names
	return nil
}

// Workload returns the workload named corpus.
func Workload() plugins.Workload {
	return plugins.Definition[settings]{
		Name:     "corpus",
		Version:  version,
		Summary:  "Realistic prompts in eight categories, with their answers checked.",
		Defaults: settings{MaxTokens: 1024},
		Validate: validate,
		Cases:    drawCases,
	}.Workload()
}

func validate(_ context.Context, s settings) (*plugins.Shape, error) {
	all, err := s.allCases(0)
	if err != nil {
		return nil, err
	}
	shape := cases.OutputShape(s.MaxTokens, s.IgnoreEOS)
	shape.Cases = uint32(len(all))
	shape.NeedsAnswers = !s.IgnoreEOS
	return shape, nil
}

func drawCases(_ context.Context, s settings, draw *plugins.Draw) error {
	all, err := s.allCases(draw.Seed)
	if err != nil {
		return err
	}
	for _, c := range all {
		if err := draw.Emit(c); err != nil {
			return err
		}
	}
	return nil
}

// allCases takes one prompt of each category at a time, shuffled, so that a short run still covers them all.
func (s settings) allCases(seed uint64) ([]*plugins.Case, error) {
	entries, err := entriesByCategory()
	if err != nil {
		return nil, err
	}
	var all []*plugins.Case
	orders := cases.Orders(seed)
	shuffled := slices.Clone(categories)
	for i := range entries[categories[0]] {
		cases.Shuffle(orders, shuffled)
		for _, category := range shuffled {
			if len(s.Categories) > 0 && !slices.Contains(s.Categories, category) {
				continue
			}
			entry := entries[category][i]
			expect, err := s.expectation(entry)
			if err != nil {
				return nil, err
			}
			request := &plugins.Request{Prompt: entry.Prompt, MaxTokens: uint32(s.MaxTokens), IgnoreEos: s.IgnoreEOS}
			all = append(all, &plugins.Case{
				Id:       category + "-" + strconv.Itoa(i+1),
				Category: category,
				Expect:   expect,
				Request:  request,
			})
		}
	}
	return all, nil
}

// expectation is nil for an answer that is made to run past its end.
func (s settings) expectation(e entry) (*plugins.Expect, error) {
	if s.IgnoreEOS {
		return nil, nil
	}
	expect, err := check.Parse(e.Expect)
	if err != nil {
		return nil, err
	}
	if expect == nil {
		expect = &plugins.Expect{}
	}
	expect.Complete = true
	return expect, nil
}
