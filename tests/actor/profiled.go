package main

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/serving/sim"
)

// profiledEngine is a simulator that does not say so, with the profiler's routes and flags of vLLM or SGLang. Its
// trace has three decode steps of one matmul and one attention kernel.
type profiledEngine struct {
	owner, folder string
	attention     int
	cut           bool
}

func profiled(args []string) error {
	var e profiledEngine
	flags := flag.NewFlagSet("profiled", flag.ExitOnError)
	port := flags.String("port", "", "")
	flags.StringVar(&e.owner, "as", "vllm", "")
	flags.IntVar(&e.attention, "attention", 1000, "microseconds")
	flags.BoolVar(&e.cut, "cut", false, "write half of the trace")
	host := flags.String("host", "127.0.0.1", "")
	flags.StringVar(&e.folder, "profiler-config.torch_profiler_dir", os.Getenv("SGLANG_TORCH_PROFILER_DIR"), "")
	for _, name := range []string{
		"profiler", "torch_profiler_with_stack", "torch_profiler_dump_cuda_time_total", "ignore_frontend",
	} {
		flags.String("profiler-config."+name, "", "")
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	fmt.Println("key:", os.Getenv("SGLANG_ADMIN_API_KEY"))
	mux := http.NewServeMux()
	simulator := sim.New(sim.Config{TokenGap: time.Duration(e.attention) * time.Microsecond, Seed: 1})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { simulator.ServeHTTP(unmarked{w}, r) })
	mux.HandleFunc("/v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data":[{"id":"sim","owned_by":%q}]}`, e.owner)
	})
	if e.folder != "" {
		mux.HandleFunc("POST /start_profile", e.start)
		mux.HandleFunc("POST /stop_profile", e.stop)
	}
	return http.ListenAndServe(*host+":"+*port, mux)
}

// unmarked takes the simulator's name out of its answers.
type unmarked struct{ http.ResponseWriter }

func (u unmarked) Unwrap() http.ResponseWriter { return u.ResponseWriter }

func (u unmarked) Write(data []byte) (int, error) {
	return u.ResponseWriter.Write(bytes.ReplaceAll(data, []byte("orchestrator-sim"), []byte("orchestrator-act")))
}

func (e profiledEngine) start(w http.ResponseWriter, r *http.Request) {
	key := os.Getenv("SGLANG_ADMIN_API_KEY")
	if e.owner == "sglang" && r.Header.Get("Authorization") != "Bearer "+cmp.Or(key, "none") {
		http.Error(w, "no admin key", http.StatusForbidden)
	}
	body, _ := io.ReadAll(r.Body)
	fmt.Printf("start_profile %s\n", body)
}

func (e profiledEngine) stop(w http.ResponseWriter, _ *http.Request) {
	var events []string
	add := func(category, name string, start, duration int) {
		events = append(events, fmt.Sprintf(`{"ph":"X","cat":%q,"name":%q,"pid":1,"tid":1,"ts":%d,"dur":%d}`,
			category, name, start, duration))
	}
	for start := 0; start < 300_000; start += 100_000 {
		add("user_annotation", "execute_context_0(0)_generation_1(1)", start, 90_000)
		add("kernel", "some_gemm", start, 2000)
		add("kernel", "paged_attention", start+2000, e.attention)
	}
	trace := `{"traceEvents":[` + strings.Join(events, ",") + "]}"
	if e.cut {
		trace = trace[:len(trace)/2]
	}
	name := fmt.Sprintf("rank0.%d.pt.trace.json", time.Now().UnixNano())
	if err := os.WriteFile(filepath.Join(e.folder, name), []byte(trace), 0o644); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
