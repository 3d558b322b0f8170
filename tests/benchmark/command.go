package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// draining is the argument under which this program is the floor, in a process of its own.
const draining = "drain"

// The cores of a server and its client, where each has one.
const (
	clientCore = "0"
	serverCore = "1"
)

// footprint is what a whole command cost, with all its processes.
type footprint struct {
	// medianError is that of ttft, in seconds.
	medianError float64
	cpuSeconds  float64
	megabytes   float64
}

// onClientCore runs a command to its end, and returns its output.
func (l *lab) onClientCore(program string, args ...string) (footprint, []byte) {
	command := exec.CommandContext(l.ctx, "taskset", append([]string{"--cpu-list", clientCore, program}, args...)...)
	command.Dir = l.dir
	var output, messages bytes.Buffer
	command.Stdout = &output
	command.Stderr = &messages
	check(command.Start())
	var f footprint
	stop := every(250*time.Millisecond, func() { f.megabytes = max(f.megabytes, peakOfTree(command.Process.Pid)) })
	err := command.Wait()
	stop()
	if err != nil {
		check(fmt.Errorf("%s: %w\n%s%s", program, err, &messages, output.Bytes()[max(0, output.Len()-4000):]))
	}
	f.cpuSeconds = (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
	return f, output.Bytes()
}

// peakOfTree adds up the peaks of a process and of its descendants, in megabytes.
func peakOfTree(pid int) float64 {
	total := megabytes(pid, peakResident)
	for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		// The thread may have ended.
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += peakOfTree(must(strconv.Atoi(child)))
		}
	}
	return total
}

// bySubmit runs a lane as a user would, with the controller and the agent that the command starts for itself.
func (l *lab) bySubmit(url string, s streams, workload string) footprint {
	const plan = `version: 1
seed: 1
arms: [{name: fixed, url: %q, model: fixed, request: {gap_ms: %d}}]
lanes: [{name: l, warmup: 0, %s}]`
	path := filepath.Join(l.dir, "plan.yaml")
	check(os.WriteFile(path, fmt.Appendf(nil, plan, url, s.Pacing.GapMs, workload), 0o600))
	data := must(os.MkdirTemp(l.dir, "data"))
	defer os.RemoveAll(data)
	f, output := l.onClientCore(l.binary, "submit", "--json", "--data", data, path)
	arm := must(document.Decode(bytes.NewReader(output))).Lanes["l"].Arms["A"]
	checkCompleted("the product", arm.Requests.Attempted-arm.Requests.Failed, s)
	f.medianError = float64(arm.Metrics["ttft"].Median) - firstToken.Seconds()
	return f
}

func checkCompleted(client string, completed int, s streams) {
	if completed != s.requests() {
		check(fmt.Errorf("%s completed %d of %d requests", client, completed, s.requests()))
	}
}

func (l *lab) byFloor(url string, s streams) footprint {
	f, output := l.onClientCore(must(os.Executable()), draining, url, string(must(json.Marshal(s))))
	f.medianError = must(strconv.ParseFloat(string(output), 64))
	return f
}

func runFloor(url, encoded string) {
	var s streams
	check(json.Unmarshal([]byte(encoded), &s))
	fmt.Print(s.byPlainClient(url, drain).medianError)
}

// serverOnItsCore leaves the client's core to the commands, and to the lab's controller, which has nothing to do.
func (l *lab) serverOnItsCore(flags ...string) (url string) {
	args := append([]string{"--cpu-list", serverCore, must(os.Executable()), "serve"}, flags...)
	_, address := l.listen("taskset", args...)
	return "http://" + address
}
