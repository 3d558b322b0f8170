package e2e

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// crashingDeployment starts once the test releases it, and loses rank 1 of a replica when the test says so.
const crashingDeployment = `
server:
  setup: [echo, 'set up']
  roles:
    front: {serves: true, replicas: 2, gpus: 1, after: [worker], command: '` + hostSim + `'}
    worker:
      replicas: 2
      nodes: 2
      command: [sh, -c, 'seq 200; echo "<b>worker ${replica}</b>";
                         until [ -e $ACTOR_DIR/go ]; do sleep 0.05; done; exec ` + hostSim + `']
      follower_command: [sh, -c, 'until [ -e $ACTOR_DIR/crash${replica} ]; do sleep 0.05; done; echo rank down; exit 3']
arms: [{name: a}, {name: b, roles: {worker: {replicas: 3}}}]
placement: {client: apart}
blocks: 1
lanes: [` + tiny + `]`

func TestAGangInABrowser(t *testing.T) {
	b := signedInTab(t)
	b.joinHosts(2)
	id := b.detach(b.plan(crashingDeployment))
	b.open("/experiments/" + id)
	b.awaitText("#progress", "host")
	b.look("gang-waiting")

	b.withGPUs()
	b.startAgent("h3", "--label", "host=h3", "--address", "127.0.0.4", "--gpus-per-agent", "2")
	b.awaitText("#log", "worker/1.1")
	b.follow(`[id="writer-worker/1"]`)
	b.awaitText("#terminal", "<b>worker 1</b>")
	b.holds("$('#terminal').scrollTop > 0")
	launch := b.status(id).Attempts[0].Progress.Incarnation
	Says(t, b.download("#log a[href*='/files/']", id+"-"+launch+"+worker+1.log"), "199\n200\n<b>worker 1</b>")
	b.do("click", ".gang summary", "")
	Says(t, b.text(".gang"), "3 agents on 3 hosts", "127.0.0.4", "leads", "runs processes", "worker/1.1")
	b.look("gang-running")
	b.open("/agents")
	Says(t, b.text("#list"), "127.0.0.4", "runs processes for h")
	b.look("gang-agents")

	b.release()
	b.document(0, "watch", id)
	b.open("/experiments/" + id)
	b.awaitText("iframe", "front/1")
	b.look("gang-finished")

	b.write("crash1", "")
	failed := b.submit(4, b.plan(crashingDeployment))
	log := failed.Failures[0].Incarnation + "/worker/1.1"
	Says(t, b.ok("report", failed.ID), "orchestrator logs "+failed.ID+" "+log)
	b.open("/experiments/" + failed.ID)
	Says(t, b.text("#log"), "Log of "+log, "rank down")
	b.look("gang-failed")
	b.follow(`[id="writer-node/1"]`)
	Says(t, b.text("#terminal"), "set up")
}
