package benchfile

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/study/compare"
	"github.com/orchestrator/orchestrator/internal/text"
)

const sglangClient = "SGLang's client"

// leastRetokenized is the share of the counted tokens below which answers ended early. Text that is tokenized again
// misses its count by less.
const leastRetokenized = 0.8

// sglangDatasetKey matches the flags of a dataset, which the client copies into its result.
var sglangDatasetKey = regexp.MustCompile(`^(random|sharegpt|gsp)_`)

// sglangServerKeys are the server's settings that are shown. The others may hold a credential.
var sglangServerKeys = []string{
	"tp_size", "dp_size", "pp_size", "ep_size", "dtype", "quantization", "kv_cache_dtype", "attention_backend",
	"speculative_algorithm", "chunked_prefill_size", "max_running_requests", "mem_fraction_static", "page_size",
	"disable_radix_cache", "schedule_policy",
}

func readSGLang(o *object) ([]*run, error) {
	o.require(sglangClient, "completed", "duration", "request_rate", "request_throughput")
	l := load{schedule: "trace", concurrency: o.count("max_concurrency")}
	if o.text("request_rate") != "trace" {
		l.schedule = ""
		l.rate = o.unbounded("request_rate")
	}
	r := newRun(sglangClient, "", l)
	r.identity = fmt.Sprint(o.number("duration"), o.number("request_throughput"))
	r.setEndpoint(o.text("backend"))
	r.setTotals(o)
	r.setSent(o, o.length("errors"))
	r.readSGLangFigures(o)
	r.describeSGLang(o)
	return []*run{r}, nil
}

func (r *run) readSGLangFigures(o *object) {
	isNative := slices.Contains([]string{"sglang", "sglang-native"}, o.text("backend"))
	counted, retokenized := o.number("total_output_tokens"), o.number("total_output_tokens_retokenized")
	// On OpenAI's routes it asks for no usage, and counts the tokens that it asked for.
	isCounted := isNative || !(retokenized < leastRetokenized*counted)
	if !isCounted {
		r.setMean(metric.OutputTPS, metric.Null)
		r.setMean(metric.CompletionTokens, retokenized/float64(o.count("completed")))
		r.note(finding.NotMeasured, "output_tps and tpot are left out, since the client counted %.0f tokens where "+
			"the answers' text has %.0f", counted, retokenized)
	}
	r.setLatency(metric.E2E, o, keysInMilliseconds("e2e_latency"), 1000)
	// Under --disable-stream, its ttft is the whole latency.
	if isStreamed := o.number("mean_itl_ms") > 0; !isStreamed && counted > o.number("completed") {
		return
	}
	r.setLatency(metric.TTFT, o, keysInMilliseconds("ttft"), 1000)
	if isCounted {
		r.setLatency(metric.TPOT, o, keysInMilliseconds("tpot"), 1000)
	}
	// On its own route, and under speculation, it shares each gap among the chunk's tokens.
	if !isNative && !(o.number("accept_length") > 0) {
		r.setLatency(metric.ITL, o, keysInMilliseconds("itl"), 1000)
	}
}

func (r *run) describeSGLang(o *object) {
	r.definition["dataset_name"] = text.Line(o.text("dataset_name"))
	for key := range o.fields {
		if sglangDatasetKey.MatchString(key) {
			maps.Copy(r.definition, o.settings(key, key))
		}
	}
	r.describe(compare.Label, o.text("tag"))
	server := o.part("server_info")
	r.describe(compare.Model, server.text("model_path"))
	if server.has("version") {
		r.describe(compare.Engine, "sglang "+server.text("version"))
	}
	for _, key := range sglangServerKeys {
		if server.has(key) {
			r.describe("server."+key, cmp.Or(server.text(key), strings.TrimSpace(string(server.raw(key)))))
		}
	}
}
