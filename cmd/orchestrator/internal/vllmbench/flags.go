// Package vllmbench lets bench take a command of `vllm bench serve`. A flag does what it does there, is said to have
// no effect, or is refused by name. The defaults are those of vLLM 0.36.
//
// flags.go has the table of flags, and apply.go turns them into a plan. results.go and figures.go write that client's
// result file.
package vllmbench

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Flags are those that only vLLM has.
type Flags struct {
	set *pflag.FlagSet
	// hasLimit is unset where every request is sent at its time, however many are in flight.
	hasLimit bool
	// hubModel is --model, where the server is asked for another name.
	hubModel string

	baseURL, host, servedModel, tokenizer string
	port, readySeconds                    int
	headers                               []string
	backend, endpointType                 string

	prompts, maxConcurrency, warmups int
	rate, burstiness                 float64
	seed                             uint64
	goodput                          []string

	dataset, datasetPath, rangeRatio string
	lengths                          map[string]*int
	ignoreEOS, skipChatTemplate      bool
	noOversample, inOrder            bool
	loraModules                      []string
	extraBody, templateArguments     string

	save, appendResult, details     bool
	resultDir, resultFile, label    string
	metadata, latencies, percentile []string
}

// sampling lists the flags that are fields of a request under the same name.
var sampling = []string{
	"temperature", "top-p", "top-k", "min-p", "frequency-penalty", "presence-penalty", "repetition-penalty",
}

var lengthDefaults = map[string]int{
	"input-len": 0, "output-len": 0,
	"random-input-len": 1024, "random-output-len": 128, "random-prefix-len": 0,
	"sharegpt-output-len": 0, "custom-output-len": 256,
	"prefix-repetition-prefix-len": 256, "prefix-repetition-suffix-len": 256, "prefix-repetition-output-len": 128,
	"prefix-repetition-num-prefixes": 10,
}

// foreign is a group of flags that bench does not act on.
type foreign struct {
	withValue, switches string
	// refusal says what to do instead. Without one, the flags change no figure, and are passed over.
	refusal string
}

func (g foreign) names() []string { return strings.Fields(g.withValue + " " + g.switches) }

var withoutEffect = foreign{
	withValue: "tokenizer-mode request-id-prefix lora-assignment",
	switches:  "trust-remote-code disable-tqdm skip-tokenizer-init no-stream use-beam-search",
}

var foreignFlags = []foreign{
	withoutEffect,
	{
		withValue: "ramp-up-strategy ramp-up-start-rps ramp-up-end-rps",
		refusal:   "list the levels, as in --rate 1,2,4, or use rate: search in a plan",
	},
	{switches: "profile", refusal: "use explain --profile on an experiment of two arms, or hooks in a plan"},
	{switches: "insecure", refusal: "give the server's certificate as ca_file in a plan"},
	{
		withValue: "timeline-itl-thresholds",
		switches:  "plot-timeline plot-dataset-stats",
		refusal:   "--out writes a report with charts",
	},
	{withValue: "config", refusal: "give the flags themselves, or keep the plan that --print-plan shows"},
	{
		withValue: "timed-trace-chunk-hash-size timed-trace-sec-multiplier timed-trace-label-timestamp " +
			"timed-trace-label-input-length timed-trace-label-output-length timed-trace-label-hash-ids",
		switches: "self-timed no-self-timed",
		refusal:  "use the trace workload in a plan",
	},
	{
		withValue: "probe-request-rate random-batch-size asr-min-audio-len-sec asr-max-audio-len-sec",
		switches:  "no-reranker",
		refusal:   "a workload plugin can send such requests",
	},
	{
		withValue: "hf-name hf-subset hf-split hf-output-len spec-bench-output-len spec-bench-category " +
			"speed-bench-dataset-subset speed-bench-output-len speed-bench-category bfcl-categories " +
			"blazedit-min-distance blazedit-max-distance",
		refusal: "download the data as a file, and give it as --dataset",
	},
	{
		withValue: "sonnet-input-len sonnet-output-len sonnet-prefix-len",
		refusal:   "--random-input-len, --random-output-len and --random-prefix-len give the same lengths",
	},
	{
		withValue: "random-mm-base-items-per-request random-mm-num-mm-items-range-ratio " +
			"random-mm-limit-mm-per-prompt random-mm-bucket-config random-mm-video-encode-fps",
		refusal: "use images in a plan's synthetic workload",
	},
	{
		switches: "enable-multimodal-chat custom-ensure-client-side-data",
		refusal:  "--dataset sends the images that a file holds as data URLs",
	},
}

// labelFlag takes a --label that is no NAME=VALUE. It selects nothing, since it may be a mistyped label of bench's.
const labelFlag = "result-label"

// Add adds the flags to a command's. They are hidden, since Usage lists them apart.
func Add(to *pflag.FlagSet) *Flags {
	f := &Flags{set: pflag.NewFlagSet("vllm", pflag.ContinueOnError), lengths: map[string]*int{}}
	f.addServerAndLoad()
	f.addRequests()
	f.addResults()
	for _, group := range foreignFlags {
		for name := range strings.FieldsSeq(group.withValue) {
			f.set.String(name, "", "")
		}
		for name := range strings.FieldsSeq(group.switches) {
			f.set.Bool(name, false, "")
		}
	}
	f.set.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	to.AddFlagSet(f.set)
	to.StringVar(&f.label, labelFlag, "", "")
	to.Lookup(labelFlag).Hidden = true
	return f
}

