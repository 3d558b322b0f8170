package report

import (
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTheSentenceOnWhatChanged(t *testing.T) {
	type changes = []document.SettingChange
	of := func(kind, name, baseline, value string) document.SettingChange {
		return document.SettingChange{Kind: kind, Name: name, Baseline: baseline, Value: value}
	}
	flag := of("argument", "--max-num-seqs", "16", "2")
	script := document.SettingChange{Name: "script", Baseline: "a.sh", Value: "a.sh", Indirect: true}
	inWorker := document.SettingChange{Name: "-t", Value: "1", Processes: []string{"worker/3"}}
	folder := "/" + strings.Repeat("é", 40) + "/"
	for want, given := range map[string]changes{
		"":                         nil,
		"max_num_seqs 16 → 2":      {flag, script, {Name: "max_num_seqs", SameAs: flag.Name}},
		"script (other contents)":  {script},
		"-t unset → 1 in worker/3": {inWorker},
		"-t 4 → 32":                {of("argument", "-t", "1, 4", "1, 4, 32")},
		"THREADS 8 → 8 and 1":      {of("env", "THREADS", "8", "8, 1")},
		"THREADS 8, 4 → 8, 1":      {of("env", "THREADS", "8, 4", "8, 1")},
		"--no-mmap added, triton removed": {
			of("argument", "--no-mmap", "", "(set)"), of("package", "triton", "3", ""),
		},
		"KEY (value hidden)":                 {of("env", "KEY", document.Hidden, document.Hidden)},
		"-m …smol-Q4.gguf → …smol-Q8_0.gguf": {of("argument", "-m", folder+"smol-Q4.gguf", folder+"smol-Q8_0.gguf")},
		"a 1 → 2, b 1 → 2, block_size 16 → 64, and 2 more": {
			of("package", "a", "1", "2"), of("package", "b", "1", "2"), of("package", "c", "1", "2"),
			of("package", "d", "1", "2"), of("config", "block_size", "16", "64"),
		},
	} {
		if want != "" {
			want = "Changed: " + want + "."
		}
		Equal(t, "sentence", changedSentence(given), want)
	}
}
