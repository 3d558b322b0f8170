package engine

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// withAdapter lists the model base and its adapter sql, and answers the requests whose body it accepts.
func withAdapter(t *testing.T, owner string, accepts func(body string) bool) *Server {
	s := serve(t, &pb.Arm{}, func(path, body string) string {
		switch {
		case path == modelsRoute:
			return fmt.Sprintf(`{"data": [{"id": "base", "owned_by": %q}, {"id": "sql", "parent": "base"}]}`, owner)
		case path == endpointPaths[pb.Endpoint_ENDPOINT_CHAT] && accepts(body):
			return `data: {"choices": [{"text": "a", "finish_reason": "length"}]}`
		}
		return ""
	})
	Must(t, s.Identify(t.Context(), nil))
	return s
}

func naming(model string) *plugins.Request {
	return &plugins.Request{Prompt: "a", BodyJson: `{"model": "` + model + `"}`}
}

func TestEachEngineIsSentItsOwnNameForAnAdapter(t *testing.T) {
	for owner, want := range map[string]string{"sglang": "base:sql", "vllm": "sql"} {
		s := withAdapter(t, owner, nil)
		for model, sent := range map[string]string{"sql": want, "base:sql": want, "base": "base"} {
			body := jsonobject.Object{"model": jsonobject.Encode(s.ModelFor(&plugins.Request{PreferredModel: model}))}
			Equal(t, owner+" for "+model, s.spellModel(body), sent)
			Equal(t, "the body", modelIn(body), sent)
		}
	}
}

func TestAnUnlistedModelIsRefusedWhereTheBaseModelWouldAnswer(t *testing.T) {
	anyName := func(string) bool { return true }
	noMadeUpAdapter := func(body string) bool { return !strings.Contains(body, "base:") }
	noMadeUpName := func(body string) bool { return !strings.Contains(body, "does-not-exist") }
	for _, c := range []struct {
		model   string
		accepts func(string) bool
		refused bool
	}{
		{"sql", anyName, false}, {"base:sql", anyName, false}, {"chat", anyName, true},
		{"chat", noMadeUpAdapter, true}, {"base:chat", noMadeUpAdapter, false}, {"chat", noMadeUpName, false},
	} {
		err := withAdapter(t, "sglang", c.accepts).CheckModel(t.Context(), &pb.Lane{}, naming(c.model))
		Equal(t, c.model+" is refused", err != nil, c.refused)
		if c.refused {
			Says(t, err.Error(), `"chat"`, "it lists base, sql")
		}
	}
}
