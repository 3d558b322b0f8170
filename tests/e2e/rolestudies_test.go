package e2e

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// slotted is a deployment whose workers each serve one request at a time, so that its speed follows their number.
const slotted = `
vars: {workers: 1, ttft: 40ms}
server:
  roles:
    worker:
      serves: true
      replicas: ${workers}
      command: ${orchestrator} sim --port ${port} --slots 1 --ttft ${ttft}
canary: false
`

const fourStreams = "lanes: [{name: l, " + oneToken + ", concurrency: 4, requests: 4, warmup: 0}]\n"

func TestTheReplicasExampleFindsTwoFasterThanOne(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	plan := r.example("replicas")[0]
	Says(t, r.ok("validate", plan), "2 replicas", "a block needs a gang of at least 1 host")
	Says(t, r.ok("submit", plan), "faster than one on end-to-end latency", `"two" passes, and is better`)
	Says(t, r.ok("compare", "--baseline", "latest:one", "--candidate", "latest:two"), "roles.worker.size")
}

func TestRolesShareTheirArmsBuild(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
server:
  env: {ADDRESS: "${url}"}
  build: [sh, -c, "echo one >> $ACTOR_DIR/builds; ln -s ${orchestrator} engine"]
  roles:
    worker: {serves: true, replicas: 2, command: "${build}/engine sim --port ${port} --ttft 1ms"}
    spare: {command: "${build}/engine sim --port ${port}"}
arms: [{name: a}]
canary: false
lanes: [`+tiny+`]`))
	Equal(t, "builds", r.builds(), "one")
	Equal(t, "completed", d.Lanes["tiny"].Arms["A"].Requests.Completed, 3)
}

func TestTuningFindsTheNumberOfReplicas(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	plan := r.plan(slotted + fourStreams + "arms: [{name: first}, {name: m, matrix: {workers: [2, 4]}}]")
	winner := r.winnerOf(r.study(0, "tune", plan, "--max-launches", "24"))
	Equal(t, "the winner's replicas", winner.Roles[0].Replicas, 4)
	Says(t, r.ok("report"), "The winner's roles", "# worker (4 replicas): ${orchestrator} sim")
}

func TestBisectingAValueOfARole(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	plan := r.plan(slotted + fourStreams + "arms: [{name: a, vars: {workers: 2}}]")
	d := r.study(0, "bisect", plan, "--var", "ttft", "--values", r.write("values", "10ms\n10001us\n40ms\n40001us"))
	Equal(t, "culprit", r.culpritOf(d), "40ms")
}

func TestASearchFindsTheCapacityOfAllReplicas(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	d := r.submit(0, r.plan(slotted+`
arms: [{name: a, vars: {workers: 3, ttft: 100ms}}]
lanes: [{name: l, `+oneToken+`, concurrency: search, requests: {per_stream: 4}, slo: {ttft: 170ms}}]`))
	// It lies between the last level that held and the first that did not.
	Near(t, "capacity", d.Lanes["l"].Incarnations[0].Search.Capacity, 3.5, 0.5)
}
