// Package sharegpt is the field's usual benchmark on ShareGPT: the first message of a conversation, answered at the
// length of the second, if neither is very short or long. Figures from it compare with those of vLLM's client.
package sharegpt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/filler"
	"github.com/orchestrator/orchestrator/internal/workload/records"
	"github.com/orchestrator/orchestrator/plugins"
)

// The limits in tokens that vLLM's client puts on an exchange.
const (
	minTokens       = 4
	maxPromptTokens = 1024
	maxTotalTokens  = 2048
)

const (
	// bytesPerToken is about that of English text, for a server that has no tokenizer.
	bytesPerToken = 4
	// maxTextBytes is far more than maxTotalTokens take, so longer text is neither kept nor counted.
	maxTextBytes = 64 * maxTotalTokens
	// minBatch is the fewest records that one pass over the file picks.
	minBatch = 1024

	conversations = "conversations"
)

type settings struct {
	Path string `json:"path" doc:"A file of conversations, each a list of messages with a value."`

	MaxTokens int  `json:"max_tokens" doc:"For every answer; 0 asks for the length of the recorded one."`
	IgnoreEOS bool `json:"ignore_eos" doc:"Generate that length whatever the model would do."`
	Sample    bool `json:"sample" doc:"Take the records in a seeded order, not the file's."`
}

// Workload returns the workload named sharegpt. Its path is relative to dir.
func Workload(dir string) plugins.Workload {
	file := func(s settings) records.File {
		return records.File{Name: s.Path, Dir: dir, Header: []string{conversations}}
	}
	return plugins.Definition[settings]{
		Name:     "sharegpt",
		Version:  "1",
		Summary:  "ShareGPT's first questions, with the recorded answers' lengths, as vLLM's client picks them.",
		Defaults: settings{Sample: true},
		Validate: func(ctx context.Context, s settings) (*plugins.Shape, error) {
			return s.validate(ctx, file(s)), nil
		},
		Cases: func(ctx context.Context, s settings, draw *plugins.Draw) error {
			return s.draw(ctx, file(s), draw)
		},
	}.Workload()
}

// exchange is the first two messages of a record. It is zero where the record has fewer.
type exchange struct{ prompt, answer string }

func readExchange(fields records.Fields) (exchange, error) {
	if fields.Get(conversations) == nil {
		return exchange{}, nil
	}
	list, err := fastjson.ParseBytes(fields.Structured(conversations))
	if err != nil || list.Type() != fastjson.TypeArray {
		return exchange{}, errors.New("conversations must be a list of messages")
	}
	messages := list.GetArray()
	if len(messages) < 2 {
		return exchange{}, nil
	}
	var texts [2]string
	for i := range texts {
		value := messages[i].Get("value")
		if value == nil || value.Type() != fastjson.TypeString {
			return exchange{}, fmt.Errorf("message %d has no text under value", i+1)
		}
		content := value.GetStringBytes()
		texts[i] = strings.ToValidUTF8(string(content[:min(len(content), maxTextBytes+1)]), "\uFFFD")
	}
	return exchange{prompt: texts[0], answer: texts[1]}, nil
}

// validate announces no count of cases, since only a server's tokenizer can say which records fit.
func (s settings) validate(ctx context.Context, file records.File) *plugins.Shape {
	const mostAsked = maxTotalTokens - minTokens
	switch {
	case s.Path == "":
		return plugins.Invalid("path", "sharegpt needs a path")
	case s.MaxTokens < 0 || s.MaxTokens > mostAsked:
		return plugins.Invalid("max_tokens", "max_tokens must be from 0 to %d, since a prompt and its answer may "+
			"take %d tokens; the dataset workload has no such limit", mostAsked, maxTotalTokens)
	}
	hasExchange := false
	shape := cases.OutputShape(cmp.Or(s.MaxTokens, minTokens), s.IgnoreEOS)
	shape.Problems = file.Check(ctx, func(_ int, fields records.Fields) error {
		e, err := readExchange(fields)
		hasExchange = hasExchange || e.prompt != ""
		return err
	})
	if len(shape.Problems) == 0 && !hasExchange {
		return plugins.Invalid("path", "no record of %s has conversations of two messages or more; "+
			"the dataset workload reads other forms", file.Name)
	}
	return shape
}

