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
func (s *Server) Tokenizer(lane *pb.Lane) plugins.Tokenizer { return tokenizer{s, lane} }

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

func (t tokenizer) ask(ctx context.Context, route string, question jsonobject.Object) (reply tokenizerReply, err error) {
	question["model"] = jsonobject.Encode(t.Model)
	content, err := t.call(ctx, http.MethodPost, t.dialect.tokenizerRoot+route, jsonobject.Encode(question))
	if err == nil {
		err = json.Unmarshal(content, &reply)
	}
	// An unknown server's route of this name may be something else altogether.
	if isMissingRoute(err) || t.Engine == generic && ctx.Err() == nil && (err != nil || route == "/tokenize" && len(reply.Tokens) == 0) {
		return reply, plugins.ErrNoTokenizer
	} else if err != nil {
		return reply, fmt.Errorf("the server's tokenizer: %w", err)
	}
	return reply, nil
}

func (t tokenizer) tokenize(ctx context.Context, text json.RawMessage, special bool) ([]int32, error) {
	question := jsonobject.Object{"prompt": text, "add_special_tokens": jsonobject.Encode(special)}
	if t.Engine == llamaCpp {
		question = jsonobject.Object{"content": text, "add_special": jsonobject.Encode(special)}
	}
	reply, err := t.ask(ctx, "/tokenize", question)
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
	body, chat := t.body(t.lane, request, nonce), jsonobject.Object{}
	if body["messages"] == nil {
		ids, err := t.tokenize(ctx, body["prompt"], true)
		return len(ids), err
	}
	for _, field := range []string{"messages", "tools", "chat_template_kwargs"} {
		if body[field] != nil {
			chat[field] = body[field]
		}
	}
	if t.Engine != llamaCpp {
		reply, err := t.ask(ctx, "/tokenize", chat)
		return len(reply.Tokens), err
	}
	templated, err := t.ask(ctx, "/apply-template", chat)
	if err != nil {
		return 0, err
	}
	ids, err := t.tokenize(ctx, jsonobject.Encode(templated.Prompt), true)
	return len(ids), err
}
