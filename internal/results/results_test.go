package results

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestEveryFormatWritesAndOnlyABBAWarnsOfAStoppingRule(t *testing.T) {
	keys := "blocks: {min: 1, max: 2}\ngates: [{max_regression: 5%}]"
	b := resultstest.Experiment{Slowdowns: []float64{1, 1}, Keys: keys, Artifact: "a trace of chat"}.Bundle(t)
	fileInFolder := map[string]string{"vllm": "002-chat-B.json", "artifacts": "0123456789ab/1-1/1-b/trace.txt"}
	for _, name := range FormatNames() {
		path := filepath.Join(t.TempDir(), "out")
		warned := false
		Must(t, FormatNamed(name).Write(b, Options{Path: path, Warn: func(string) { warned = true }}))
		Equal(t, name+" warns", warned, name == "abba")
		path = filepath.Join(path, fileInFolder[name])
		content, err := os.ReadFile(path)
		Must(t, err)
		if name == "bundle" {
			Says(t, string(content), "SHA256SUMS")
		} else {
			Says(t, string(content), "chat")
		}
	}
}

func TestAnExportThatCanBeOpenedGivesTheSameEffect(t *testing.T) {
	b := resultstest.Experiment{Slowdowns: []float64{1, 1.5}, Keys: "gates: [{max_regression: 5%}]"}.Bundle(t)
	for _, name := range []string{"bundle", "abba"} {
		path := filepath.Join(t.TempDir(), "out")
		Must(t, FormatNamed(name).Write(b, Options{Path: path}))
		saved, err := Open(path)
		Must(t, err)
		d, err := analysis.Analyze(saved.Snapshot, saved.Records)
		Must(t, err)
		Near(t, name, d.Gates[0].Percent, 50, 1e-6)
		Must(t, saved.Close())
	}
}

func TestAnExportToAFolderReplacesTheLastOneAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	earlier := map[string]string{"003-old-C.json": `{"lane":"old","arm":"C"}`, "003-mine-C.json": "{}"}
	for name, content := range earlier {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	Must(t, FormatNamed("vllm").Write(resultstest.Experiment{Slowdowns: []float64{1, 1}}.Bundle(t), Options{Path: dir}))
	names, err := fs.Glob(os.DirFS(dir), "*")
	Must(t, err)
	Equal(t, "files", strings.Join(names, " "), "001-chat-A.json 002-chat-B.json 003-mine-C.json")
}

func TestAFailedWriteLeavesWhatWasThere(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	Must(t, os.WriteFile(path, []byte("before"), 0o644))
	broken := errors.New("broken")
	err := WriteFile(path, Public, func(to io.Writer) error {
		_, err := io.WriteString(to, "half")
		return errors.Join(err, broken)
	})
	Equal(t, "the error is passed on", errors.Is(err, broken), true)
	content, err := os.ReadFile(path)
	Must(t, err)
	Equal(t, "content", string(content), "before")
	entries, err := os.ReadDir(dir)
	Must(t, err)
	Equal(t, "files", len(entries), 1)
}
