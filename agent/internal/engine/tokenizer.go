package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Tokenizer returns the server's tokenizer. It counts prompts as the lane will send them.
func (s *Server) Tokenizer(lane *pb.Lane) plugins.Tokenizer { return tokenizer{Server: s, lane: lane} }

type tokenizer struct {
	*Server
	lane *pb.Lane
}

// tokenizerReply has the fields of every engine's replies.
type tokenizerReply struct {
	Tokens  []int32 `json:"tokens"`
	Prompt  string  `json:"prompt"`
	Text    string  `json:"text"`
	Content string  `json:"content"`
}

const tokenizeRoute = "/tokenize"

func (t tokenizer) ask(ctx context.Context, route string, question jsonobject.Object) (tokenizerReply, error) {
	question["model"] = jsonobject.Encode(t.Model)
	var reply tokenizerReply
	content, err := t.call(ctx, http.MethodPost, t.Dialect.Tokenizer.Root+route, jsonobject.Encode(question))
	if err == nil {
		err = json.Unmarshal(content, &reply)
	}
	useless := err != nil || route == tokenizeRoute && len(reply.Tokens) == 0
	switch {
	case isMissingRoute(err), useless && t.Dialect.Tokenizer.Doubtful && ctx.Err() == nil:
		return reply, plugins.ErrNoTokenizer
	case err != nil:
		return reply, fmt.Errorf("the server's tokenizer: %w", err)
	}
	return reply, nil
}

func (t tokenizer) tokenize(ctx context.Context, text json.RawMessage, special bool) ([]int32, error) {
	spelling := t.Dialect.Tokenizer
	reply, err := t.ask(ctx, tokenizeRoute, jsonobject.Object{
		cmp.Or(spelling.TextField, "prompt"):                text,
		cmp.Or(spelling.SpecialField, "add_special_tokens"): jsonobject.Encode(special),
	})
	return reply.Tokens, err
}

func (t tokenizer) Tokenize(ctx context.Context, text string) ([]int32, error) {
	return t.tokenize(ctx, jsonobject.Encode(text), false)
}

func (t tokenizer) Detokenize(ctx context.Context, ids []int32) (string, error) {
	reply, err := t.ask(ctx, "/detokenize", jsonobject.Object{"tokens": jsonobject.Encode(ids)})
	return cmp.Or(reply.Prompt, reply.Text, reply.Content), err
}

func (t tokenizer) Count(ctx context.Context, request *plugins.Request) (int, error) {
	var nonce Nonce
	if t.lane.Cache != pb.Cache_CACHE_AS_IS {
		nonce = NewNonce("")
	}
	if len(request.TokenIds) > 0 {
		return len(nonce.ids()) + len(request.TokenIds), nil
	}
	body := t.body(t.lane, request, nonce)
	if body["messages"] == nil {
		ids, err := t.tokenize(ctx, prompt(request, nonce), true)
		return len(ids), err
	}
	return t.countChat(ctx, body)
}

func (t tokenizer) countChat(ctx context.Context, body jsonobject.Object) (int, error) {
	chat := jsonobject.Object{}
	for _, field := range []string{"messages", "tools", "chat_template_kwargs"} {
		if body[field] != nil {
			chat[field] = body[field]
		}
	}
	if t.Dialect.Tokenizer.TemplateRoute == "" {
		reply, err := t.ask(ctx, tokenizeRoute, chat)
		return len(reply.Tokens), err
	}
	templated, err := t.ask(ctx, t.Dialect.Tokenizer.TemplateRoute, chat)
	if err != nil {
		return 0, err
	}
	ids, err := t.tokenize(ctx, jsonobject.Encode(templated.Prompt), true)
	return len(ids), err
}
