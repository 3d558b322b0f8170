package report

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestArmsDifferRoleByRole(t *testing.T) {
	arm := func(prefills uint32, prefillBatch, decodeBatch string) *document.Arm {
		return &document.Arm{Roles: []document.Role{
			{Name: "prefill", Replicas: prefills, Nodes: 1, GPUs: 4, Command: []string{"serve", "-b", prefillBatch}},
			{Name: "decode", Replicas: 1, Nodes: 2, Command: []string{"serve", "-b", decodeBatch}},
			{Name: "router", Replicas: 1, Nodes: 1, Command: []string{"route", "${each decode -w {url}}"}},
		}}
	}
	r := result{&document.Document{Arms: map[string]*document.Arm{"A": arm(1, "8", "64"), "B": arm(2, "64", "8")}}}
	Equal(t, "B's own", fmt.Sprintf("%q", r.ownSettings()["B"]),
		`["[prefill] 2 replicas × 4 GPUs -b 64" "[decode] -b 8"]`)
	Equal(t, "A's server", serverOf(r.Arms["A"]), "prefill (1 replica × 4 GPUs): serve -b 8; "+
		"decode (1 replica × 2 nodes): serve -b 64; router (1 replica): route ${each decode -w {url}}")
}
