package engine

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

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
		"no stream":                {&pb.Arm{}, pages{modelsRoute: listed, chatRoute: `{"choices": []}`}, false},
		"an empty stream":          {&pb.Arm{}, pages{modelsRoute: listed, chatRoute: "data: [DONE]"}, true},
		"a holding page":           {&pb.Arm{}, pages{modelsRoute: listed, chatRoute: "<p>Wait"}, true},
		"an error under 200":       {&pb.Arm{}, pages{modelsRoute: listed, chatRoute: `{"error": "x"}`}, true},
		"the list is due":          {&pb.Arm{Command: launched}, nil, true},
		"no chat": {
			&pb.Arm{Command: launched}, pages{modelsRoute: listed, "/v1/completions": good}, false,
		},
	} {
		err := serve(t, c.arm, c.pages.answer).CheckServing(t.Context(), nil, Opening{Lane: &pb.Lane{}})
		Equal(t, fmt.Sprint(name, ": waits, after ", err), errors.Is(err, ErrNotServing), c.waits)
	}
}

func TestAServerThatDeniesAModelIsWaitedForOnlyIfItListsIt(t *testing.T) {
	denial := trial{Row: &pb.Row{Error: "HTTP 400: model m not found"}, status: 400}
	for model, want := range map[string]bool{"m": true, "misspelt": false} {
		s := serve(t, &pb.Arm{Model: model}, pages{modelsRoute: ownedBy("")}.answer)
		Must(t, s.Identify(t.Context(), nil))
		Equal(t, model, s.mayBeStarting(denial), want)
	}
}

func TestAWaitThatCuredNothingIsNoStartUp(t *testing.T) {
	for answer, inVain := range map[string]bool{"data: [DONE]": true, answerOf(5, 1): false} {
		s := serve(t, &pb.Arm{}, pages{modelsRoute: ownedBy(""), chatRoute: answer}.answer)
		s.doubtedSince = time.Now().Add(-patience)
		Must(t, s.CheckServing(t.Context(), nil, Opening{Lane: &pb.Lane{}}))
		Equal(t, "in vain, after "+answer, s.WaitedInVain() >= patience, inVain)
	}
}

func TestAServerWithALowestLimitIsStillProbed(t *testing.T) {
	s := speaking(t, "openai", func(_, body string) string {
		if strings.Contains(body, `"max_completion_tokens":16`) {
			return answerOf(5, 16)
		}
		return "400"
	})
	Equal(t, "answered", s.findLengthField(t.Context(), chat).Ok, true)
	Equal(t, "uses the newer name", s.usesNewerLength[chat], true)
	count, err := s.Tokenizer(&pb.Lane{Endpoint: chat}).CountByUsage(t.Context(), "a")
	Equal(t, "the count from usage", fmt.Sprint(count, err), "5 <nil>")
}

func TestATokenizerThatDoesNotReadTheTextIsNotBelieved(t *testing.T) {
	s := speaking(t, "openai", pages{"/tokenize": `{"tokens": [1]}`}.answer)
	request := &plugins.Request{Prompt: strings.Repeat("word ", 20)}
	_, err := s.Tokenizer(&pb.Lane{Endpoint: chat}).Count(t.Context(), request)
	Equal(t, "no tokenizer", errors.Is(err, plugins.ErrNoTokenizer), true)
	Says(t, fmt.Sprint(s.TokenizerFault()), "too few tokens")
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
		var latest atomic.Pointer[string]
		s := speaking(t, "openai", func(_, body string) string {
			latest.Store(&body)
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
		last := *latest.Load()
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
