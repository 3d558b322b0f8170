package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestACrashShowsItsFirstCauseAndALogInOrder(t *testing.T) {
	Slow(t)
	r := newRig(t)
	script := r.write("crash.sh", `
seq 20000
echo 'ERROR CUDA out of memory. Tried 2 GiB' >&2
for frame in $(seq 20); do printf '  File %0300d\n' $frame >&2; done
echo 'RuntimeError: worker failed' >&2
exit 1`)
	d := r.document(4, "submit", r.plan("arms: [{name: a, command: [sh, %s]}]\nlanes: [%s]", script, tiny))
	Says(t, r.ok("report"), "CUDA out of memory. Tried 2 GiB")
	Says(t, d.Failures[0].LogTail, "bytes left out …] ERROR CUDA out of memory. Tried 2 GiB [… ", "worker failed")
	log := r.ok("logs", d.ID, "1-a")
	Equal(t, "the error follows the burst", strings.Index(log, "ERROR") > strings.Index(log, "20000\n"), true)
}

func TestProgressShowsTheErrorOfAHealthyServer(t *testing.T) {
	Slow(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost {
			http.Error(w, "no_chat_template", http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	r := newRig(t)
	f := r.fleet()
	f.join("one")
	id := f.detach(r.plan(`
arms: [{name: a, url: %s, model: m, setup: [sh, -c, 'while sleep 0.1; do echo POST; done &']}]
lanes: [%s]`, server.URL, tiny))
	f.awaitPrinted(`(?s)1-a\s+launching.*healthy,\s+but.*500:\s+no_chat_template`, "status", id)
	f.ok("cancel", id)
}
