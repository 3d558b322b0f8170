package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// maxProblems ends the check of a file that is wrong throughout.
const maxProblems = 10

type datasetSettings struct {
	Path      string         `json:"path" doc:"A JSON Lines, JSON or CSV file: prompts, messages, an OpenAI batch, or ShareGPT."`
	Columns   datasetColumns `json:"columns" doc:"Your names for prompt, messages, system, id, category, max_tokens and expect."`
	MaxTokens int            `json:"max_tokens" doc:"For records that give none."`
	IgnoreEOS bool           `json:"ignore_eos" doc:"Generate max_tokens whatever the model would do."`
	Sample    bool           `json:"sample" doc:"When fewer cases are needed than the file has, take a seeded sample, not the first."`
	Turns     string         `json:"turns" doc:"each replays every user turn; once sends one request; auto replays ShareGPT, and messages that end with the assistant."`
	History   string         `json:"history" doc:"What later turns quote: what the server answered, or what the file recorded."`
}

type datasetColumns struct {
	Prompt    string `json:"prompt"`
	Messages  string `json:"messages"`
	System    string `json:"system"`
	ID        string `json:"id"`
	Category  string `json:"category"`
	MaxTokens string `json:"max_tokens"`
	Expect    string `json:"expect"`
}

func dataset(dir string) plugins.Workload {
	file := func(s datasetSettings) records.File {
		return records.File{Name: s.Path, Dir: dir, Header: slices.Concat(s.promptNames(), s.messageNames())}
	}
	return plugins.Definition[datasetSettings]{
		Name: "dataset", Version: "1", Summary: "Your own prompts or conversations, from a file.",
		Defaults: datasetSettings{MaxTokens: 256, Sample: true, Turns: "auto", History: "answered"},
		Validate: func(ctx context.Context, s datasetSettings) (*plugins.Shape, error) {
			return validateDataset(ctx, s, file(s)), nil
		},
		Cases: func(ctx context.Context, s datasetSettings, draw *plugins.Draw) error {
			return datasetCases(ctx, s, file(s), draw)
		},
		Next: nextTurn,
	}.Workload()
}

// checkRecords runs visit on every record, and returns the first few errors as problems with the path.
func checkRecords(ctx context.Context, file records.File, visit func(records.Fields) error) (problems []*plugins.Problem) {
	add := func(err error) { problems = append(problems, &plugins.Problem{Setting: "path", Message: err.Error()}) }
	var parser records.Parser
	empty := true
	err := file.Each(ctx, func(record records.Record) error {
		empty = false
		fields, err := parser.Parse(record.JSON)
		if err == nil {
			err = visit(fields)
		}
		if err != nil && len(problems) == maxProblems {
			return file.Errorf(record.Line, "more bad records follow from here")
		} else if err != nil {
			add(file.Errorf(record.Line, "%w", err))
		}
		return nil
	})
	if err != nil {
		add(err)
	} else if empty {
		add(fmt.Errorf("%s has no records", file.Name))
	}
	return problems
}

func validateDataset(ctx context.Context, s datasetSettings, file records.File) *plugins.Shape {
	shape := outputShape(s.MaxTokens, s.IgnoreEOS)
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
	// Hashes find duplicate ids in eight bytes a record.
	var hashes []uint64
	seed, columnsFound := maphash.MakeSeed(), map[string]bool{}
	shape.Problems = checkRecords(ctx, file, func(fields records.Fields) error {
		shape.Cases++
		for _, name := range s.Columns.optional() {
			columnsFound[name] = columnsFound[name] || fields.Get(name) != nil
		}
		c, err := s.readCase(fields, int(shape.Cases))
		if err == nil {
			hashes = append(hashes, maphash.String(seed, c.GetId()))
			shape.FixedOutput = shape.FixedOutput && (s.IgnoreEOS || c.GetRequest().GetMaxTokens() == 1)
		}
		return err
	})
	if len(shape.Problems) > 0 {
		return shape
	}
	for _, name := range s.Columns.optional() {
		if !columnsFound[name] {
			return plugins.Invalid("columns", "no record of %s has %q", s.Path, name)
		}
	}
	if suspects := repeated(hashes); len(suspects) > 0 {
		seen, ordinal := map[string]bool{}, 0
		shape.Problems = checkRecords(ctx, file, func(fields records.Fields) error {
			ordinal++
			c, err := s.readCase(fields, ordinal)
			if seen[c.GetId()] {
				return fmt.Errorf("duplicate id %q", c.GetId())
			} else if suspects[maphash.String(seed, c.GetId())] {
				seen[c.GetId()] = true
			}
			return err
		})
	}
	return shape
}

func (c datasetColumns) optional() []string {
	return slices.DeleteFunc([]string{c.System, c.ID, c.Category, c.MaxTokens, c.Expect}, func(s string) bool { return s == "" })
}

func repeated(hashes []uint64) map[uint64]bool {
	slices.Sort(hashes)
	found := map[uint64]bool{}
	for i := 1; i < len(hashes) && len(found) <= maxProblems; i++ {
		if hashes[i] == hashes[i-1] {
			found[hashes[i]] = true
		}
	}
	return found
}

// datasetCases samples with a reservoir, so it holds only the records that it will send, and sends them in file order.
func datasetCases(ctx context.Context, s datasetSettings, file records.File, draw *plugins.Draw) error {
	type drawn struct {
		ordinal int
		records.Record
	}
	var reservoir []drawn
	random, ordinal := draw.Rand(), 0
	err := file.Each(ctx, func(record records.Record) error {
		slot := ordinal
		if ordinal++; ordinal <= draw.Count {
			reservoir = append(reservoir, drawn{})
		} else if !s.Sample {
			return errEnough
		} else if slot = random.IntN(ordinal); slot >= draw.Count {
			return nil
		}
		reservoir[slot] = drawn{ordinal, records.Record{Line: record.Line, JSON: slices.Clone(record.JSON)}}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	slices.SortFunc(reservoir, func(a, b drawn) int { return cmp.Compare(a.ordinal, b.ordinal) })
	var parser records.Parser
	for _, record := range reservoir {
		fields, err := parser.Parse(record.JSON)
		if err != nil {
			return file.Errorf(record.Line, "%w", err)
		}
		c, err := s.readCase(fields, record.ordinal)
		if err != nil {
			return file.Errorf(record.Line, "%w", err)
		}
		if err := draw.Emit(c); err != nil {
			return err
		}
	}
	return nil
}

// laterTurn is what follows an answer in a recorded conversation. A case's state lists them.
type laterTurn struct {
	Recorded []*plugins.Message
	Messages []*plugins.Message
}

func nextTurn(_ context.Context, s datasetSettings, exchange *plugins.Exchange) (*plugins.Request, error) {
	var turns []laterTurn
	if err := json.Unmarshal(exchange.GetCase().GetState(), &turns); err != nil || int(exchange.GetTurn()) > len(turns) {
		return nil, err
	}
	turn := turns[exchange.GetTurn()-1]
	request := plugins.Continue(exchange, turn.Messages...)
	if s.History == "recorded" && len(turn.Recorded) > 0 {
		request.Messages = slices.Concat(exchange.GetRequest().GetMessages(), turn.Recorded, turn.Messages)
	}
	return request, nil
}
