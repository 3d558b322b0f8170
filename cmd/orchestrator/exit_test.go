package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/embedded"
	"github.com/orchestrator/orchestrator/internal/results"
	"github.com/orchestrator/orchestrator/internal/results/abba"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
)

func TestEachErrorHasItsExitCode(t *testing.T) {
	cause := errors.New("why")
	for _, c := range []struct {
		err     error
		code    exitCode
		message string
	}{
		{nil, 0, ""},
		{exitRegress, 1, ""},
		{badInput(cause), 2, "orchestrator: why"},
		{&results.DestinationError{Err: cause}, 2, "orchestrator: why"},
		{badInput(plans.Faults{{File: "p", Line: 1, Column: 2, Message: "why"}}), 2, "p:1:2: why"},
		{fmt.Errorf("X %w", embedded.ErrSecretUnset), 2, "orchestrator: X is not set in the environment"},
		{abba.ErrNotTwoArms, 2, "orchestrator: " + abba.ErrNotTwoArms.Error()},
		{status.Error(codes.NotFound, "why"), 2, "orchestrator: why"},
		{fmt.Errorf("a: %w", status.Error(codes.InvalidArgument, "why")), 2, "orchestrator: a: why"},
		{status.Error(codes.PermissionDenied, "why"), 5, "orchestrator: why"},
		{cause, 5, "orchestrator: why"},
	} {
		code, message := outcome(c.err)
		Equal(t, fmt.Sprint("the code of ", c.err), code, c.code)
		Equal(t, "the message", message, c.message)
	}
}

func TestEachVerdictHasItsExitCode(t *testing.T) {
	for _, c := range []struct {
		state           string
		verdict         document.Verdict
		strict, lenient exitCode
	}{
		{"finished", document.Pass, 0, 0},
		{"finished", document.None, 0, 0},
		{"finished", document.Regress, 1, 1},
		{"finished", document.Inconclusive, 3, 0},
		{"finished", document.Invalid, 4, 4},
		{"cancelled", document.Pass, 5, 5},
		{"cancelled", document.Inconclusive, 5, 5},
	} {
		d := &document.Document{State: c.state, Verdict: c.verdict}
		what := fmt.Sprint(c.state, " ", c.verdict)
		Equal(t, what, verdictExit(d, false), c.strict)
		Equal(t, what+", with --allow-inconclusive", verdictExit(d, true), c.lenient)
	}
}

// run runs a command in this process, and returns its exit code with all that it printed.
func run(t *testing.T, commandLine string) (exitCode, string) {
	t.Helper()
	captured, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	Must(t, err)
	defer captured.Close()
	for _, stream := range []**os.File{&os.Stdout, &os.Stderr} {
		original := *stream
		*stream = captured
		defer func() { *stream = original }()
	}
	code, message := outcome(execute(t.Context(), strings.Fields(commandLine)))
	printed, err := os.ReadFile(captured.Name())
	Must(t, err)
	return code, string(printed) + message
}

type commandCase struct {
	commandLine string
	code        exitCode
	says        string
}

func runAll(t *testing.T, cases []commandCase) {
	t.Helper()
	for _, c := range cases {
		code, printed := run(t, c.commandLine)
		Equal(t, "the exit code of "+c.commandLine, code, c.code)
		Says(t, printed, c.says)
	}
}

func TestCommandsThatNeedNoController(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("ORCHESTRATOR_CONTROLLER", "")
	slower := resultstest.Experiment{Slowdowns: []float64{1, 1.2}, Noise: 0.01, Keys: "gates: [{max_regression: 5%}]"}
	Must(t, results.Bundle.Write(slower.Bundle(t), results.Options{Path: "bundle.zip"}))
	Must(t, os.WriteFile("wide.yaml", []byte("gates: [{max_regression: 50%}]"), 0o644))
	runAll(t, []commandCase{
		{"init", 0, "Wrote plan.yaml"},
		{"init", 2, "exists"},
		{"init vlm", 2, `did you mean "vllm"`},
		{"validate plan.yaml --noise 8%", 0, "smallest threshold"},
		{"validate plan.yaml --noise 8", 2, "with its sign"},
		{"validate wide.yaml", 2, "wide.yaml:1:1: the plan needs version: 1"},
		{"validate", 2, "See orchestrator validate --help"},
		{"workloads plan.yaml nolane", 2, "no lane is named"},
		{"submit plan.yaml --detach", 2, "--detach needs a named controller"},
		{"bench --url http://127.0.0.1:1 --print-plan", 0, "name: bench"},
		{"bench --print-plan", 2, "bench needs --url"},
		{"agent", 2, "needs --controller"},
		{"controller --lease 1ms", 2, "at least 1s"},
		{"analyze bundle.zip --format pdf", 2, "expected one of text, json, markdown, summary, html"},
		{"analyze bundle.zip --out res", 1, "slower"},
		{"analyze bundle.zip --plan wide.yaml --json", 0, `"gates_chosen_afterwards": true`},
		{"analyze plan.yaml", 2, "neither a whole bundle nor JSON"},
	})
	saved, err := filepath.Glob("res/*")
	Must(t, err)
	Equal(t, "files", strings.Join(saved, " "),
		"res/analysis.json res/junit.xml res/report.html res/report.md res/report.txt res/summary.md")
}

func TestNoFlagIsDroppedInSilence(t *testing.T) {
	t.Chdir(t.TempDir())
	const bench = "bench --print-plan --url http://a "
	runAll(t, []commandCase{
		{bench + "--url http://b", 0, `name: server-2 url: "http://b"`},
		{bench + "--model m --model n", 2, "once for each --url"},
		{bench + "--requests 8 --requests=9", 0, "--requests was given more than once"},
		{bench + "--rate inf", 0, "closed loop"},
		{bench + "--rate nan", 2, "numbers above 0"},
		{bench + "--rate 1 --concurrency 2", 2, "not both"},
		{"init vllm --engine sglang", 2, "give one engine"},
		{"init vllm", 0, "Wrote"},
		{"validate plan.yaml --set model=a --set model=b", 0, "--set model was given more than once"},
	})
	_, printed := run(t, bench+"--rate 1 --rate 2 --warmup 1 --warmup 1")
	Says(t, printed, "rate: [1,2]")
	Omits(t, printed, "more than once")
}

func TestValidateDoesNotPrintACredential(t *testing.T) {
	t.Chdir(t.TempDir())
	Must(t, os.WriteFile("plan.yaml", []byte(`
version: 1
arms: [{name: a, command: "serve --port ${port} --api-key hunter2", env: {HF_TOKEN: hunter3}}]
lanes: [{name: l, workload: {use: synthetic}}]`), 0o644))
	code, printed := run(t, "validate plan.yaml")
	Equal(t, "the exit code", code, exitPass)
	Says(t, printed, "command, env HF_TOKEN", "${secret:NAME}")
	Omits(t, printed, "hunter")
}

func TestASignalEndsACommandThatIsBusyReading(t *testing.T) {
	for _, command := range []string{"validate", "submit", "analyze"} {
		pipe := filepath.Join(t.TempDir(), "endless")
		Must(t, syscall.Mkfifo(pipe, 0o600))
		ctx, interrupt := context.WithCancelCause(t.Context())
		interrupt(errInterrupted)
		code, message := outcome(execute(ctx, []string{command, pipe}))
		Equal(t, command, code, exitCouldNotRun)
		Says(t, message, "interrupted")
	}
}
