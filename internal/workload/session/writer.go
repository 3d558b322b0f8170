package session

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/workload/filler"
	"github.com/orchestrator/orchestrator/plugins"
)

// Writer makes the cases of one draw.
type Writer struct {
	composer
	draw       *plugins.Draw
	vocabulary []string
	ignoreEOS  bool
	chats      sentChats
}

// NewWriter measures the lane's tokenizer and chat template.
func NewWriter(ctx context.Context, draw *plugins.Draw, ignoreEOS bool) (*Writer, error) {
	fill, err := filler.New(ctx, draw)
	if err != nil {
		return nil, err
	}
	w := &Writer{draw: draw, vocabulary: fitting(fill.Vocabulary()), ignoreEOS: ignoreEOS}
	w.public = map[*Turn]*prompt{}
	w.opened = map[string]bool{}
	w.template, err = measureTemplate(ctx, fill, draw.Tokenizer, w.vocabulary)
	return w, err
}

// Emit gives a session to the draw.
func (w *Writer) Emit(ctx context.Context, id string, arrival time.Duration, root *Agent) error {
	hasSystem := false
	root.Walk(func(turn *Turn) { hasSystem = hasSystem || turn.SystemTokens > 0 })
	if hasSystem && w.firstSystem == 0 {
		if err := w.measureSystem(ctx, w.draw.Tokenizer); err != nil {
			return err
		}
	}
	w.private = map[*Turn]*prompt{}
	s, err := w.write(ctx, root)
	if err != nil {
		return err
	}
	state, encodeErr := s.encode()
	c, openErr := s.open(id, state)
	if err := cmp.Or(encodeErr, openErr); err != nil {
		return err
	}
	c.ArrivalUs = arrival.Microseconds()
	return w.draw.Emit(c)
}

func (w *Writer) write(ctx context.Context, agent *Agent) (*script, error) {
	s := &script{Seed: w.draw.Seed, Vocabulary: w.vocabulary}
	var before []part
	for i, turn := range agent.Turns {
		subagents, err := w.writeAll(ctx, turn.Subagents)
		if err != nil {
			return nil, err
		}
		next, parts, err := w.step(ctx, turn)
		if err != nil {
			return nil, err
		}
		if i == 0 || !proto.Equal(turn.Fields, agent.Turns[i-1].Fields) {
			if next.Fields, err = w.fields(turn); err != nil {
				return nil, err
			}
		}
		for next.Keep < min(len(before), len(parts)) && before[next.Keep] == parts[next.Keep] {
			next.Keep++
		}
		next.Add = slices.Clone(parts[next.Keep:])
		next.Subagents = subagents
		s.Steps = append(s.Steps, next)
		before = parts
	}
	var err error
	s.Last, err = w.writeAll(ctx, agent.Last)
	return s, err
}

func (w *Writer) writeAll(ctx context.Context, agents []*Agent) ([]subScript, error) {
	var subs []subScript
	for _, agent := range agents {
		s, err := w.write(ctx, agent)
		if err != nil {
			return nil, err
		}
		state, err := s.encode()
		if err != nil {
			return nil, err
		}
		subs = append(subs, subScript{State: state, Background: agent.Background})
	}
	return subs, nil
}

// step returns a turn's counts, and all the parts of its prompt.
func (w *Writer) step(ctx context.Context, turn *Turn) (s step, parts []part, err error) {
	var tokens, reusable int
	if len(turn.Messages) > 0 {
		tokens, reusable, err = w.countRecorded(ctx, turn)
		for _, message := range turn.Messages {
			parts = append(parts, part{Recorded: message})
		}
	} else {
		p := w.promptOf(turn)
		tokens, reusable, parts = p.tokens(), w.send(p), w.parts(p)
	}
	return step{
		PromptTokens: uint32(tokens), ReusableTokens: uint32(reusable),
		OutputTokens: uint32(max(1, turn.OutputTokens)), DelayUs: turn.Delay.Microseconds(),
	}, parts, err
}

// fields is never empty, which in a step means no change: max_tokens is set, and replaced in each turn.
func (w *Writer) fields(turn *Turn) ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.Marshal(&plugins.Request{
		BodyJson: turn.Fields.GetBodyJson(), Headers: turn.Fields.GetHeaders(), IgnoreEos: w.ignoreEOS, MaxTokens: 1,
	})
}
