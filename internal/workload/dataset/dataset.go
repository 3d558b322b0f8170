// Package dataset is the workload that sends the prompts or conversations of a file.
package dataset

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

type settings struct {
	Path    string  `json:"path" doc:"JSON Lines, JSON, CSV or Parquet: prompts, messages, a batch, ShareGPT, Alpaca."`
	Columns columns `json:"columns" doc:"Names for prompt, messages, turns, system, id, category, max_tokens, expect."`

	MaxTokens int  `json:"max_tokens" doc:"For records that give none; 0 refuses such a record."`
	IgnoreEOS bool `json:"ignore_eos" doc:"Generate max_tokens whatever the model would do."`
	Sample    bool `json:"sample" doc:"Take a seeded sample in random order, not the first records in the file's."`
	Renumber  bool `json:"renumber" doc:"Name each case by its place in the file, whose own ids may then repeat."`

	Turns   string `json:"turns" doc:"each replays all; once joins them; first sends one; auto replays recordings."`
	History string `json:"history" doc:"What later turns quote: what the server answered, or what the file recorded."`
	Model   string `json:"model" doc:"Whose model is asked for: record, arm, or auto: the record's if it is served."`
}

// columns are the user's names for a record's fields.
type columns struct {
	Prompt    string `json:"prompt"`
	Messages  string `json:"messages"`
	Turns     string `json:"turns"`
	System    string `json:"system"`
	ID        string `json:"id"`
	Category  string `json:"category"`
	MaxTokens string `json:"max_tokens"`
	Expect    string `json:"expect"`
}

// Workload returns the workload named dataset. Its path is relative to dir, and the file must not change.
func Workload(dir string) plugins.Workload {
	d := &dataset{dir: dir, surveys: map[settings]*survey{}}
	return plugins.Definition[settings]{
		Name:     "dataset",
		Version:  "3",
		Summary:  "Your own prompts or conversations, from a file.",
		Defaults: settings{MaxTokens: 256, Sample: true, Turns: "auto", History: "answered", Model: "auto"},
		Validate: d.validate,
		Cases:    d.draw,
		Next:     nextTurn,
	}.Workload()
}

// dataset remembers its surveys, so that a draw need not parse every record to know which are skipped.
type dataset struct {
	dir     string
	mu      sync.Mutex
	surveys map[settings]*survey
}

func (d *dataset) file(s settings) records.File {
	return records.File{Name: s.Path, Dir: d.dir, Header: append(s.Columns.contentNames(), "custom_id")}
}

func (d *dataset) survey(ctx context.Context, s settings) *survey {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.surveys[s]; known != nil {
		return known
	}
	v := s.survey(ctx, d.file(s))
	if len(v.shape.Problems) == 0 {
		d.surveys[s] = &survey{shape: v.shape, skipped: v.skipped}
	}
	return v
}

func (d *dataset) validate(ctx context.Context, s settings) (*plugins.Shape, error) {
	output := cases.OutputShape(cmp.Or(s.MaxTokens, 1), s.IgnoreEOS)
	switch {
	case len(output.Problems) > 0:
		return output, nil
	case s.Path == "":
		return plugins.Invalid("path", "dataset needs a path"), nil
	case s.Columns.Turns != "" && s.Columns.Prompt+s.Columns.Messages != "":
		return plugins.Invalid("columns", "columns names turns, so it cannot also name prompt or messages"), nil
	case !slices.Contains([]string{"auto", "each", "once", "first"}, s.Turns):
		return plugins.Invalid("turns", "turns is auto, each, once or first"), nil
	case s.History != "answered" && s.History != "recorded":
		return plugins.Invalid("history", "history is answered or recorded"), nil
	case !slices.Contains([]string{"auto", "record", "arm"}, s.Model):
		return plugins.Invalid("model", "model is auto, record or arm; an arm's own model key names one"), nil
	}
	return proto.CloneOf(d.survey(ctx, s).shape), nil
}

func (d *dataset) draw(ctx context.Context, s settings, draw *plugins.Draw) error {
	v := d.survey(ctx, s)
	if len(v.shape.Problems) > 0 {
		return errors.New(v.shape.Problems[0].GetMessage())
	}
	return s.draw(ctx, d.file(s), v, draw)
}

func namesOr(own string, usual ...string) []string {
	if own != "" {
		return []string{own}
	}
	return usual
}

func (c columns) promptNames() []string  { return namesOr(c.Prompt, "prompt") }
func (c columns) systemNames() []string  { return namesOr(c.System, "system", "system_prompt") }
func (c columns) messageNames() []string { return namesOr(c.Messages, "messages", "conversations") }

// optional lists the user's names for the fields that a record may lack.
func (c columns) optional() []string {
	names := []string{c.System, c.ID, c.Category, c.MaxTokens, c.Expect}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
