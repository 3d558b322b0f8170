// Package dataset is the workload that sends the prompts or conversations of a file.
package dataset

import (
	"context"
	"slices"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

type settings struct {
	Path    string  `json:"path" doc:"A JSON Lines, JSON or CSV file: prompts, messages, an OpenAI batch, or ShareGPT."`
	Columns columns `json:"columns" doc:"Your names for prompt, messages, system, id, category, max_tokens and expect."`

	MaxTokens int  `json:"max_tokens" doc:"For records that give none."`
	IgnoreEOS bool `json:"ignore_eos" doc:"Generate max_tokens whatever the model would do."`
	Sample    bool `json:"sample" doc:"When the file has more cases than needed, take a seeded sample, not the first."`

	Turns   string `json:"turns" doc:"each replays every turn; once sends one request; auto replays whole recordings."`
	History string `json:"history" doc:"What later turns quote: what the server answered, or what the file recorded."`
}

// columns are the user's names for a record's fields.
type columns struct {
	Prompt    string `json:"prompt"`
	Messages  string `json:"messages"`
	System    string `json:"system"`
	ID        string `json:"id"`
	Category  string `json:"category"`
	MaxTokens string `json:"max_tokens"`
	Expect    string `json:"expect"`
}

// Workload returns the workload named dataset. Its path is relative to dir.
func Workload(dir string) plugins.Workload {
	return plugins.Definition[settings]{
		Name:     "dataset",
		Version:  "1",
		Summary:  "Your own prompts or conversations, from a file.",
		Defaults: settings{MaxTokens: 256, Sample: true, Turns: "auto", History: "answered"},
		Validate: func(ctx context.Context, s settings) (*plugins.Shape, error) {
			return s.validate(ctx, s.file(dir)), nil
		},
		Cases: func(ctx context.Context, s settings, draw *plugins.Draw) error {
			return s.draw(ctx, s.file(dir), draw)
		},
		Next: nextTurn,
	}.Workload()
}

func (s settings) file(dir string) records.File {
	header := slices.Concat(s.Columns.promptNames(), s.Columns.messageNames())
	return records.File{Name: s.Path, Dir: dir, Header: header}
}

func (s settings) validate(ctx context.Context, file records.File) *plugins.Shape {
	shape := cases.OutputShape(s.MaxTokens, s.IgnoreEOS)
	switch {
	case len(shape.Problems) > 0:
		return shape
	case s.Path == "":
		return plugins.Invalid("path", "dataset needs a path")
	case !slices.Contains([]string{"auto", "each", "once"}, s.Turns):
		return plugins.Invalid("turns", "turns is auto, each or once")
	case s.History != "answered" && s.History != "recorded":
		return plugins.Invalid("history", "history is answered or recorded")
	}
	return s.survey(ctx, file, shape)
}

func namesOr(own string, usual ...string) []string {
	if own != "" {
		return []string{own}
	}
	return usual
}

func (c columns) promptNames() []string  { return namesOr(c.Prompt, "prompt") }
func (c columns) messageNames() []string { return namesOr(c.Messages, "messages", "conversations") }

// optional lists the user's names for the fields that a record may lack.
func (c columns) optional() []string {
	names := []string{c.System, c.ID, c.Category, c.MaxTokens, c.Expect}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
