package engine

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// serve starts a server for the arm. An answer that is a number is a status, and an empty one is 404.
func serve(t *testing.T, arm *pb.Arm, answer func(path, body string) string) *Server {
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		page := answer(r.URL.Path, string(body))
		if page == "" {
			page = "404"
		}
		if status, err := strconv.Atoi(page); err == nil {
			w.WriteHeader(status)
		}
		fmt.Fprint(w, page)
	}))
	t.Cleanup(listener.Close)
	arm.Url = listener.URL
	arm.RequestTimeoutUs = 60e6
	server, err := New(arm, nil, nil)
	Must(t, err)
	return server
}

type pages map[string]string

func (p pages) answer(path, _ string) string { return p[path] }

func ownedBy(owner string) string {
	return fmt.Sprintf(`{"data": [{"id": "m", "owned_by": %q}]}`, owner)
}

func TestAServerIsIdentified(t *testing.T) {
	const version = `{"version": "1"}`
	for _, c := range []struct {
		engine string
		pages  pages
		want   string
	}{
		{"", pages{modelsRoute: ownedBy("vllm"), "/version": version}, "vllm 1 [/metrics]"},
		{"", pages{modelsRoute: ownedBy("sglang"), "/get_server_info": version}, "sglang 1 [/metrics]"},
		{"", pages{modelsRoute: ownedBy("llamacpp"), "/props": `{"build_info": "b7"}`}, "llamacpp b7 [/metrics]"},
		{
			"", pages{modelsRoute: `{"data": [{"id": "a/b", "owned_by": "llamacpp", "status": {}}]}`},
			"llamacpp  [/metrics?model=a%2Fb]",
		},
		{"", pages{modelsRoute: ownedBy("tensorrt_llm")}, "trtllm  [/prometheus/metrics]"},
		{"", pages{modelsRoute: ownedBy("library"), "/api/version": version}, "ollama 1 []"},
		{"", pages{modelsRoute: ownedBy("vllm-frontend-rs"), "/version": version}, "vllm 1 [/metrics]"},
		{"", pages{modelsRoute: ownedBy("vllmish")}, "openai  [/metrics]"},
		{"", pages{modelsRoute: ownedBy("nvidia")}, "dynamo  [/metrics]"},
		{"", pages{modelsRoute: ownedBy("vllm"), "/workers": `{"workers": [{"url": "http://w"}]}`}, "vllm  []"},
		{"", pages{modelsRoute: ownedBy("")}, "openai  [/metrics]"},
		{"openai", pages{modelsRoute: ownedBy("vllm"), "/version": version}, "openai 1 [/metrics]"},
	} {
		s := serve(t, &pb.Arm{Engine: c.engine}, c.pages.answer)
		Must(t, s.Identify(t.Context(), nil))
		metricsPages, _ := s.MetricsPages(t.Context())
		got := fmt.Sprintf("%s %s %v", s.Dialect.Name, s.Version, metricsPages)
		Equal(t, "engine, version and pages", got, c.want)
	}
}

func TestAServerWithNoModelIsRefused(t *testing.T) {
	for page, says := range map[string]string{`{"data": []}`: "lists none", "401": "api_key", "404": "HTTP 404"} {
		err := serve(t, &pb.Arm{}, pages{modelsRoute: page}.answer).Identify(t.Context(), nil)
		Says(t, fmt.Sprint(err), "must name it in model", says)
	}
}

func TestTheModelOfAnArmThatNamesNone(t *testing.T) {
	for _, c := range []struct{ listed, preferred, want string }{
		{"y x", "", "y"},
		{"y x", "x", "x"},
		{"y x", "x y", "x"},
		{"y z", "x", "y"},
		{"y z", "x z", "z"},
	} {
		got := chooseModel(strings.Fields(c.listed), strings.Fields(c.preferred))
		Equal(t, "of "+c.listed+", preferring "+c.preferred, got, c.want)
	}
}

func TestWhenAServerIsReady(t *testing.T) {
	for name, c := range map[string]struct {
		arm                 *pb.Arm
		pages               pages
		ready, unauthorized bool
	}{
		"healthy":                  {&pb.Arm{}, pages{"/health": "200"}, true, false},
		"loading":                  {&pb.Arm{}, pages{"/health": "503", modelsRoute: "200"}, false, false},
		"no health route":          {&pb.Arm{}, pages{modelsRoute: "200"}, true, false},
		"no route at all":          {&pb.Arm{}, nil, false, false},
		"no route, and a model":    {&pb.Arm{Model: "m"}, nil, true, false},
		"its own route is missing": {&pb.Arm{Ready: "/up"}, pages{"/health": "200", modelsRoute: "200"}, false, false},
		"a wrong key":              {&pb.Arm{}, pages{"/health": "401", modelsRoute: "401"}, false, true},
	} {
		err := serve(t, c.arm, c.pages.answer).CheckHealth(t.Context())
		Equal(t, name+": ready", err == nil, c.ready)
		Equal(t, name+": unauthorized", errors.Is(err, ErrUnauthorized), c.unauthorized)
	}
}
