package plans

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func expandTogether(t *testing.T, selection *pb.Selection, keys string) *pb.Schedule {
	t.Helper()
	text := "version: 1\nlaunch: together\n" +
		"lanes: [{name: l, workload: {use: synthetic}, concurrency: 2, requests: 2}]\n"
	s, err := Expand(&pb.Plan{Text: []byte(text + keys), Selection: selection}, Options{})
	Must(t, err)
	return s
}

func TestWhichPlansLaunchTogether(t *testing.T) {
	const pair = "server: {command: serve}\narms: [{name: a}, {name: b}]"
	Equal(t, "a pair", expandTogether(t, nil, pair).Together, true)
	Equal(t, "a smoke run, to see them fit", expandTogether(t, &pb.Selection{Smoke: true}, pair).Together, true)
	Equal(t, "a ranking", expandTogether(t, &pb.Selection{Once: true}, pair).Together, false)
	Equal(t, "one arm", expandTogether(t, nil, "arms: [{name: a, command: serve}]").Together, false)
}

func TestWarningsOfLaunchingTogether(t *testing.T) {
	const (
		setups = "server: {command: serve}\narms: [{name: a}, {name: b, setup: limit}]\n"
		energy = "server: {command: serve, gpus: 1}\narms: [{name: a}, {name: b}]\n" +
			"gates: [{metric: joules_per_token, max_regression: 5%}]\n"
	)
	for keys, want := range map[string]string{
		setups:                            "accept: [shared_setup]",
		setups + "accept: [shared_setup]": "",
		energy:                            "have no joules_per_token",
		energy + "placement: {gpus: 2}":   "",
	} {
		warnings := strings.Join(expandTogether(t, nil, keys).Warnings, "\n")
		warns := strings.Contains(warnings, "up at once") || strings.Contains(warnings, "launched together")
		Equal(t, keys+" warns", warns, want != "")
		Says(t, warnings, want)
	}
}
