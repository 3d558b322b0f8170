package deploy

import (
	"slices"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTheErrorThatEndedAServerIsFound(t *testing.T) {
	const (
		traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n" +
			"    raise ValueError(\"x: y\")\n"
		dead = "(APIServer) ERROR engine.EngineDeadError: EngineCore encountered an issue. See stack trace\n"
	)
	for want, log := range map[string]string{
		"error: unrecognized arguments: --old": "usage: serve [-h]\n" + strings.Repeat("  [--on-error MODE]\n", 60) +
			"serve: error: unrecognized arguments: --old",
		"KeyError: 'slot'": "Scheduler hit an exception: " + traceback + "KeyError: 'slot'\n\nReceived sigquit\n",
		"torch.OutOfMemoryError: CUDA out of memory.": "ImportError: no optional kernels\n" + traceback +
			"\x1b[31m(EngineCore)\x1b[0m ERROR [core.py:1] torch.OutOfMemoryError: CUDA out of memory.\r\n" +
			strings.Repeat(traceback+dead, 300),
		"AssertionError":                   traceback + "AssertionError\n",
		"EOFError":                         traceback + "EOFError\n",
		"error loading model: bad magic":   "llama_model_load: error loading model: bad magic\nmain: exiting\n",
		"panicked at src/main.rs:1:1: oh.": "thread 'main' panicked at src/main.rs:1:1: oh.\n",
		"":                                 "WARNING no fast path: ImportError: x\nGET /x 500 Internal Server Error\n",
	} {
		var found lastError
		for piece := range slices.Chunk([]byte(log), 7) {
			found.observe(piece)
		}
		Equal(t, "the last error", found.stated(), want)
	}
}
