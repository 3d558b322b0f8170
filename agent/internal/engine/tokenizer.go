package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Tokenizer is the server's, for one lane. A server that cannot answer a question has no tokenizer for it, whatever the
// cause, and TokenizerFault says why.
type Tokenizer struct {
	// owner has the tokenizer's routes. It is the server, or behind a router a worker.
	server, owner *Server
	lane          *pb.Lane
	// broken holds the kinds of question that have failed, and are not asked again.
	broken map[string]bool
	// template is the tokens that the chat template adds to a prompt, once usage has shown it.
	template *int
}

// Tokenizer returns the server's tokenizer. It counts prompts as the lane will send them.
func (s *Server) Tokenizer(lane *pb.Lane) *Tokenizer {
	return &Tokenizer{server: s, owner: cmp.Or(s.worker, s), lane: lane, broken: map[string]bool{}}
}

// TokenizerFault is the first failure of the server's tokenizer, or nil.
func (s *Server) TokenizerFault() error { return s.tokenizerFault }

// tokenizerReply has the fields of every engine's replies.
type tokenizerReply struct {
	Tokens  tokenIDs `json:"tokens"`
	Prompt  string   `json:"prompt"`
	Text    string   `json:"text"`
	Content string   `json:"content"`
}

const (
	tokenizeRoute = "/tokenize"
	// maxWordsPerToken is beyond any vocabulary, even one whose tokens span words.
	maxWordsPerToken = 4
)

func (t *Tokenizer) ask(ctx context.Context, route string, question jsonobject.Object) (tokenizerReply, error) {
	kind := fmt.Sprint(route, question["messages"] != nil)
	if t.broken[kind] {
		return tokenizerReply{}, plugins.ErrNoTokenizer
	}
	reply, err := t.owner.askTokenizer(ctx, route, question)
	if statusOf(err) >= http.StatusInternalServerError {
		// One such failure may be chance, and would cost the whole draw its exact lengths.
		reply, err = t.owner.askTokenizer(ctx, route, question)
	}
	if err == nil || ctx.Err() != nil || host.Shortage(err) != nil {
		return reply, err
	}
	t.broken[kind] = true
	t.server.tokenizerFault = cmp.Or(t.server.tokenizerFault, err)
	return tokenizerReply{}, plugins.ErrNoTokenizer
}

func (s *Server) askTokenizer(ctx context.Context, route string, question jsonobject.Object) (tokenizerReply, error) {
	question["model"] = jsonobject.Encode(s.Model)
	path := s.route(s.Dialect.Tokenizer.Root + route)
	content, err := s.call(ctx, http.MethodPost, path, jsonobject.Encode(question))
	if err != nil {
		return tokenizerReply{}, err
	}
	var reply tokenizerReply
	// A text that was cut within a character may come back as it is.
	if jsonv2.Unmarshal(content, &reply, jsontext.AllowInvalidUTF8(true)) != nil {
		return reply, fmt.Errorf("%s gave no text, or no list of token ids that fit in 32 bits", s.named(path))
	}
	return reply, s.checkTokenizerReply(path, route, question, reply)
}

func (s *Server) checkTokenizerReply(path, route string, question jsonobject.Object, reply tokenizerReply) error {
	askedNothing := string(question[s.textField()]) == `""`
	words := text.Words(question[s.textField()]) + text.Words(question["messages"])
	switch {
	case route == tokenizeRoute && len(reply.Tokens) == 0 && !askedNothing:
		return fmt.Errorf("%s gave no tokens", s.named(path))
	case route == tokenizeRoute && len(reply.Tokens) < words/maxWordsPerToken:
		return fmt.Errorf("%s gave too few tokens for the text, so it cuts it short or does not read it", s.named(path))
	case route == s.Dialect.Tokenizer.TemplateRoute && reply.Prompt == "":
		return fmt.Errorf("%s gave no prompt", s.named(path))
	}
	return nil
}

func (s *Server) textField() string { return cmp.Or(s.Dialect.Tokenizer.TextField, "prompt") }

func (t *Tokenizer) tokenize(ctx context.Context, text json.RawMessage, special bool) ([]int32, error) {
	specialField := cmp.Or(t.owner.Dialect.Tokenizer.SpecialField, "add_special_tokens")
	question := jsonobject.Object{t.owner.textField(): text, specialField: jsonobject.Encode(special)}
	reply, err := t.ask(ctx, tokenizeRoute, question)
	return reply.Tokens, err
}

// Tokenize implements plugins.Tokenizer.
func (t *Tokenizer) Tokenize(ctx context.Context, text string) ([]int32, error) {
	return t.tokenize(ctx, jsonobject.Encode(text), false)
}

