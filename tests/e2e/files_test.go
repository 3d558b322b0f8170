package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// witness is a server that notes each request for an answer: its path, its X-Session-Id and its body.
type witness struct {
	mu       sync.Mutex
	requests []string
}

// serve offers the models on the paths. Both are lists of words.
func (w *witness) serve(t *testing.T, models, paths string) string {
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/models", func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(out, `{"data": [{"id": "%s"}]}`, strings.ReplaceAll(models, " ", `"}, {"id": "`))
	})
	for path := range strings.FieldsSeq(paths) {
		mux.HandleFunc(path, w.answer)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func (w *witness) answer(out http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	w.mu.Lock()
	w.requests = append(w.requests, fmt.Sprintf("%s <%s> %s", r.URL.Path, r.Header.Get("X-Session-Id"), body))
	number := len(w.requests)
	w.mu.Unlock()
	if strings.HasSuffix(r.URL.Path, "/completions") {
		sendEvents(out, `{"choices": [{"delta": {"content": "x"}, "finish_reason": "stop"}]}`)
		return
	}
	fmt.Fprintf(out, `{"id": "%d", "data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 8}}`, number)
}

// saw returns the requests that hold a phrase.
func (w *witness) saw(phrase string) (requests []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, request := range w.requests {
		if strings.Contains(request, phrase) {
			requests = append(requests, request)
		}
	}
	return requests
}

const (
	chatPath     = "/v1/chat/completions"
	oneArmPlan   = "arms: [{name: a, url: %q}]\nblocks: 1\nlanes: [{name: l, warmup: 0, %s}]"
	twoArmsPlan  = "arms: [{name: a, url: %q}, {name: b, url: %q}]\nblocks: 1\nlanes: [{name: l, warmup: 0, %s}]"
	datasetInUse = "workload: {use: dataset, with: {path: d.jsonl}}"
	// noServer is for plans that are only checked.
	noServer = "http://127.0.0.1:9"
)

func messagesOf(d *document.Document, code string) (messages []string) {
	for _, f := range d.Findings {
		if string(f.Code) == code {
			messages = append(messages, f.Message)
		}
	}
	return messages
}

func TestWhatAGzippedDatasetSaysIsSentOrNamed(t *testing.T) {
	r := newRig(t)
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	fmt.Fprint(writer, `{"prompt": "first", "model": "lora-b", "top_p": 0.5, "headers": {"X-Session-Id": "7"}}
		{"conversations": []}
		{"turns": ["Add 2 and 3.", "Now double it."], "model": "gpt-4o", "source": "web"}
		{"custom_id": "c", "url": "/v1/completions", "body": {"prompt": "raw", "model": "lora-b"}}
		{"custom_id": "d", "url": "/v1/rerank", "body": {"query": "ranked"}}`)
	Must(t, writer.Close())
	r.write("d.jsonl.gz", packed.String())
	server := &witness{}
	url := server.serve(t, "base lora-b", chatPath+" /v1/completions /v1/rerank")
	plan := r.plan(oneArmPlan, url, "workload: {use: dataset, with: {path: d.jsonl.gz}}")
	const skipped = "skipped 1 record of the 5 in d.jsonl.gz"
	for _, command := range []string{"validate", "workloads"} {
		Says(t, r.ok(command, plan), skipped, "no messages (line 2)", "source (line 3)")
	}

	d := r.submit(0, plan)
	Says(t, server.saw("first"), chatPath+" <7>", `"model":"lora-b"`, `"top_p":0.5`)
	Says(t, server.saw("Now double it."), "Add 2 and 3.", `"model":"base"`)
	Says(t, server.saw("raw"), "[/v1/completions", `"model":"lora-b"`)
	Says(t, messagesOf(d, "records_skipped"), skipped)
	Says(t, messagesOf(d, "field_left_out"), "source (line 3)", "the model gpt-4o (the server does not list it)")
	Says(t, messagesOf(d, "no_nonce"), "/v1/rerank")
}

func TestAnAdapterThatOneArmLacksIsNoComparison(t *testing.T) {
	r := newRig(t)
	r.write("d.jsonl", `{"prompt": "first", "model": "lora-b"}`)
	server := &witness{}
	withAdapter := server.serve(t, "base lora-b", chatPath)
	plan := r.plan(twoArmsPlan, withAdapter, server.serve(t, "base", chatPath), datasetInUse)
	Says(t, r.submit(4, plan).Reasons, "the model lora-b, which arm a lists and arm b does not")
}

func TestSyntheticImagesAndAdapters(t *testing.T) {
	r := newRig(t)
	server := &witness{}
	const lane = `requests: 8, workload: {use: synthetic, with: {prompt_tokens: 8, output_tokens: 1,
  images: {count: 2, width: 32, height: 24}, models: [{name: sql, weight: 3}, legal]}}`
	plan := r.plan(oneArmPlan, server.serve(t, "base sql legal", chatPath), lane)
	Says(t, r.ok("workloads", plan), "user:", "image_url:", "sql")

	d := r.submit(0, plan)
	arm := d.Lanes["l"].Arms["A"]
	for model, eighths := range map[string]int{"sql": 6, "legal": 2} {
		sent := server.saw(`"model":"` + model + `"`)
		Equal(t, "requests for "+model, len(sent), arm.Requests.Completed*eighths/8)
		Equal(t, "rows of "+model, arm.Categories[model]["e2e"].Count, len(sent))
		Equal(t, "images in a request", strings.Count(sent[0], "data:image/jpeg;base64,"), 2)
	}
	Says(t, r.ok("report", "--verbose"), "By category", "legal", "sql")
}

func TestEmbeddingsOnAServerThatGivesNothingElse(t *testing.T) {
	t.Parallel()
	for name, lane := range map[string]string{
		"synthetic": "endpoint: embeddings, workload: {use: synthetic, with: {prompt_tokens: 8}}",
		"dataset":   "endpoint: embeddings, " + datasetInUse,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write("d.jsonl", `{"input": "one"}
				{"custom_id": "b", "url": "/v1/embeddings", "body": {"input": "b"}}`)
			baseline := &witness{}
			urlA := baseline.serve(t, "e", "/v1/embeddings")
			urlB := new(witness).serve(t, "e", "/v1/embeddings")
			d := r.submit(0, r.plan(twoArmsPlan, urlA, urlB, "requests: 4, equal: output, "+lane))
			for _, code := range []string{"blank_answers", "guard_null", "not_measured", "no_usage", "no_nonce",
				"answers_changed", "output_length_off", "prompt_length_off", "field_left_out"} {
				Equal(t, code, fmt.Sprint(messagesOf(d, code)), "[]")
			}
			inputs := map[string]bool{}
			for _, request := range baseline.saw("") {
				var body struct{ Input string }
				_, encoded, _ := strings.Cut(request, "<> ")
				Must(t, json.Unmarshal([]byte(encoded), &body))
				Omits(t, encoded, "stream", "max_tokens", "ignore_eos")
				if !strings.Contains(body.Input, "Hello") {
					inputs[body.Input] = true
				}
			}
			Equal(t, "distinct inputs", len(inputs), 8)
			Says(t, r.ok("report"), "requests/s")
		})
	}
}

