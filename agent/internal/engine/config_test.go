package engine

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTheConfigurationIsReadFromWhatAnEngineOffers(t *testing.T) {
	for name, c := range map[string]struct {
		owner string
		pages map[string]string
		want  string
	}{
		"vLLM": {"vllm", map[string]string{
			"/metrics": "other 1\nvllm:cache_config_info{block_size=\"16\",engine=\"0\"} 1.0\n",
		}, "[{owned_by vllm} {block_size 16}]"},
		"vLLM in development mode": {"vllm", map[string]string{
			"/server_info": `{"vllm_config": {"instance_id": "7", "scheduler": {"max_num_seqs": 2}}, "env": 1}`,
		}, "[{scheduler.max_num_seqs 2} {owned_by vllm}]"},
		"SGLang": {"sglang", map[string]string{
			"/server_info": `{"sizes": [1, 2], "dtype": "auto", "random_seed": 4, "internal_states": [{}]}`,
		}, "[{sizes [1,2]} {dtype auto}]"},
		"a page that is no JSON": {"llamacpp", map[string]string{"/props": "<html>"}, "[]"},
	} {
		c.pages["/v1/models"] = fmt.Sprintf(`{"data": [{"id": "m", "created": 1, "owned_by": %q}]}`, c.owner)
		served := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, c.pages[r.URL.Path])
		}))
		server, err := New(&pb.Arm{Url: served.URL}, nil, func(error) {})
		Must(t, err)
		Must(t, server.Identify(t.Context(), nil))
		entries := server.Config(t.Context())
		Equal(t, name, fmt.Sprint(entries[:3]), fmt.Sprintf("[{engine %s} {version } {model_id m}]", c.owner))
		Equal(t, name, fmt.Sprint(entries[3:]), c.want)
		served.Close()
	}
}
