package engine

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	chat        = pb.Endpoint_ENDPOINT_CHAT
	completions = pb.Endpoint_ENDPOINT_COMPLETIONS
	oneToken    = `data: {"choices": [{"text": "x", "finish_reason": "length"}]}` + "\n\n"
)

func speaking(t *testing.T, engine string, answer func(path, body string) string) *Server {
	s := serve(t, &pb.Arm{Model: engine}, answer)
	s.Dialect, _ = dialect.Named(engine)
	return s
}

func TestWhatIsSent(t *testing.T) {
	const usage = `"stream":true,"stream_options":{"include_usage":true}`
	hi := &plugins.Request{Prompt: "Hi"}
	picture := &plugins.Message{Role: "user", ExtraJson: `{"content":[{"type":"image"}]}`}
	for _, c := range []struct {
		engine  string
		lane    *pb.Lane
		request *plugins.Request
		want    string
	}{
		{"vllm", &pb.Lane{Endpoint: completions, TokenIds: true}, hi,
			`/v1/completions {"cache_salt":"ab","model":"vllm","prompt":"a b Hi","return_token_ids":true,` +
				usage + `}`},
		{"llamacpp", &pb.Lane{Endpoint: chat, TokenIds: true}, hi,
			`/v1/chat/completions {"cache_salt":"ab","logprobs":true,` +
				`"messages":[{"content":"a b Hi","role":"user"}],` +
				`"model":"llamacpp",` + usage + `,"top_logprobs":1}`},
		{"openai", &pb.Lane{Endpoint: chat}, &plugins.Request{TokenIds: []int32{7}},
			`/v1/completions {"cache_salt":"ab","model":"openai","prompt":[300,301,7],` + usage + `}`},
		{"openai", &pb.Lane{Endpoint: completions, RequestJson: `{"stream_options":null,"top_k":2}`},
			&plugins.Request{Prompt: "Hi", BodyJson: `{"top_k":1}`},
			`/v1/completions {"cache_salt":"ab","model":"openai","prompt":"a b Hi","stream":true,"top_k":2}`},
		{"openai", &pb.Lane{Endpoint: chat},
			&plugins.Request{Messages: []*plugins.Message{picture, plugins.User("Hi")}},
			`/v1/chat/completions {"cache_salt":"ab",` +
				`"messages":[{"content":[{"text":"a b ","type":"text"},{"type":"image"}],` +
				`"role":"user"},{"content":"Hi","role":"user"}],"model":"openai",` + usage + `}`},
		{"vllm", &pb.Lane{Endpoint: chat}, &plugins.Request{Path: "/v1/embeddings", BodyJson: `{"input":"Hi"}`},
			`/v1/embeddings {"input":"a b Hi","model":"vllm"}`},
	} {
		sent := make(chan string, 1)
		s := speaking(t, c.engine, func(path, body string) string {
			sent <- path + " " + body
			return oneToken
		})
		s.Client.Connect(t.Context()).Send(s.Encode(c.lane, c.request, "a b ").Request, &pb.Row{})
		Equal(t, "the request", <-sent, c.want)
	}
}

func TestTheHashCoversTheWorkAndNotTheDialect(t *testing.T) {
	lane := &pb.Lane{Endpoint: chat, TokenIds: true}
	hash := func(engine string, ignoreEOS bool) []byte {
		request := &plugins.Request{Prompt: "Hi", IgnoreEos: ignoreEOS}
		return speaking(t, engine, pages{}.answer).Encode(lane, request, "a ").SHA256
	}
	Equal(t, "equal across engines", bytes.Equal(hash("vllm", true), hash("llamacpp", true)), true)
	Equal(t, "equal across ignore_eos", bytes.Equal(hash("vllm", true), hash("vllm", false)), false)
}

func TestProbing(t *testing.T) {
	refusing := func(field string, times int32) func(string, string) string {
		var refusals atomic.Int32
		return func(_, body string) string {
			if strings.Contains(body, field) && refusals.Add(1) <= times {
				return "400"
			}
			return oneToken
		}
	}
	for name, c := range map[string]struct {
		engine         string
		answer         func(path, body string) string
		rejected, says string
	}{
		"takes all":           {"openai", refusing("", 0), "[]", "<nil>"},
		"refuses a field":     {"openai", refusing("ignore_eos", 9), "[ignore_eos (chat)]", "<nil>"},
		"fails by chance":     {"openai", refusing("ignore_eos", 2), "[]", "<nil>"},
		"fails every request": {"openai", refusing("", 9), "[]", "<nil>"},
		"drops fields":        {"ollama", refusing("", 0), "[cache_salt (chat) ignore_eos (chat)]", "<nil>"},
		"lacks the route":     {"openai", pages{}.answer, "[]", "/v1/chat/completions for model"},
		"wants a key":         {"openai", pages{"/v1/chat/completions": "401"}.answer, "[]", "api_key"},
	} {
		s := speaking(t, c.engine, c.answer)
		needs := Needs{}
		s.Need(needs, &pb.Lane{Endpoint: chat}, &plugins.Request{Prompt: "Hi", IgnoreEos: true})
		_, rejected, err := s.Probe(t.Context(), needs)
		Equal(t, name+": rejected", fmt.Sprint(rejected), c.rejected)
		Says(t, fmt.Sprint(err), c.says)
	}
}

func TestPromptsAreCountedInEachDialect(t *testing.T) {
	const threeTokens = `{"tokens": [1, 2, 3]}`
	llama := func(path, body string) string {
		if path == "/tokenize" && strings.Contains(body, `"add_special":true,"content":"[user] Hi"`) {
			return threeTokens
		}
		return pages{"/apply-template": `{"prompt": "[user] Hi"}`}[path]
	}
	none := "0 " + plugins.ErrNoTokenizer.Error()
	for _, c := range []struct {
		engine string
		answer func(path, body string) string
		want   string
	}{
		{"vllm", pages{"/tokenize": threeTokens}.answer, "3 <nil>"},
		{"sglang", pages{"/v1/tokenize": threeTokens}.answer, "3 <nil>"},
		{"llamacpp", llama, "3 <nil>"},
		{"vllm", pages{}.answer, none},
		{"vllm", pages{"/tokenize": "500"}.answer, none},
		{"vllm", pages{"/tokenize": `{"tokens": [1, 4294967296]}`}.answer, none},
		{"sglang", takingNoMessages("400", ""), "3 <nil>"},
		{"sglang", takingNoMessages("422", answerOf(10, 1)), "10 <nil>"},
		{"openai", pages{"/tokenize": "500"}.answer, none},
		{"openai", pages{"/tokenize": "{}"}.answer, none},
	} {
		tokenizer := speaking(t, c.engine, c.answer).Tokenizer(&pb.Lane{Endpoint: chat})
		count, err := tokenizer.Count(t.Context(), &plugins.Request{Prompt: "Hi"})
		Equal(t, c.engine, fmt.Sprint(count, " ", err), c.want)
	}
}
