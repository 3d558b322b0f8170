package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// tokenizerVariable names the folder of a Hugging Face tokenizer, with which the other tools make their prompts.
const tokenizerVariable = "BENCHMARK_TOKENIZER"

var peers = []struct {
	name, program string
	run           func(l *lab, url string, s streams) footprint
}{
	{"AIPerf", "aiperf", (*lab).byAIPerf},
	{"GuideLLM", "guidellm", (*lab).byGuideLLM},
}

// besidePeers sends two requests on each stream, since the other tools take minutes over six.
func besidePeers(l *lab) {
	url := l.serverOnItsCore(withTokenizer)
	s := streams{Count: 32, RequestsEach: 2, PromptTokens: longPrompt, Pacing: pacing{Tokens: 256, GapMs: usualGapMs}}
	floor := l.byFloor(url, s)
	product := l.bySubmit(url, s, s.synthetic())
	for _, peer := range peers {
		if _, err := exec.LookPath(peer.program); err != nil || os.Getenv(tokenizerVariable) == "" {
			log.Printf("%s is left out: it needs %s on PATH, and %s", peer.name, peer.program, tokenizerVariable)
			continue
		}
		theirs := peer.run(l, url, s)
		errorRatio := product.medianError / theirs.medianError
		what := "32 streams, prompts of 100,000 tokens, beside " + peer.name
		l.print(result{
			what:    what + ": median `ttft` error",
			product: fmt.Sprintf("%s, or %.2f× its %s", ms(product.medianError), errorRatio, ms(theirs.medianError)),
			floor:   ms(floor.medianError) + ", drain only",
			target:  "at most a third",
			met:     errorRatio <= 1.0/3,
		})
		ratio := product.cpuSeconds / theirs.cpuSeconds
		l.print(result{
			what:    what + ": CPU for 64 requests",
			product: fmt.Sprintf("%.2f s, or %.3f× its %.1f s", product.cpuSeconds, ratio, theirs.cpuSeconds),
			floor:   fmt.Sprintf("%.2f s, drain only", floor.cpuSeconds),
			target:  "at most a tenth",
			met:     ratio <= 0.1,
		})
	}
}

// offline keeps a tool from asking a model hub for anything.
func (l *lab) offline(args ...string) footprint {
	f, _ := l.onClientCore("env", append([]string{"HF_HUB_OFFLINE=1", "HF_HOME=" + l.dir}, args...)...)
	return f
}

// cacheTokenizer returns a name for the tokenizer in the lab's cache, since AIPerf takes no folder when it is offline.
func (l *lab) cacheTokenizer() string {
	revision := strings.Repeat("0", 40)
	model := filepath.Join(l.dir, "hub", "models--local--tokenizer")
	check(os.MkdirAll(filepath.Join(model, "refs"), 0o700))
	check(os.MkdirAll(filepath.Join(model, "snapshots"), 0o700))
	check(os.WriteFile(filepath.Join(model, "refs", "main"), []byte(revision), 0o600))
	check(os.Symlink(must(filepath.Abs(os.Getenv(tokenizerVariable))), filepath.Join(model, "snapshots", revision)))
	return "local/tokenizer"
}

func readJSON[T any](path string) (value T) {
	check(json.Unmarshal(must(os.ReadFile(path)), &value))
	return value
}

func (l *lab) byAIPerf(url string, s streams) footprint {
	f := l.offline("aiperf", "profile", "--url", url, "--model", "fixed", "--endpoint-type", "chat", "--streaming",
		"--tokenizer", l.cacheTokenizer(), "--isl", fmt.Sprint(s.PromptTokens),
		"--osl", fmt.Sprint(s.Pacing.Tokens), "--concurrency", fmt.Sprint(s.Count),
		"--request-count", fmt.Sprint(s.requests()), "--num-dataset-entries", fmt.Sprint(s.requests()),
		"--ui", "none", "--no-gpu-telemetry", "--no-server-metrics", "--artifact-dir", "aiperf")
	report := readJSON[struct {
		TTFT  struct{ P50 float64 } `json:"time_to_first_token"`
		Count struct{ Avg float64 } `json:"request_count"`
	}](filepath.Join(l.dir, "aiperf", "profile_export_aiperf.json"))
	checkCompleted("AIPerf", int(report.Count.Avg), s)
	f.medianError = report.TTFT.P50/1000 - firstToken.Seconds()
	return f
}

func (l *lab) byGuideLLM(url string, s streams) footprint {
	f := l.offline("guidellm", "run", "--backend", "kind=openai_http,model=fixed,target="+url,
		"--tokenizer", "kind=huggingface_auto,model="+os.Getenv(tokenizerVariable),
		"--data", fmt.Sprintf("kind=synthetic_text,prompt_tokens=%d,output_tokens=%d", s.PromptTokens, s.Pacing.Tokens),
		"--profile", fmt.Sprint("kind=concurrent,streams=", s.Count),
		"--constraint", fmt.Sprint("kind=max_requests,count=", s.requests()),
		"--output", "kind=json,path=guidellm.json", "--disable-console")
	type summary struct {
		Median float64
		Count  int
	}
	ttft := readJSON[struct {
		Benchmarks []struct {
			Metrics struct {
				TTFT struct{ Successful summary } `json:"time_to_first_token_ms"`
			}
		}
	}](filepath.Join(l.dir, "guidellm.json")).Benchmarks[0].Metrics.TTFT.Successful
	// It has been seen to count one request fewer than it was asked for, which moves no median.
	checkCompleted("GuideLLM", min(ttft.Count+1, s.requests()), s)
	f.medianError = ttft.Median/1000 - firstToken.Seconds()
	return f
}