// Detokenize implements plugins.Tokenizer.
func (t *Tokenizer) Detokenize(ctx context.Context, ids []int32) (string, error) {
	reply, err := t.ask(ctx, "/detokenize", jsonobject.Object{"tokens": jsonobject.Encode(ids)})
	return cmp.Or(reply.Prompt, reply.Text, reply.Content), err
}

// nonce takes the room that the lane's will.
func (t *Tokenizer) nonce(seed string) Nonce {
	if t.lane.Cache == pb.Cache_CACHE_AS_IS {
		return ""
	}
	return NewNonce(seed)
}

// Count implements plugins.Tokenizer.
func (t *Tokenizer) Count(ctx context.Context, request *plugins.Request) (int, error) {
	nonce := t.nonce("")
	if len(request.TokenIds) > 0 {
		return len(nonce.ids()) + len(request.TokenIds), nil
	}
	lane := t.lane
	if to := apis[Endpoint(lane, request)]; to != nil {
		if isSet(t.server.fieldsOf(lane, request)[to.systemField]) {
			return t.countAsText(ctx, request)
		}
		// Engines turn these APIs' requests back into chat, which is all that their tokenizers take.
		lane = &pb.Lane{Endpoint: pb.Endpoint_ENDPOINT_CHAT, RequestJson: lane.RequestJson}
	}
	body := t.server.body(lane, request, nonce)
	if body["messages"] == nil {
		return t.countText(ctx, request)
	}
	count, err := t.countChat(ctx, body)
	if errors.Is(err, plugins.ErrNoTokenizer) {
		return t.countAsText(ctx, request)
	}
	return count, err
}

func (t *Tokenizer) countText(ctx context.Context, request *plugins.Request) (int, error) {
	ids, err := t.tokenize(ctx, prompt(request, t.nonce("")), true)
	return len(ids), err
}

func (t *Tokenizer) countChat(ctx context.Context, body jsonobject.Object) (int, error) {
	chat := jsonobject.Object{}
	for _, field := range []string{"messages", "tools", "chat_template_kwargs"} {
		if body[field] != nil {
			chat[field] = body[field]
		}
	}
	templateRoute := t.owner.Dialect.Tokenizer.TemplateRoute
	if templateRoute == "" {
		reply, err := t.ask(ctx, tokenizeRoute, chat)
		return len(reply.Tokens), err
	}
	templated, err := t.ask(ctx, templateRoute, chat)
	if err != nil {
		return 0, err
	}
	ids, err := t.tokenize(ctx, jsonobject.Encode(templated.Prompt), true)
	return len(ids), err
}

// countAsText counts a chat where the tokenizer takes no messages: its text, and what the template added to a sample.
func (t *Tokenizer) countAsText(ctx context.Context, request *plugins.Request) (int, error) {
	count, err := t.countText(ctx, request)
	if err != nil {
		return 0, err
	}
	if t.template == nil {
		const sample = "a b c"
		bare, err := t.countText(ctx, &plugins.Request{Prompt: sample})
		if err != nil {
			return 0, err
		}
		t.template = new(0)
		if whole, err := t.CountByUsage(ctx, sample); err == nil {
			t.template = new(max(0, whole-bare))
		}
	}
	return count + *t.template, ctx.Err()
}

// CountByUsage sends a prompt as the lane would, for one token, and returns the prompt's tokens from the usage.
func (t *Tokenizer) CountByUsage(ctx context.Context, text string) (int, error) {
	s := t.server
	request := &plugins.Request{Prompt: text}
	endpoint := Endpoint(t.lane, request)
	if Generates(endpoint) && !s.lengthKnown[endpoint] {
		s.findLengthField(ctx, endpoint)
	}
	lane := s.forShortest(t.lane)
	// Whether the server takes stream_options is not known yet, and some send usage without.
	options := slices.DeleteFunc(s.features(lane, request), func(name string) bool { return name != featureUsage })
	// A server that leaves cached tokens out of its count must find none.
	nonce := t.nonce(text + s.firstAsked.String())
	answer := s.send(ctx, endpointPaths[endpoint], s.encode(lane, request, nonce, options))
	if !answer.Ok && len(options) > 0 {
		answer = s.send(ctx, endpointPaths[endpoint], s.encode(lane, request, nonce, nil))
	}
	if !answer.Ok || answer.GetPromptTokens() == 0 {
		return 0, cmp.Or(ctx.Err(), plugins.ErrNoTokenizer)
	}
	return int(answer.GetPromptTokens()), nil
}