// draw goes round the records that fit, where they are too few.
func (s settings) draw(ctx context.Context, file records.File, draw *plugins.Draw) error {
	fitting, err := s.choose(ctx, file, draw)
	if err != nil {
		return err
	}
	if len(fitting) == 0 {
		return fmt.Errorf("no record of %s has a prompt of %d to %d tokens, and an answer that keeps both within %d",
			file.Name, minTokens, maxPromptTokens, maxTotalTokens)
	}
	for i := range draw.Count {
		c := fitting[i%len(fitting)]
		if round := i / len(fitting); round > 0 {
			c = &plugins.Case{Id: fmt.Sprintf("%s/%d", c.Id, round+1), Request: c.Request}
		}
		if err := draw.Emit(c); err != nil {
			return err
		}
	}
	return nil
}

// choose reads the file in batches of its order, so it neither holds nor tokenizes the rest.
func (s settings) choose(ctx context.Context, file records.File, draw *plugins.Draw) ([]*plugins.Case, error) {
	order, err := s.order(ctx, file, draw)
	if err != nil {
		return nil, err
	}
	var fitting []*plugins.Case
	for batch := range slices.Chunk(order, max(minBatch, 2*draw.Count)) {
		exchanges, err := readBatch(ctx, file, batch)
		if err != nil {
			return nil, err
		}
		for _, ordinal := range batch {
			request, err := s.request(ctx, draw.Tokenizer, exchanges[ordinal])
			if err != nil {
				return nil, err
			}
			if request != nil {
				fitting = append(fitting, &plugins.Case{Id: strconv.Itoa(ordinal), Request: request})
			}
			if len(fitting) == draw.Count {
				return fitting, nil
			}
		}
	}
	return fitting, nil
}

// order lists the records by their places in the file, from 1.
func (s settings) order(ctx context.Context, file records.File, draw *plugins.Draw) (order []int, err error) {
	err = file.Each(ctx, func(records.Record) error {
		order = append(order, len(order)+1)
		return nil
	})
	if s.Sample {
		draw.Rand().Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	return order, err
}

func readBatch(ctx context.Context, file records.File, ordinals []int) (map[int]exchange, error) {
	exchanges := map[int]exchange{}
	var parser records.Parser
	// In the file's own order, no record has to be put aside.
	inOrder := slices.Sorted(slices.Values(ordinals))
	return exchanges, file.Pick(ctx, inOrder, func(ordinal int, record records.Record) error {
		fields, err := parser.Parse(record)
		if err == nil {
			exchanges[ordinal], err = readExchange(fields)
		}
		return err
	})
}

// request is nil for an exchange outside the limits.
func (s settings) request(ctx context.Context, tokenizer plugins.Tokenizer, e exchange) (*plugins.Request, error) {
	promptTokens, err := countTokens(ctx, tokenizer, e.prompt)
	if err != nil || promptTokens < minTokens || promptTokens > maxPromptTokens {
		return nil, err
	}
	answerTokens := s.MaxTokens
	if answerTokens == 0 {
		answerTokens, err = countTokens(ctx, tokenizer, e.answer)
		if err != nil || answerTokens < minTokens {
			return nil, err
		}
	}
	if promptTokens+answerTokens > maxTotalTokens {
		return nil, nil
	}
	return &plugins.Request{Prompt: e.prompt, MaxTokens: uint32(answerTokens), IgnoreEos: s.IgnoreEOS}, nil
}

// countTokens counts text with the tokenizer's special tokens, and without template or nonce.
func countTokens(ctx context.Context, tokenizer plugins.Tokenizer, text string) (int, error) {
	if strings.TrimSpace(text) == "" || len(text) > maxTextBytes {
		return 0, nil
	}
	count, err := tokenizer.Count(ctx, &plugins.Request{Prompt: text, NoTemplate: true})
	if errors.Is(err, plugins.ErrNoTokenizer) {
		return len(text) / bytesPerToken, nil
	}
	if err != nil {
		return 0, err
	}
	nonce, err := filler.NonceTokens(ctx, tokenizer)
	return count - nonce, err
}
