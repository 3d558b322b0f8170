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
		"CUDA out of memory. Tried 2 GiB": "E0104 CUDA out of memory. Tried 2 GiB\n" + traceback +
			"RuntimeError: worker 0 failed\n",
		"failed: out of memory":            "cudaMalloc failed: out of memory\nerror loading model: no buffer\n",
		"ValueError: no such flag":         "If you run out of memory, lower it\nValueError: no such flag\n",
		"AssertionError":                   traceback + "AssertionError\n",
		"EOFError":                         traceback + "EOFError\n",
		"error loading model: bad magic":   "llama_model_load: error loading model: bad magic\nmain: exiting\n",
		"panicked at src/main.rs:1:1: oh.": "thread 'main' panicked at src/main.rs:1:1: oh.\n",
		"":                                 "WARNING no fast path: ImportError: x\nGET /x 500 Internal Server Error\n",
	} {
		var found errorFinder
		for piece := range slices.Chunk([]byte(log), 7) {
			found.observe(piece)
		}
		Equal(t, "the last error", found.stated(), want)
	}
}

func TestAnExcerptHasTheFirstErrorsAndMarksItsCuts(t *testing.T) {
	frames := strings.Repeat("  File "+strings.Repeat("x", 292)+"\n", 20)
	lastFrames := frames[7*300:]
	for name, c := range map[string]struct{ log, want string }{
		"short": {"loading\nValueError: x\n", "loading\nValueError: x\n"},
		"out of memory": {"loading\nERROR torch.OutOfMemoryError: 2 GiB\n" + frames + "RuntimeError: failed\n",
			"[… 8 bytes left out …]\nERROR torch.OutOfMemoryError: 2 GiB\n[… 2100 bytes left out …]\n" +
				lastFrames + "RuntimeError: failed\n"},
		"repeated": {"KeyError: a\nKeyError: a\nValueError: b\n" + frames,
			"KeyError: a\n[… 12 bytes left out …]\nValueError: b\n[… 2100 bytes left out …]\n" + lastFrames},
		"no error": {frames, "[… 2100 bytes left out …]\n" + lastFrames},
	} {
		excerpt := NewExcerpt()
		for piece := range slices.Chunk([]byte(c.log), 7) {
			_, err := excerpt.Write(piece)
			Must(t, err)
		}
		SameText(t, name, string(excerpt.Bytes()), c.want)
	}
}