func (f *Flags) addServerAndLoad() {
	f.set.StringVar(&f.baseURL, "base-url", "", "")
	f.set.StringVar(&f.host, "host", "127.0.0.1", "")
	f.set.IntVar(&f.port, "port", 8000, "")
	f.set.StringVar(&f.backend, "backend", "openai", "")
	f.set.StringVar(&f.endpointType, "endpoint-type", "", "")
	f.set.StringVar(&f.servedModel, "served-model-name", "", "")
	f.set.StringArrayVar(&f.headers, "header", nil, "")
	f.set.IntVar(&f.readySeconds, "ready-check-timeout-sec", 0, "")
	f.set.IntVar(&f.prompts, "num-prompts", 1000, "")
	f.set.IntVar(&f.warmups, "num-warmups", 0, "")
	f.set.IntVar(&f.maxConcurrency, "max-concurrency", 0, "")
	f.set.Float64Var(&f.rate, "request-rate", math.Inf(1), "")
	f.set.Float64Var(&f.burstiness, "burstiness", 1, "")
	f.set.Uint64Var(&f.seed, "seed", 0, "")
	f.set.StringArrayVar(&f.goodput, "goodput", nil, "")
}

func (f *Flags) addRequests() {
	f.set.StringVar(&f.dataset, "dataset-name", "random", "")
	f.set.StringVar(&f.datasetPath, "dataset-path", "", "")
	for name, fallback := range lengthDefaults {
		f.lengths[name] = f.set.Int(name, fallback, "")
	}
	f.set.StringVar(&f.rangeRatio, "random-range-ratio", "0", "")
	f.set.BoolVar(&f.noOversample, "no-oversample", false, "")
	f.set.BoolVar(&f.inOrder, "disable-shuffle", false, "")
	f.set.StringVar(&f.templateArguments, "chat-template-kwargs", "", "")
	f.set.BoolVar(&f.ignoreEOS, "ignore-eos", false, "")
	f.set.BoolVar(&f.skipChatTemplate, "skip-chat-template", false, "")
	f.set.BoolVar(&f.skipChatTemplate, "custom-skip-chat-template", false, "")
	f.set.StringArrayVar(&f.loraModules, "lora-modules", nil, "")
	for _, name := range sampling {
		f.set.Float64(name, 0, "")
	}
	f.set.Int("logprobs", 0, "")
	f.set.StringVar(&f.extraBody, "extra-body", "", "")
}

func (f *Flags) addResults() {
	f.set.BoolVar(&f.save, "save-result", false, "")
	f.set.BoolVar(&f.appendResult, "append-result", false, "")
	f.set.BoolVar(&f.details, "save-detailed", false, "")
	f.set.StringVar(&f.tokenizer, "tokenizer", "", "")
	f.set.StringVar(&f.resultDir, "result-dir", "", "")
	f.set.StringVar(&f.resultFile, "result-filename", "", "")
	f.set.StringArrayVar(&f.metadata, "metadata", nil, "")
	f.set.StringSliceVar(&f.latencies, "percentile-metrics", nil, "")
	f.set.StringSliceVar(&f.percentile, "metric-percentiles", []string{"99"}, "")
}

func (f *Flags) names() (names []string) {
	f.set.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

// Usage lists the flags that have an effect, and then those that are passed over.
func (f *Flags) Usage() string {
	isForeign := func(name string) bool {
		return slices.ContainsFunc(foreignFlags, func(g foreign) bool { return slices.Contains(g.names(), name) })
	}
	return flowed(slices.DeleteFunc(f.names(), isForeign)) +
		"\nThese have no effect, and the rest are refused by name:\n" + flowed(withoutEffect.names())
}

func flowed(names []string) string {
	const width = 100
	lines := []string{" "}
	for _, name := range names {
		if len(lines[len(lines)-1])+len(" --"+name) > width {
			lines = append(lines, " ")
		}
		lines[len(lines)-1] += " --" + name
	}
	return strings.Join(lines, "\n")
}

// Selected reports whether any of the flags was given.
func (f *Flags) Selected() bool { return slices.ContainsFunc(f.names(), f.set.Changed) }

// given spells those of the names that were given.
func (f *Flags) given(names ...string) (spelled []string) {
	for _, name := range names {
		if f.set.Changed(name) {
			spelled = append(spelled, "--"+name)
		}
	}
	return spelled
}

// checkForeign names all that is refused at once, and what is passed over.
func (f *Flags) checkForeign() (passedOver []string, err error) {
	for _, group := range foreignFlags {
		given := f.given(group.names()...)
		if group.refusal == "" {
			passedOver = append(passedOver, given...)
		} else if len(given) > 0 {
			err = errors.Join(err, fmt.Errorf("bench lacks vLLM's %s; %s", strings.Join(given, ", "), group.refusal))
		}
	}
	return passedOver, err
}
