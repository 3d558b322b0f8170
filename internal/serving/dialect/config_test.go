package dialect

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestSettingsAreReadFromAStartUpLog(t *testing.T) {
	const engine = "(EngineCore pid=3) INFO [core.py:162] Initializing a V1 LLM engine (v0.36.0) with config: "
	for log, want := range map[string]string{
		engine + "model='a, b', dtype=torch.float32, o=Options(sizes=[1, 2], extra={}), " +
			"c={'mode': <Mode.NONE: 0>, 'cache_dir': '/x', 'p': {'fuse': False}}\r\nnext=line": "[{model a, b} " +
			"{dtype torch.float32} {o.sizes [1, 2]} {o.extra {}} {c.mode <Mode.NONE: 0>} {c.p.fuse False}]",
		engine + "seed=0, cut=Options(a='":                           "[{seed 0} {cut Options(a=}]",
		"INFO non-default args: {'max_num_seqs': 3, 'n': ['smol']}":  "[{max_num_seqs 3} {n ['smol']}]",
		"I system_info: n_threads = 2 (n_threads_batch = 2) / 2 | C": "[{n_threads 2}]",
		"seed=0": "[]",
	} {
		Equal(t, log, fmt.Sprint(LoggedConfig(log)), want)
	}
}
