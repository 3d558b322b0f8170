package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// oneSlowWorker overloads one worker of four in arm slow, whose queue then grows all through a launch. That worker
// logs a line with a secret and markup once the load has begun.
const oneSlowWorker = `
server:
  env: {DB_PASSWORD: hunter2-hunter2, SLOW: none}
  before_phase: [touch, '${scratch}/measuring']
  roles:
    worker:
      serves: true
      replicas: 4
      command:
        - sh
        - -c
        - |
          gap=1ms
          if [ ${replica} = $SLOW ]; then
            gap=100ms
            (until [ -e ${scratch}/measuring ]; do sleep 0.05; done
             sleep 1; echo "WARNING <b>$DB_PASSWORD</b> is slow") &
          fi
          exec ` + hostSim + ` --slots 1 --token-gap $gap
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 4}}, rate: 20, duration: %s}]
`

const slowArm = `{name: slow, env: {SLOW: "2"}}`

func TestEachProcessOfAGangIsOnTheTimeAxis(t *testing.T) {
	Slow(t)
	r := newRig(t)
	f := r.fleet()
	f.joinHosts(1)
	f.withGPUs()
	f.startAgent("h2", "--label", "host=h2", "--address", "127.0.0.3", "--gpus-per-agent", "2")
	d := f.submit(0, f.plan(oneSlowWorker+`
placement: {client: apart}
arms:
  - name: slow
    env: {SLOW: "2"}
    roles: {holder: {gpus: 1, command: [sleep, "600"], ready: none}}`, "2500ms"))

	timeline := d.Lanes["l"].Arms["A"].Timeline
	most := func(name, process string) float64 {
		return slices.Max(append(timeline.Find(name, process).Known(), -1))
	}
	Equal(t, "the process that is least like its peers", timeline.Processes[0], "worker/2")
	AtLeast(t, "its queue", most(metric.GaugeWaiting, "worker/2"), 1)
	AtLeast(t, "its e2e", most(metric.E2E.Name, "worker/2"), 0.3)
	AtLeast(t, "in flight", most(document.SeriesInFlight, ""), 2)
	for replica := range 4 {
		process := fmt.Sprint("worker/", replica)
		AtLeast(t, "running in "+process, most(metric.GaugeRunning, process), 0)
		AtLeast(t, "CPU of "+process, most(document.SeriesCPU, process), 1e-5)
		AtLeast(t, "memory of "+process, most(document.SeriesMemory, process), 1)
		Equal(t, "GPU power of "+process, most(document.SeriesGPUPower, process), -1)
	}
	Equal(t, "GPU power", most(document.SeriesGPUPower, "holder/0"), 300)
	at := slices.IndexFunc(timeline.Log, func(l document.LogLine) bool { return l.Level == document.LevelWarning })
	Equal(t, "the warning's process", timeline.Log[at].Process, "worker/2")
	Says(t, timeline.Log[at].Text, "WARNING <b>", "</b> is slow")
	Omits(t, timeline.Log[at].Text, "hunter2")

	f.ok("export", "--format", "bundle", "--out", "bundle.zip")
	again, err := json.Marshal(f.document(0, "analyze", "bundle.zip").Lanes["l"].Arms["A"].Timeline)
	Must(t, err)
	first, err := json.Marshal(timeline)
	Must(t, err)
	SameText(t, "the bundle's timeline", string(again), string(first))
}

func TestAPageThatHangsUnderLoadCostsOnlyItsGauges(t *testing.T) {
	Slow(t)
	r := newRig(t)
	var hung atomic.Int32
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.RawQuery != "" && strings.Contains(r.read("phase"), "began") {
			hung.Add(1)
			<-request.Context().Done()
			return
		}
		fmt.Fprint(w, "vllm:num_preemptions_total 0\nvllm:num_requests_running 1\n")
	}))
	t.Cleanup(page.Close)
	d := r.submit(0, r.plan(`
arms: [{name: a, command: '%s', metrics: [%q], before_phase: [sh, -c, 'echo began > $ACTOR_DIR/phase']}]
lanes: [{name: l, %s, duration: 2500ms}]`, sim, page.URL, oneToken))
	timeline := d.Lanes["l"].Arms["A"].Timeline
	AtMost(t, "readings begun", hung.Load(), 1)
	Equal(t, "gauges", len(timeline.Find(metric.GaugeRunning, "").Values), 0)
	AtLeast(t, "seconds with CPU time", len(timeline.Find(document.SeriesCPU, "").Known()), 1)
	Omits(t, d.Warnings, page.URL, "counters")
}

func TestTheTimeAxisInABrowser(t *testing.T) {
	b := signedInTab(t)
	b.joinHosts(1)
	running := b.detach(b.plan(oneSlowWorker+"arms: ["+slowArm+"]", "10m"))
	b.open("/experiments/" + running)
	b.awaitText(".live", "Requests waiting in the engine: slow (1-a)")
	b.awaitText(".live", "</b> is slow")
	Says(t, b.text(".live"), "worker/2", "Requests in flight", "CPU cores busy")
	drawn := b.evaluate("$('.live').innerHTML")
	Await(t, "the charts move on", func() bool { return b.evaluate("$('.live').innerHTML") != drawn })
	b.look("live")
	b.ok("cancel", running)
	Await(t, "the charts go", func() bool { return b.evaluate("!$('.live')") == "true" })

	b.start("submit", b.plan(oneSlowWorker+"blocks: 1\narms: [{name: even}, "+slowArm+"]", "2500ms"), "--out", "time").
		exits(0)
	Says(t, b.inspect("time")["paper"].Text,
		"Over time", "at the start", "Requests waiting in the engine: slow", "/worker/2 and 1 more", "</b> is slow")
	Says(t, b.ok("explain"), "Over time", "Processes during l", "worker/2", "</b> is slow")
}
