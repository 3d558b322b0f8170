package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// samplingPlan needs no switch in the product, since its first arm has a page without gauges. It takes that arm's
// server and page, the other's server, the launch mode, the number of blocks and the lane's keys.
const samplingPlan = `
arms: [{name: unsampled, %s, metrics: [%q]}, {name: sampled, %s}]
canary: false
launch: %s
blocks: %d
lanes: [{name: l, %s}]`

// samplingTrial compares a server that is sampled with one that is left alone.
type samplingTrial struct {
	name, unsampled, sampled, launch, lane string
	blocks                                 int
}

// samplingCost leaves the processes unread too, since an arm at a url has none.
func samplingCost(l *lab) {
	l.startAgents(1)
	const times = " --ttft 50ms --token-gap 10ms"
	// A launched server has a session of its own, and Linux shares busy cores out by session.
	_, address := l.listen("setsid", append([]string{l.binary}, strings.Fields("sim --port 0"+times)...)...)
	l.try(samplingTrial{
		name: "the simulator", launch: separate, blocks: 8,
		unsampled: fmt.Sprintf("url: 'http://%s'", address),
		sampled:   "command: '${orchestrator} sim --port ${port}" + times + "'",
		lane:      "workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 32}}, rate: 40, duration: 2s",
	})
}

// samplingCostOnLlama has the launches take turns by the request, which leaves the least of the host's noise.
func samplingCostOnLlama(l *lab) {
	command := l.llama()
	if command == "" {
		return
	}
	command += " --metrics"
	url := l.serve("exec " + command)
	l.timeReading("llama-server", url, "/metrics")
	server := fmt.Sprintf("command: %q", command)
	l.try(samplingTrial{
		name: "llama-server", unsampled: server, sampled: server, launch: together, blocks: 6,
		lane: "workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 32}}, warmup: 2, requests: 100",
	})
}

func samplingCostOnVLLM(l *lab) {
	program, err := exec.LookPath(filepath.Join(os.Getenv("ORCHESTRATOR_TEST_ENGINES"), "vllm/bin/vllm-serve"))
	if err != nil {
		fmt.Fprintln(os.Stderr, "skipped a benchmark:", err)
		return
	}
	l.startAgents(1)
	url := l.serve(fmt.Sprintf("exec '%s' --port ${port}", program))
	l.timeReading("vLLM", url,
		"/metrics/?name[]=vllm:num_requests_running&name[]=vllm:num_requests_waiting&name[]=vllm:kv_cache_usage_perc")
	server := fmt.Sprintf("url: %q", url)
	l.try(samplingTrial{
		name: "vLLM", unsampled: server, sampled: server, launch: separate, blocks: 4,
		lane: "workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 16}}, concurrency: 4, requests: 4",
	})
}

// serve runs a shell's command with a free ${port}, and returns the server's URL once it is healthy.
func (l *lab) serve(command string) (url string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	check(listener.Close())
	l.start(nil, "sh", "-c", fmt.Sprintf("port=%d; %s", listener.Addr().(*net.TCPAddr).Port, command))
	url = "http://" + listener.Addr().String()
	for l.fetch(url+"/health") != nil {
		check(l.ctx.Err())
		time.Sleep(100 * time.Millisecond)
	}
	return url
}

// fetch asks as the sampler does: on a new connection, and with no compression.
func (l *lab) fetch(url string) error {
	request := must(http.NewRequestWithContext(l.ctx, http.MethodGet, url, nil))
	request.Header.Set("Accept-Encoding", "identity")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// timeReading bounds what a reading takes from an idle server and its client together, far closer than latencies can.
func (l *lab) timeReading(server, url, gauges string) {
	const readings = 51
	var own, whole []float64
	timed := func(address string) float64 {
		began := time.Now()
		check(l.fetch(address))
		return time.Since(began).Seconds()
	}
	for range readings {
		own = append(own, timed(url+gauges))
		whole = append(whole, timed(url+"/metrics"))
	}
	slices.Sort(own)
	slices.Sort(whole)
	l.print(result{
		what: "A reading of " + server + "'s gauges", product: ms(own[readings/2]),
		floor: "the whole page: " + ms(whole[readings/2]), target: "under 5 ms", met: own[readings/2] < 0.005,
	})
}

func (l *lab) try(trial samplingTrial) {
	plan := fmt.Sprintf(samplingPlan,
		trial.unsampled, l.fixedServer()+"/metrics", trial.sampled, trial.launch, trial.blocks, trial.lane)
	d, _ := l.await(l.submit(plan))
	lane := d.Lanes["l"]
	isSampled := func(arm string) bool { return len(lane.Arms[arm].Timeline.Find("running_requests", "").Values) > 0 }
	if isSampled("A") || !isSampled("B") {
		check(fmt.Errorf("on %s, not just the second arm was sampled", trial.name))
	}
	for _, effect := range lane.Effects {
		if slices.Contains([]string{"ttft", "tpot", "e2e"}, effect.Metric) {
			l.print(result{
				what:    fmt.Sprintf("Sampling's effect on %s, %s, %d pairs", effect.Metric, trial.name, effect.Pairs),
				product: fmt.Sprintf("%+.2f%% (%+.2f to %+.2f)", effect.Estimate, effect.Low, effect.High),
				floor:   figure.Of(effect.Baseline, effect.Metric),
				target:  "within 1%", met: effect.Low > -1 && effect.High < 1,
			})
		}
	}
	l.weighSamples(trial.name, d)
}

// weighSamples sets them against the sampled arm's rows. Its logs and other records would only lower the share.
func (l *lab) weighSamples(server string, d *document.Document) {
	isSampled := map[string]bool{}
	for _, launch := range d.Lanes["l"].Incarnations {
		isSampled[launch.Incarnation] = launch.Arm == "B"
	}
	stored := must(l.Download(l.ctx, d.ID, false))
	defer stored.Close()
	var added, rest int
	for _, attempt := range stored.Snapshot.Attempts {
		for record, err := range stored.Records(attempt) {
			check(err)
			switch {
			case !isSampled[record.Incarnation]:
			case record.GetSamples() != nil:
				added += proto.Size(record)
			case record.GetPhaseEnd() != nil:
				added += proto.Size(&pb.PhaseEnd{Processes: record.GetPhaseEnd().Processes})
			case record.GetRow() != nil:
				rest += proto.Size(record)
			}
		}
	}
	share := float64(added) / float64(rest)
	l.print(result{
		what: "Samples stored, " + server, product: fmt.Sprintf("%d bytes, %.2f%%", added, 100*share),
		floor: fmt.Sprintf("%d bytes of rows", rest), target: "under 5%", met: share < 0.05,
	})
}
