package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// directChanges leaves out those that only come with others.
func directChanges(d *document.Document) string {
	var all []string
	for _, c := range d.Diagnosis.Changes {
		if !c.Indirect {
			all = append(all, fmt.Sprintf("%s %s %s>%s%v", c.Kind, c.Name, c.Baseline, c.Value, c.Processes))
		}
	}
	return strings.Join(all, "; ")
}

func TestWhatAWrapperChangesIsFoundAndItsSecretsAreNotStored(t *testing.T) {
	r := newRig(t)
	r.write("a.sh", `export DB=swordfish RUN=$$ OMP_NUM_THREADS=4; exec "$1" sim --seed 1 --port $2 --ttft 2ms`)
	r.write("b.sh", `export DB=marlinfish RUN=$$; env OMP_NUM_THREADS=1 "$1" sim --seed 1 --port=$2 --ttft=3ms; true`)
	d := r.submit(0, r.plan(`
arms:
  - {name: a, command: 'sh a.sh ${orchestrator} ${port}'}
  - {name: b, command: 'sh b.sh ${orchestrator} ${port}'}
blocks: 1
canary: false
lanes: [%s]`, tiny))
	Equal(t, "changes", directChanges(d),
		"argument --ttft 2ms>3ms[]; env OMP_NUM_THREADS 4>1[]; env DB (hidden)>(hidden)[]")
	Says(t, r.ok("explain", d.ID), "OMP_NUM_THREADS", "value hidden")

	stored := r.shell(`cat $(find "$ORCHESTRATOR_DATA" -type f -name '*.db')`)
	Says(t, stored, "OMP_NUM_THREADS")
	Omits(t, stored, "swordfish", "marlinfish")
}

func TestAChangeInOneReplicaNamesIt(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
server:
  roles:
    worker:
      serves: true
      replicas: 2
      command: [sh, -c, 'test ${replica} = $SLOW && export GOMP_SPINCOUNT=1; unset SLOW; exec %s']
arms: [{name: a, env: {SLOW: none}}, {name: b, env: {SLOW: "1"}}]
blocks: 1
canary: false
lanes: [%s]`, sim, tiny))
	Equal(t, "changes", directChanges(d), "env GOMP_SPINCOUNT >1[worker/1]")
}
