// Package plugins defines what a workload is, and serves one as a plugin.
//
// A workload supplies cases, and may judge answers and continue conversations. It never sends or times a request;
// the agent does, so every workload is measured alike. Built-in workloads implement the same interface.
//
// Most plugins fill in a [Definition] and pass it to [Serve].
package plugins

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

// The messages of the protocol. Their fields are documented in workload.proto.
type (
	// Description names a workload and lists its settings.
	Description = workloadpb.Description
	// Shape is what a workload will produce with given settings.
	Shape = workloadpb.Shape
	// Problem is something wrong with the settings.
	Problem = workloadpb.Problem
	// Note is something that the user should know about the cases.
	Note = workloadpb.Note
	// Case is one request, or the opening of a conversation.
	Case = workloadpb.Case
	// Request is what to send: messages, text, token ids, or a path and a body.
	Request = workloadpb.Request
	// Message is one message of a chat.
	Message = workloadpb.Message
	// ToolCall is a call that the model asked for.
	ToolCall = workloadpb.ToolCall
	// Expect is a check that the agent makes itself.
	Expect = workloadpb.Expect
	// Answer is what the server sent back.
	Answer = workloadpb.Answer
	// Exchange is a request and its answer.
	Exchange = workloadpb.Exchange
	// Grade is a workload's judgement of an answer.
	Grade = workloadpb.Grade
)

// The kinds of a note, besides the zero value for anything else.
const (
	// NoteSkipped says that some of the input gives no case.
	NoteSkipped = workloadpb.NoteKind_NOTE_KIND_SKIPPED
	// NoteLeftOut says that some of what the input says is not sent.
	NoteLeftOut = workloadpb.NoteKind_NOTE_KIND_LEFT_OUT
)

// Workload is a source of cases. Settings are the plan's `with`, as a JSON object. Methods may run concurrently.
type Workload interface {
	Describe(ctx context.Context) (*Description, error)
	// Validate runs before any server launches.
	Validate(ctx context.Context, settings string) (*Shape, error)
	// Cases passes cases to draw.Emit. Equal settings and seeds must give equal cases.
	Cases(ctx context.Context, settings string, draw *Draw) error
	// Check judges each answer, if the description says that the workload checks.
	Check(ctx context.Context, settings string, exchange *Exchange) (*Grade, error)
	// Next returns the whole next request of a conversation, or nil to end it. See [After] and [Start].
	Next(ctx context.Context, settings string, exchange *Exchange) (*Request, error)
}

// Draw asks for cases.
type Draw struct {
	Seed uint64
	// Count is the most cases that will be read.
	Count     int
	Tokenizer Tokenizer
	// Emit takes the next case. When it returns an error, Cases should return that error.
	Emit func(*Case) error
}

// Rand returns a new generator, seeded by the draw.
func (d *Draw) Rand() *rand.Rand { return rand.New(rand.NewPCG(d.Seed, 0)) }

// Tokenizer is the server's own tokenizer. Every arm of a block gets the answers of the first, so that arms with
// different tokenizers are sent the same text.
type Tokenizer interface {
	Tokenize(ctx context.Context, text string) ([]int32, error)
	Detokenize(ctx context.Context, ids []int32) (string, error)
	// Count returns the prompt tokens that the server will count, with its chat template and the lane's nonce.
	Count(ctx context.Context, request *Request) (int, error)
}

// ErrNoTokenizer is returned by the Tokenizer of a server that offers none.
var ErrNoTokenizer = errors.New("the server offers no tokenizer")

// User returns a message from the user.
func User(content string) *Message { return &Message{Role: "user", Content: content} }

// Continue returns the exchange's request with the answer and further messages added, for Next to return.
func Continue(exchange *Exchange, messages ...*Message) *Request {
	last := exchange.GetRequest()
	history := slices.Clone(last.GetMessages())
	if last.GetPrompt() != "" {
		history = append(history, User(last.GetPrompt()))
	}
	answer := exchange.GetAnswer()
	// The conversion through runes replaces invalid UTF-8, which the protocol cannot carry as text.
	content := string([]rune(string(answer.GetText())))
	history = append(history, &Message{Role: "assistant", Content: content, ToolCalls: answer.GetToolCalls()})
	return &Request{
		Messages:       append(history, messages...),
		BodyJson:       last.GetBodyJson(),
		MaxTokens:      last.GetMaxTokens(),
		IgnoreEos:      last.GetIgnoreEos(),
		Headers:        maps.Clone(last.GetHeaders()),
		PreferredModel: last.GetPreferredModel(),
		NoTemplate:     last.GetNoTemplate(),
	}
}

// After gives a request a think time, and returns it. The time is in no latency, and the agent does the waiting.
func After(thinkTime time.Duration, request *Request) *Request {
	request.DelayUs = thinkTime.Microseconds()
	return request
}

// Start has a request from Next start sub-sessions, and returns it. They run at once, and the request is sent when
// those that are not in the Background have ended. With a nil request, the conversation ends after them.
func Start(request *Request, subSessions ...*Case) *Request {
	if len(subSessions) == 0 {
		return request
	}
	if request == nil {
		request = &Request{}
	}
	request.SubSessions = append(request.SubSessions, subSessions...)
	return request
}
