package workload

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/goccy/go-yaml"

	"github.com/orchestrator/orchestrator/internal/check"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
)

// corpusVersion must grow with any change to the prompts, or figures from different releases could be mixed.
const corpusVersion = "1"

//go:embed corpus.yaml
var corpusYAML []byte

var corpusCategories = []string{"chat", "code", "file_edit", "json", "math", "prose", "reasoning", "summarization"}

type corpusPrompt struct {
	Prompt string          `json:"prompt"`
	Expect json.RawMessage `json:"expect"`
}

var loadCorpus = sync.OnceValues(func() (prompts map[string][]corpusPrompt, err error) {
	asJSON, err := yaml.YAMLToJSON(corpusYAML)
	if err != nil {
		return nil, err
	}
	return prompts, json.Unmarshal(asJSON, &prompts)
})

type corpusSettings struct {
	Categories categoryList `json:"categories" doc:"One or a list of chat, code, file_edit, json, math, prose, reasoning, summarization. Default: all."`
	MaxTokens  int          `json:"max_tokens" doc:"Room for the answer, and for any reasoning before it."`
	IgnoreEOS  bool         `json:"ignore_eos" doc:"Generate max_tokens whatever the model would do. Answers are then not checked."`
}

// categoryList takes a single name too, so that a sweep can go through the categories.
type categoryList []string

func (c *categoryList) UnmarshalJSON(source []byte) error {
	var names []string
	if json.Unmarshal(source, &names) != nil {
		if names = []string{""}; json.Unmarshal(source, &names[0]) != nil {
			return fmt.Errorf("expected a category or a list of them, found %.60s", source)
		}
	}
	for _, name := range names {
		if !slices.Contains(corpusCategories, name) {
			return fmt.Errorf("unknown category %q%s", name, text.Suggest(name, corpusCategories))
		}
	}
	*c = names
	return nil
}

func corpus() plugins.Workload {
	return plugins.Definition[corpusSettings]{
		Name: "corpus", Version: corpusVersion, Summary: "Realistic prompts in eight categories, with their answers checked.",
		Defaults: corpusSettings{MaxTokens: 1024},
		Validate: func(_ context.Context, s corpusSettings) (*plugins.Shape, error) {
			cases, err := s.cases()
			shape := outputShape(s.MaxTokens, s.IgnoreEOS)
			shape.Cases = uint32(len(cases))
			return shape, err
		},
		Cases: func(_ context.Context, s corpusSettings, draw *plugins.Draw) error {
			cases, err := s.cases()
			for i := 0; i < len(cases) && err == nil; i++ {
				err = draw.Emit(cases[i])
			}
			return err
		},
	}.Workload()
}

// cases takes the categories in turn, so that a short run still covers them all.
func (s corpusSettings) cases() ([]*plugins.Case, error) {
	prompts, err := loadCorpus()
	if err != nil {
		return nil, err
	}
	var cases []*plugins.Case
	for i := range prompts[corpusCategories[0]] {
		for _, category := range corpusCategories {
			if len(s.Categories) > 0 && !slices.Contains(s.Categories, category) {
				continue
			}
			entry := prompts[category][i]
			expect, err := check.Parse(entry.Expect)
			if err != nil {
				return nil, err
			}
			if expect == nil {
				expect = &plugins.Expect{}
			}
			if expect.Complete = true; s.IgnoreEOS {
				expect = nil
			}
			cases = append(cases, &plugins.Case{
				Id: category + "-" + strconv.Itoa(i+1), Category: category, Expect: expect,
				Request: &plugins.Request{Prompt: entry.Prompt, MaxTokens: uint32(s.MaxTokens), IgnoreEos: s.IgnoreEOS},
			})
		}
	}
	return cases, nil
}
