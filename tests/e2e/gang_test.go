package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// hostSim is a simulator that other hosts can reach.
const hostSim = sim + " --host ${host}"

// joinHosts starts an agent for each of so many hosts, h1 and on, which differ by their loopback addresses.
func (f *fleet) joinHosts(count int) {
	f.Helper()
	for number := 1; number <= count; number++ {
		name := fmt.Sprint("h", number)
		f.startAgent(name, "--label", "host="+name, "--address", fmt.Sprint("127.0.0.", 1+number))
	}
	for number := 1; number <= count; number++ {
		f.awaitConnected(fmt.Sprint("h", number))
	}
}

func TestRolesStartInOrderAndFindEachOther(t *testing.T) {
	r := newRig(t)
	r.withGPUs()
	d := r.submit(0, r.plan(`
arms:
  - name: a
    setup: [sh, -c, 'echo "setup on ${gpus}"; echo shared > ${scratch}/note']
    teardown: [sh, -c, 'echo teardown']
    before_phase: [sh, -c, 'echo "before ${lane} at ${url}"']
    roles:
      front:
        serves: true
        after: [worker, store]
        command: [sh, -c, 'cat ${scratch}/ready-*; echo "sees [$CUDA_VISIBLE_DEVICES] $# words: $*"; exec %[1]s', sh,
                  '${each worker --to {url} {port.boot}}']
      worker:
        replicas: 2
        gpus: 1
        command: [sh, -c, 'sleep 0.2; echo worker ${replica} on $CUDA_VISIBLE_DEVICES > ${scratch}/ready-${replica};
                           exec %[1]s']
      store:
        command: [sh, -c, 'echo "$(cat ${scratch}/note) store is up"; exec sleep 600']
        ready: {log: store is up$}
lanes: [%s]`, sim, tiny))
	Equal(t, "completed", d.Lanes["tiny"].Arms["A"].Requests.Completed, 3)
	Says(t, r.ok("logs", d.ID, "1-a/front"), "worker 0 on 0\nworker 1 on 1\nsees [] 6 words: --to http://127.0.0.1:")
	Says(t, r.ok("logs", d.ID, "1-a/store"), "shared store is up")
	Says(t, r.ok("logs", d.ID), "setup on 0,1", "before tiny at http://127.0.0.1:", "teardown")
}

func TestTheFirstProcessToDieIsNamed(t *testing.T) {
	for name, c := range map[string]struct{ worker, ready, says string }{
		"before it is ready": {
			"echo RuntimeError: no memory; exit 7", "/health",
			"process worker/0 of arm a exited with status 7, after it logged: RuntimeError: no memory",
		},
		"while the rest are measured": {
			"until [ -e $ACTOR_DIR/measuring ]; do sleep 0.05; done; kill -SEGV $$", "none",
			"process worker/0 of arm a was ended by signal 11",
		},
		"by never being ready": {"exec sleep 600", "tcp", "process worker/0: the server was not ready within 1s"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			timeout := map[bool]string{true: "1s", false: "1m"}[c.ready == "tcp"]
			d := r.submit(4, r.plan(`
arms:
  - name: a
    ready_timeout: %s
    before_phase: [sh, -c, 'touch $ACTOR_DIR/measuring']
    roles:
      front: {serves: true, after: [worker], command: '%s'}
      worker: {command: [sh, -c, '%s'], ready: %s}
lanes: [{name: l, %s, duration: 1m}]`, timeout, sim, c.worker, c.ready, oneToken))
			Says(t, messagesOf(d, "launch_failed"), c.says)
		})
	}
}

func TestPerGPUAgentsServeAnArmOfSeveralGPUs(t *testing.T) {
	r := newRig(t)
	r.withGPUs()
	f := r.fleet()
	f.startAgent("a")
	d := f.submit(0, f.plan(`
arms: [{name: a, gpus: 2, command: [sh, -c, 'echo "sees $CUDA_VISIBLE_DEVICES"; exec %s']}]
blocks: 2
lanes: [%s]`, sim, tiny))
	Says(t, f.ok("logs", d.ID), "sees 0,1")
	Equal(t, "GPUs that were read", len(d.Lanes["tiny"].Incarnations[0].Phases[0].GPUs), 2)
	for _, attempt := range f.status(d.ID).Attempts {
		Equal(t, "state", attempt.State, experiment.AttemptComplete)
		Equal(t, "members", len(attempt.Gang.Nodes[0].Members), 2)
	}
}

// overTwoHosts has a model on two hosts and the client on a third. Its rank 0 waits until the test releases it.
const overTwoHosts = `
arms:
  - name: a
    build: [sh, -c, 'echo built > made']
    artifacts: ['${scratch}/*.txt']
    roles:
      model:
        serves: true
        nodes: 2
        command: [sh, -c, 'echo ${launch_id} >> $ACTOR_DIR/launches; echo ${host} > ${scratch}/rank.txt;
                           until [ -e $ACTOR_DIR/go ]; do sleep 0.05; done; exec ` + hostSim + `']
        follower_command: [sh, -c, 'echo $(cat ${build}/made) rank ${rank} of ${nodes} on ${host}
                                         joins ${leader.host};
                                    echo ${host} > ${scratch}/rank.txt; exec sleep 600']
placement: {client: apart}
blocks: 1
lanes: [` + tiny + `]`

func TestPromiseAGangNeedsNoControllerOnceItHasMet(t *testing.T) {
	f := newRig(t).fleet()
	f.joinHosts(3)
	id := f.detach(f.plan(overTwoHosts))
	f.awaitLaunches(1)
	gang := f.status(id).Attempts[0].Gang
	f.killController()
	f.release()
	f.awaitAttemptEnd(gang.Nodes[0].Members[0].Name)
	f.startController()
	d := f.document(0, "watch", id, "--out", "out")
	Equal(t, "attempts", len(f.status(id).Attempts), 1)
	Equal(t, "launches", f.launches(), len(d.Provenance.Incarnations))

	places := gang.Layouts[0].Processes
	first, second := gang.Nodes[places[0].Node], gang.Nodes[places[1].Node]
	Says(t, f.ok("logs", id, "1-a/model/0.1"), "built rank 1 of 2 on "+second.Address+" joins "+first.Address)
	Equal(t, "the client's host runs a rank", places[0].Node == 0 || places[1].Node == 0, false)
	for _, node := range []*pb.Node{first, second} {
		artifact := f.shell("cat out/artifacts/*/*/1-a/" + node.Host + "/rank.txt")
		Equal(t, "the artifact of "+node.Host, artifact, node.Address+"\n")
	}
}

func TestPromiseALostMemberCostsItsGangOneAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		signal syscall.Signal
		state  string
	}{"killed": {syscall.SIGKILL, "lost"}, "told to stop": {syscall.SIGTERM, "cancelled"}} {
		t.Run(name, func(t *testing.T) {
			Slow(t)
			f := newRig(t).fleet()
			f.joinHosts(4)
			id := f.detach(f.plan(overTwoHosts))
			f.awaitLaunches(1)
			gang := f.status(id).Attempts[0].Gang
			follower := gang.Nodes[gang.Layouts[0].Processes[1].Node].Members[0].Name
			f.agents[follower].signal(c.signal)
			f.awaitLaunches(2)
			f.release()
			f.document(0, "watch", id)
			attempts := f.status(id).Attempts
			Equal(t, "attempts", len(attempts), 2)
			Equal(t, "the first", experiment.AttemptStateName(attempts[0].State), c.state)
			Says(t, attempts[0].Reason, follower)
			Equal(t, "ranks that are left", strings.Join(f.running("sleep 600"), ""), "")
		})
	}
}
