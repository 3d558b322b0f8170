package e2e

import (
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const gatewayKey = "k3y/of+the=gateway"

// gateway has the API under /v3, wants its key in api-key, and compresses unless it is told not to.
func gateway(inner http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, isAPI := strings.CutPrefix(r.URL.Path, "/v3/")
		r.URL.Path = "/v1/" + route
		switch {
		case !isAPI:
			http.NotFound(w, r)
		case r.Header.Get("Api-Key") != gatewayKey:
			http.Error(w, "refused the key "+r.Header.Get("Api-Key"), http.StatusUnauthorized)
		case r.Header.Get("Accept-Encoding") == "identity":
			inner.ServeHTTP(w, r)
		default:
			plain := httptest.NewRecorder()
			inner.ServeHTTP(plain, r)
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(plain.Code)
			packed := gzip.NewWriter(w)
			defer packed.Close()
			_, _ = io.Copy(packed, plain.Body)
		}
	})
}

func TestAServerBehindAGateway(t *testing.T) {
	Slow(t)
	r := newRig(t)
	inner := &mock{rejects: `"max_tokens"`}
	server := httptest.NewTLSServer(gateway(inner))
	t.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	r.write("ca.pem", "\uFEFF"+strings.ReplaceAll(string(certificate), "\n", "\r\n"))
	r.setenv("KEY", gatewayKey+"\n")
	r.setenv("OLD_KEY", "an-expired-key")
	plan := func(keys string) string {
		return r.plan("arms: [{name: a, url: %q, %s}]\nlanes: [{name: l, %s, requests: 3, warmup: 0}]",
			server.URL, keys, hundredTokens)
	}
	const reached = "ca_file: ca.pem, base_path: /v3, "

	d := r.submit(0, plan(reached+"headers: {api-key: '${secret:KEY}'}, connections: reuse"))
	Says(t, d.Warnings, "/v3/chat/completions does not honour max_tokens")
	bodies := inner.answered()
	Says(t, bodies[len(bodies)-1], `"max_completion_tokens":2`)
	for i, row := range r.rows() {
		Equal(t, "reused", row.Reused, i > 0)
	}

	Says(t, r.submit(4, plan("base_path: /v3")).Reasons, "ca_file")
	Says(t, r.submit(4, plan("ca_file: ca.pem, model: m")).Reasons, server.URL+"/v1/chat/completions", "base_path")
	refused := r.submit(4, plan(reached+"headers: {api-key: '${secret:OLD_KEY}'}"))
	Says(t, refused.Reasons, server.URL+"/v3/models", "refused the key ${secret:OLD_KEY}", "headers")
	Equal(t, "files with a key", fmt.Sprint(r.filesThatHold(gatewayKey), r.filesThatHold("an-expired-key")), "[] []")

	r.write("ca.pem", string(certificate)+"-----BEGIN PRIVATE KEY-----\n")
	Says(t, r.fails(2, "validate", plan("ca_file: ca.pem")), "private key")
}

