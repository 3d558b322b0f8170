package plans

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const disaggregated = "version: 1\n" + oneLane + `
arms:
  - name: disaggregated
    roles:
      prefill: {replicas: 2, gpus: 4, command: "serve --host ${host} --port ${port} --mode prefill"}
      decode:
        nodes: 2
        gpus: 8
        command: serve --host ${host} --port ${port} --rank ${rank} --of ${nodes} --leader ${leader.host}:${leader.port.init}
      router:
        serves: true
        after: [prefill, decode]
        command: route --host ${host} --port ${port} ${each prefill --prefill {url} {port.boot}} --decode ${decode.urls}
placement: {client: apart}
`

func TestRolesExpandInThePlansOrder(t *testing.T) {
	s := expanded(t, disaggregated)
	arm := s.Arms[0]
	got := ""
	for _, r := range arm.Roles {
		got += fmt.Sprintln(r.Name, r.Replicas, r.Nodes, r.Gpus, r.Serves, r.After, r.Ready.GetPage())
	}
	Equal(t, "roles", got, "prefill 2 1 4 false [] /health\ndecode 1 2 8 false [] /health\n"+
		"router 1 1 0 true [prefill decode] \n")
	Equal(t, "the router's lists", fmt.Sprintf("%q", arm.Roles[2].Command[5:]),
		`["${each prefill --prefill {url} {port.boot}}" "--decode" "${decode.urls}"]`)
	Equal(t, "the arm's GPUs", arm.Gpus, 24)
	Equal(t, "one agent's GPUs", s.Placement.MinGpus, 0)
	Equal(t, "client apart", s.Placement.ClientApart, true)
	Equal(t, "fresh tuning", arm.FreshTuning, true)
	Equal(t, "warnings", len(s.Warnings), 0)
}
