package e2e

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// writeAdapter makes a LoRA adapter of random weights for the trained model, and returns its folder.
func (r *rig) writeAdapter() string {
	const layers, width, rank = 30, 576, 8
	type tensor struct {
		Type    string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets []int  `json:"data_offsets"`
	}
	random := rand.New(rand.NewPCG(1, 1))
	tensors := map[string]tensor{}
	var data []byte
	for i := range 2 * layers {
		half, shape := "A", []int{rank, width}
		if i%2 == 1 {
			half, shape = "B", []int{width, rank}
		}
		start := len(data)
		for range rank * width {
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(random.NormFloat64()/4)))
		}
		name := fmt.Sprintf("base_model.model.model.layers.%d.self_attn.o_proj.lora_%s.weight", i/2, half)
		tensors[name] = tensor{Type: "F32", Shape: shape, Offsets: []int{start, len(data)}}
	}
	header := jsonobject.Encode(tensors)
	size := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	r.write("adapter/adapter_model.safetensors", string(slices.Concat(size, header, data)))
	r.write("adapter/adapter_config.json",
		`{"peft_type": "LORA", "r": 8, "lora_alpha": 8, "target_modules": ["o_proj"]}`)
	return r.path("adapter")
}

func TestRealSGLang(t *testing.T) {
	servers := newRig(t)
	env := []string{sglangAdminKey, "SGLANG_TORCH_PROFILER_DIR=" + servers.path("traces")}
	url := servers.startSGLang(env, "--enable-metrics", "--disable-radix-cache",
		"--enable-lora", "--lora-backend", "torch_native", "--lora-paths", "sql="+servers.writeAdapter())

	t.Run("its counters settle, and no hit is zero", func(t *testing.T) { checkSGLangsCounters(newSerialRig(t), url) })
	t.Run("an adapter is measured under either name", func(t *testing.T) { checkAdapters(newSerialRig(t), url) })
	t.Run("its profiler gives traces", func(t *testing.T) { checkSGLangIsProfiled(newSerialRig(t), servers, url) })
	t.Run("its newer APIs agree with chat, and drop ignore_eos", func(t *testing.T) {
		r := newSerialRig(t)
		checkAPIsAgreeWithChat(r, "url: "+url)
		checkIgnoreEOS(r, "url: "+url, nil)
	})
	t.Run("a name that it does not list is refused", func(t *testing.T) {
		r := newSerialRig(t)
		d := r.submit(4, r.plan(`
arms: [{name: a, url: %q}]
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 64, models: [sql, chat]}}}]`, url))
		Says(t, messagesOf(d, "launch_failed"), `the model "chat", which the server does not list`)
	})
}

func checkSGLangsCounters(r *rig, url string) {
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %q}]
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 4}}, requests: 2, warmup: 0}]`,
		url))
	Equal(r, "engine", d.Provenance.Incarnations[0].Engine, "sglang")
	Omits(r, d.Warnings, "counters")
	metrics := d.Lanes["l"].Arms["A"].Metrics
	Equal(r, "cache_hit_rate", metrics["cache_hit_rate"].Mean, 0)
	Equal(r, "hits in host memory", metrics["host_cache_hit_rate"].Mean, 0)
	Equal(r, "prompt_tokens", metrics["prompt_tokens"].Mean, 64)
	AtLeast(r, "prefill_time", metrics["prefill_time"].Mean, 1e-3)
}

func checkAdapters(r *rig, url string) {
	const record = `{"id": %[1]q, "model": %[1]q, "prompt": "What is the capital of Japan?", "max_tokens": 8}` + "\n"
	r.write("cases.jsonl", fmt.Sprintf(record, "smol")+fmt.Sprintf(record, "sql")+fmt.Sprintf(record, "smol:sql"))
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %q, request: {temperature: 0}}]
lanes: [{name: l, workload: {use: dataset, with: {path: cases.jsonl}}, cache: as_is, warmup: 0}]`, url))
	Omits(r, d.Warnings, "left out")
	answers := map[string]string{}
	for _, row := range r.rows() {
		answers[row.CaseID] = row.Answer
	}
	Says(r, answers["smol"], "Tokyo")
	Omits(r, answers["sql"], "Tokyo")
	Equal(r, "the answer under base:adapter", answers["smol:sql"], answers["sql"])
}

func TestSGLangsCauseOfDeathIsNamed(t *testing.T) {
	t.Parallel()
	for flags, cause := range map[string]string{
		"--disable-cuda-graph": "error: --disable-cuda-graph",
		// Its scheduler raises for want of a kernel, and the server then kills itself.
		"--speculative-algorithm NGRAM": "sgl_kernel.speculative",
	} {
		t.Run(flags, func(t *testing.T) {
			r := newSerialRig(t)
			d := r.submit(4, r.plan(`
arms: [{name: a, command: "%s --model-path %s --port ${port} %s"}]
lanes: [%s]`, installed(t, "sglang/bin/sglang-serve"), smolFolder(t), flags, tiny))
			Says(t, messagesOf(d, "launch_failed"), cause)
		})
	}
}