// starting is healthy at once, and gives its first requests to a path another answer.
func starting(t *testing.T, path string, answer http.HandlerFunc) string {
	inner := &mock{pages: map[string]string{"/health": "ok"}}
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == path && asked.Add(1) <= 6 {
			answer(w, r)
		} else {
			inner.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAHealthyServerIsNotMeasuredUntilItServes(t *testing.T) {
	r := newRig(t)
	broken := func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "wait", http.StatusInternalServerError) }
	failing := starting(t, "/v1/chat/completions", broken)
	empty := starting(t, "/v1/models", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data": []}`) })
	const lane = "lanes: [{name: l, " + hundredTokens + ", requests: 3, warmup: 0}]"
	r.submit(0, r.plan("arms: [{name: a, url: %q}, {name: b, url: %q}]\nblocks: 1\n"+lane, failing, empty))

	failing = starting(t, "/v1/chat/completions", broken)
	Says(t, r.submit(4, r.plan("arms: [{name: a, url: %q, ready: /health}]\n"+strings.Replace(lane, hundredTokens,
		"workload: {use: corpus}", 1), failing)).Reasons, "2 of 3 measured requests failed")
}

func TestStartupRunsOnToAFirstRequestThatIsHeld(t *testing.T) {
	Slow(t)
	r := newRig(t)
	const plan = "arms: [{name: a, command: '${orchestrator} sim --port ${port} --ttft 6s' %s}]\n" +
		"lanes: [{name: l, " + oneToken + ", requests: 1, warmup: 0}]"
	startup := func(keys string) float64 {
		return float64(r.submit(0, r.plan(plan, keys)).Lanes["l"].Arms["A"].Metrics["startup"].Mean)
	}
	AtLeast(t, "startup", startup(""), 6)
	AtMost(t, "startup under an explicit ready", startup(", ready: /health"), 6)
}

func TestLlamaAsARouterOfModelsIsWaitedForAndItsCountersRead(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.model()
	d := r.submit(0, r.plan(`
arms:
  - name: a
    command: [%s, --models-dir, %s, --host, 127.0.0.1, --port, "${port}", --offline, --metrics, -t, 1]
lanes: [{name: l, %s, requests: 3, warmup: 0}]`, Program(t, "llama-server"), r.dir, hundredTokens))
	metrics := d.Lanes["l"].Arms["A"].Metrics
	Equal(t, "prompt_tokens", metrics["prompt_tokens"].Mean, 100)
	Equal(t, "prefill_time is known", metrics["prefill_time"].Mean.Known(), true)
}

func TestNoFreePortsIsTheHostsFault(t *testing.T) {
	Slow(t)
	if exec.Command("unshare", "--map-root-user", "--net", "ip", "link", "set", "lo", "up").Run() != nil {
		t.Skip("this host gives no network namespace")
	}
	r := newRig(t)
	plan := r.plan(`
arms: [{name: a, command: "${orchestrator} sim --port ${port} --ttft 1s"}]
lanes: [{name: l, %s, concurrency: 40, requests: 40, warmup: 0}]`, oneToken)
	const twentyPorts = "ip link set lo up && echo 40000 40019 > /proc/sys/net/ipv4/ip_local_port_range"
	limited := r.startProgram("unshare", "--map-root-user", "--net", "sh", "-c",
		twentyPorts+" && exec orchestrator submit "+plan)
	Says(t, limited.exits(5).all(), "connections: reuse", "resume")
	for _, attempt := range r.status("latest").Attempts {
		Equal(t, "failed rows", attempt.Progress.GetFailedRows(), 0)
	}
	r.ok("resume")
}

func TestCachedTokensThatAreLeftOutAreZeroAndAbsentCountersHaveAReason(t *testing.T) {
	r := newRig(t)
	var measured atomic.Int32
	server := &mock{owner: "tensorrt_llm", answer: func(w http.ResponseWriter, body string) bool {
		if !strings.Contains(body, `"max_tokens":2`) || measured.Add(1)%2 == 1 {
			return false
		}
		sendEvents(w, `{"choices": [{"text": "x", "finish_reason": "length"}], "usage": {"prompt_tokens": 400, `+
			`"completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 384}}}`)
		return true
	}}
	d := r.submit(0, r.plan("arms: [{name: a, url: %q}]\nlanes: [{name: l, %s, requests: 8, warmup: 0}]",
		server.serve(t), hundredTokens))
	metrics := d.Lanes["l"].Arms["A"].Metrics
	Equal(t, "cached_tokens", metrics["cached_tokens"].Mean, 192)
	Near(t, "cache_hit_rate", metrics["cache_hit_rate"].Mean, 384.0/(400+112), 1e-9)
	Says(t, d.Warnings, "return_perf_metrics", "/prometheus/metrics answered HTTP 404", "prompt lengths are estimated")
}

func TestAServerThatClosesConnectionsMakesEveryArmUseFreshOnes(t *testing.T) {
	r := newRig(t)
	closing := httptest.NewUnstartedServer(&mock{})
	closing.Config.SetKeepAlivesEnabled(false)
	closing.Start()
	t.Cleanup(closing.Close)
	d := r.submit(0, r.plan(`
arms: [{name: keeps, url: %q}, {name: closes, url: %q}]
server: {connections: reuse}
blocks: 2
lanes: [{name: l, %s, requests: 3, warmup: 0}]`, (&mock{}).serve(t), closing.URL, hundredTokens))
	Says(t, d.Warnings, "every arm used connections: fresh")
	rows := r.rows()
	Equal(t, "rows", len(rows), 24)
	for _, row := range rows {
		Equal(t, "a connection of "+row.Arm+" was reused", row.Reused, false)
	}
}
