package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// installed returns the path of a program or folder that the scripts of tests/engines install, such as
// "vllm/bin/vllm" or "routers/bin/python". It makes the test a slow one.
func installed(t testing.TB, name string) string {
	t.Helper()
	Slow(t)
	folder := os.Getenv("ORCHESTRATOR_TEST_ENGINES")
	path := filepath.Join(folder, name)
	if _, err := os.Stat(path); folder == "" || err != nil {
		Missing(t, "$ORCHESTRATOR_TEST_ENGINES/"+name)
	}
	return path
}

// smolFolder holds SmolLM2-135M-Instruct's weights, configuration and tokenizer, as the hub has them.
func smolFolder(t testing.TB) string {
	t.Helper()
	return installed(t, "vllm/model")
}

// startVLLM serves the trained model as "smol" until the test ends, and returns the URL. Each of env is NAME=VALUE.
func (r *rig) startVLLM(env []string, flags ...string) string {
	r.Helper()
	return r.startEngine(env, []string{installed(r, "vllm/bin/vllm-serve")}, flags)
}

// startSGLang is startVLLM for SGLang, which has counters only with --enable-metrics.
func (r *rig) startSGLang(env []string, flags ...string) string {
	r.Helper()
	program := installed(r, "sglang/bin/sglang-serve")
	return r.startEngine(env, []string{program, "--model-path", smolFolder(r), "--served-model-name", "smol"}, flags)
}

func (r *rig) startEngine(env, command, flags []string) string {
	r.Helper()
	port := r.freePort()
	url := "http://127.0.0.1:" + port
	r.startServer(url+"/health", "env", slices.Concat(env, command, []string{"--port", port}, flags)...)
	return url
}
