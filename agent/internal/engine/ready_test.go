package engine

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const chatRoute = "/v1/chat/completions"

func answerOf(promptTokens, outputTokens int) string {
	return fmt.Sprintf(`data: {"choices": [{"delta": {"content": "x"}, "finish_reason": "length"}], `+
		`"usage": {"prompt_tokens": %d, "completion_tokens": %d}}`, promptTokens, outputTokens)
}

// takingNoMessages counts any text as three tokens.
func takingNoMessages(refusal, chat string) func(path, body string) string {
	return func(path, body string) string {
		switch {
		case path == chatRoute:
			return chat
		case strings.Contains(body, `"messages"`):
			return refusal
		}
		return `{"tokens": [1, 2, 3]}`
	}
}

func TestWhenAServerIsWaitedFor(t *testing.T) {
	const none = `{"data": []}`
	listed, good := ownedBy(""), answerOf(5, 1)
	launched := []string{"server"}
	for name, c := range map[string]struct {
		arm   *pb.Arm
		pages pages
		waits bool
	}{
		"it answers":               {&pb.Arm{}, pages{modelsRoute: listed, chatRoute: good}, false},
		"500":                      {&pb.Arm{}, pages{modelsRoute: listed, chatRoute: "500"}, true},
		"429":                      {&pb.Arm{}, pages{modelsRoute: listed, chatRoute: "429"}, true},
		"an error in the stream":   {&pb.Arm{}, pages{modelsRoute: listed, chatRoute: `data: {"error": "x"}`}, true},
		"no model yet":             {&pb.Arm{}, pages{modelsRoute: none}, true},
		"no list yet":              {&pb.Arm{}, pages{modelsRoute: "503"}, true},
		"the named model is due":   {&pb.Arm{Model: "m"}, pages{modelsRoute: none}, true},
		"it serves, and lists not": {&pb.Arm{Model: "m"}, pages{modelsRoute: none, chatRoute: good}, false},
		"a route is due":           {&pb.Arm{Command: launched}, pages{modelsRoute: listed}, true},
		"a route is missing":       {&pb.Arm{}, pages{modelsRoute: listed}, false},
		"no list at all":           {&pb.Arm{}, nil, false},
		"a wrong key":              {&pb.Arm{Model: "m"}, pages{modelsRoute: none, chatRoute: "401"}, false},
		"a refusal":                {&pb.Arm{}, pages{modelsRoute: listed, chatRoute: "400"}, false},
		"no stream":                {&pb.Arm{}, pages{modelsRoute: listed, chatRoute: "{}"}, false},
		"no chat": {
			&pb.Arm{Command: launched}, pages{modelsRoute: listed, "/v1/completions": good}, false,
		},
	} {
		err := serve(t, c.arm, c.pages.answer).CheckServing(t.Context(), nil, Opening{Lane: &pb.Lane{}})
		Equal(t, fmt.Sprint(name, ": waits, after ", err), errors.Is(err, ErrNotServing), c.waits)
	}
}

func TestARefusalThatSaysTheServerIsStarting(t *testing.T) {
	for message, want := range map[string]bool{
		"model is not loaded": true, "No available workers": true, "Model is loading": true, "no workers": true,
		"the model has no chat template": false, "unknown field": false,
	} {
		Equal(t, message, saysStarting.MatchString(message), want)
	}
}

func TestTheProbeFindsTheLengthField(t *testing.T) {
	for name, c := range map[string]struct{ toOlder, toNewer, want string }{
		"both work":       {answerOf(5, 1), answerOf(5, 1), olderLengthField},
		"400":             {"400", answerOf(5, 1), newerLengthField},
		"422":             {"422", answerOf(5, 1), newerLengthField},
		"it is ignored":   {answerOf(5, 90), answerOf(5, 1), newerLengthField},
		"both are":        {answerOf(5, 90), answerOf(5, 90), olderLengthField},
		"neither is had":  {"400", "400", olderLengthField},
		"the newer fails": {answerOf(5, 90), "400", olderLengthField},
	} {
		var last string
		s := speaking(t, "openai", func(_, body string) string {
			last = body
			if strings.Contains(body, olderLengthField) {
				return c.toOlder
			}
			return c.toNewer
		})
		lane, request := &pb.Lane{}, &plugins.Request{Prompt: "Hi", MaxTokens: 7}
		before := s.Encode(lane, request, "")
		s.findLengthField(t.Context(), pb.Endpoint_ENDPOINT_CHAT)
		after := s.Encode(lane, request, "")
		s.send(t.Context(), "", after)
		Says(t, last, `"`+c.want+`":7`)
		Equal(t, name+": fields of length", strings.Count(last, `"max_`), 1)
		Equal(t, name+": the hash", string(after.SHA256), string(before.SHA256))
		Equal(t, name+": the limit", after.MaxTokens, 7)
		Equal(t, name+": noted", len(s.Notices()) == 1, c.want == newerLengthField)
	}
}

func TestWhereRequestsGo(t *testing.T) {
	for _, c := range []struct{ url, basePath, path, want string }{
		{"http://h", "", chatRoute, "http://h/v1/chat/completions"},
		{"http://h", "/v3", chatRoute, "http://h/v3/chat/completions"},
		{"http://h/team", "/", modelsRoute, "http://h/team/models"},
		{"http://h", "/v3", "/tokenize", "http://h/tokenize"},
		{"http://h?api-version=1", "/v3", "/v1/rerank?a=b", "http://h/v3/rerank?a=b&api-version=1"},
	} {
		s, err := New(&pb.Arm{Url: c.url, BasePath: c.basePath}, nil, nil)
		Must(t, err)
		Equal(t, c.path, s.named(s.route(c.path)), c.want)
	}
}

func TestASecretCannotAddAHeader(t *testing.T) {
	_, err := New(&pb.Arm{Headers: map[string]string{"Api-Key": "private\r\nX: y"}}, nil, nil)
	Says(t, fmt.Sprint(err), "Api-Key holds a line break")
	Omits(t, fmt.Sprint(err), "private")
}