func TestAPluginsHeadersAreSentInEveryTurn(t *testing.T) {
	r := newRig(t)
	r.copyPythonExample("mine")
	server := &witness{}
	lane := "requests: 1, workload: {plugin: [" + Python(t) + ", mine/sums.py]}"
	r.submit(0, r.plan(oneArmPlan, server.serve(t, "base", chatPath), lane))
	Says(t, server.saw("Try once more"), "<sum-0>")
}

func TestValidateDescribesATrace(t *testing.T) {
	r := newRig(t)
	const record = `{"timestamp": %s, "input_length": 64, "output_length": 1, "hash_ids": [0, 1, 2, %d]}` + "\n"
	r.write("t.jsonl", fmt.Sprintf(record+record+record, "0", 3, "1.5", 4, "3.25", 5))
	withSettings := func(more string) string {
		return r.plan(oneArmPlan, noServer, "workload: {use: trace, with: {path: t.jsonl"+more+"}}")
	}
	Says(t, r.start("validate", withSettings("")).exits(2).all(), "t.jsonl", "time_unit: s")
	checked := r.ok("validate", withSettings(", time_unit: s"))
	Says(t, checked, "3 arrivals over 3.25s, 0.92", "a hash id stands for 16 tokens")
	Omits(t, checked, "concurrency")
}

func TestWhatIsPastALimitIsRefusedBeforeAnyLaunch(t *testing.T) {
	r := newRig(t)
	r.write("d.jsonl", `{"turns": ["a"`+strings.Repeat(`, "a"`, 1000)+"]}")
	for lane, cause := range map[string]string{
		datasetInUse: "d.jsonl:1: the conversation has 1001 turns",
		"requests: 50000, workload: {use: synthetic, with: {prompt_tokens: 400000}}": "past the limit of 64 GiB",
		"endpoint: completions, workload: {use: synthetic, with: {images: {}}}":      "only endpoint: chat",
	} {
		plan := r.plan(oneArmPlan, noServer, lane)
		for _, command := range []string{"validate", "submit"} {
			Says(t, r.start(command, plan).exits(2).all(), cause)
		}
	}
}
