package engine

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const embeddings = pb.Endpoint_ENDPOINT_EMBEDDINGS

func ownPath(path, input string) *plugins.Request {
	return &plugins.Request{Path: path, BodyJson: `{"input":` + input + "}"}
}

func TestRequestsForEmbeddings(t *testing.T) {
	for _, c := range []struct {
		request *plugins.Request
		want    string
		nonce   bool
	}{
		{&plugins.Request{Prompt: "Hi", MaxTokens: 5, IgnoreEos: true}, `"a b Hi"`, true},
		{&plugins.Request{TokenIds: []int32{7}}, `[300,301,7]`, true},
		{ownPath(embeddingsPath, `["x", "y"]`), `["a b x","a b y"]`, true},
		{ownPath(embeddingsPath, `[7, 8]`), `[300,301,7,8]`, true},
		{ownPath("/api/embed", `[[7], [8]]`), `[[300,301,7],[300,301,8]]`, true},
		{ownPath(embeddingsPath, `["x", {}]`), `["x",{}]`, false},
		{ownPath("/classify", `"x"`), `"x"`, false},
	} {
		sent := make(chan string, 1)
		s := speaking(t, "vllm", func(_, body string) string {
			sent <- body
			return "{}"
		})
		encoded := s.Encode(&pb.Lane{Endpoint: embeddings}, c.request, "a b ")
		s.Client.Connect(t.Context()).Send(encoded.Request, &pb.Row{})
		Equal(t, "the body", <-sent, `{"input":`+c.want+`,"model":"vllm"}`)
		Equal(t, c.want+" has a nonce", TakesNonce(c.request), c.nonce)
		Equal(t, c.want+" asks for a length", encoded.FixedOutput+encoded.MaxTokens, 0)
	}
}

func TestEveryInputMustGetItsVector(t *testing.T) {
	answered := func(response string) *pb.Row {
		s := speaking(t, "vllm", func(string, string) string { return response })
		row := &pb.Row{}
		s.Client.Connect(t.Context()).Send(s.Encode(&pb.Lane{}, ownPath(embeddingsPath, `["x", "y"]`), "").Request, row)
		return row
	}
	const both = `"data": [{"embedding": [1]}, {"embedding": "AACAPw=="}]`
	for response, want := range map[string]string{
		"{" + both + "}":                 "",
		`{}`:                             "the response has embeddings for 0 of its 2 inputs",
		`{"data": [{"embedding": [1]}]}`: "the response has embeddings for 1 of its 2 inputs",
		`{"data": [{"embedding": []}, {"embedding": ""}]}`: "the response has embeddings for 0 of its 2 inputs",
	} {
		Equal(t, response, answered(response).Error, want)
	}
	plain := answered("{" + both + "}").OutputSha256
	withID := answered(`{"id": "7", ` + both + "}").OutputSha256
	other := answered(`{"data": [{"embedding": [2]}, {"embedding": "AACAPw=="}]}`).OutputSha256
	Equal(t, "an id changes the hash", !bytes.Equal(plain, withID), false)
	Equal(t, "a vector changes the hash", !bytes.Equal(plain, other), true)
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	inChat := &pb.Lane{Endpoint: chat}
	overriding := &pb.Lane{Endpoint: chat, RequestJson: `{"top_k": 1, "model": "mine"}`}
	call := []*plugins.Message{{ToolCalls: []*plugins.ToolCall{{}}}}
	for _, c := range []struct {
		lane       *pb.Lane
		request    *plugins.Request
		keepsModel bool
		want       string
	}{
		{inChat, &plugins.Request{PreferredModel: "lora", Messages: call}, false, "lora []"},
		{inChat, &plugins.Request{PreferredModel: "gpt"}, false, "base [the model gpt (the server does not list it)]"},
		{inChat, &plugins.Request{PreferredModel: "lora"}, true, "base [the model lora (the arms name models"},
		{inChat, &plugins.Request{BodyJson: `{"model": "lora"}`}, true, "the arm's model base (the cases name"},
		{overriding, &plugins.Request{BodyJson: `{"top_k": 1, "top_p": 1}`}, false, "base []"},
		{overriding, &plugins.Request{BodyJson: `{"top_k": 2}`, PreferredModel: "lora"}, false,
			"[model (the plan's request sets it) top_k (the plan's request sets it)]"},
		{inChat, &plugins.Request{Headers: map[string]string{"authorization": "", "X": ""}}, false,
			"[the header authorization (the arm sets it)]"},
		{&pb.Lane{Endpoint: completions}, &plugins.Request{Messages: call}, false, "the endpoint takes only text"},
	} {
		s := serve(t, &pb.Arm{ApiKey: "k"}, pages{modelsRoute: `{"data": [{"id": "base"}, {"id": "lora"}]}`}.answer)
		Must(t, s.Identify(t.Context(), nil))
		s.KeepsModel = c.keepsModel
		leftOut := s.LeftOut(c.lane, c.request)
		slices.Sort(leftOut)
		Says(t, fmt.Sprintln(s.ModelFor(c.request), leftOut), c.want)
	}
}
