package e2e

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTwoURLsAreComparedAndTheFilesWrittenThoughNobodyReads(t *testing.T) {
	r := newRig(t)
	r.setenv("FIRST", r.simulator())
	r.setenv("SECOND", r.simulator())
	r.shell(`(
		code=0
		orchestrator bench --url "$FIRST" --url "$SECOND" --rate inf --concurrency 2 --requests 2 --warmup 0 \
			--prompt-tokens 32 --output-tokens 2 --out res 2>&1 || code=$?
		echo $code > code
	) | true`)
	Equal(t, "the exit code", r.read("code"), "0\n")
	Says(t, r.read("res/report.txt"), "server-1", "server-2")
	lane := r.document(0, "analyze", "res/bundle.zip").Lanes["bench"]
	Equal(t, "streams", lane.Concurrency, 2)
	Equal(t, "pairs", len(lane.Pairs), 8)
}
