package plans

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const basePlan = `version: 1
name: base
vars: {model: small, fields: {a: 1}}
arms: [{name: a}, {name: b}]
server: {command: "serve ${model}", env: {X: "1", Y: "2"}, request: "${fields}"}
blocks: 3
lanes: [{name: l, workload: {use: synthetic}, requests: 5}]
gates: [{metric: ttft, max_regression: 5%}]
`

// loadExtending loads plan.yaml from among files, which are paths and texts in turn.
func loadExtending(t *testing.T, files ...string) (*pb.Plan, *pb.Schedule, error) {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, files[i])), 0o700))
		Must(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	plan, err := Read(filepath.Join(dir, "plan.yaml"))
	Must(t, err)
	plan.FileName = "plan.yaml"
	schedule, err := Load(plan, dir, Options{Seed: 1})
	return plan, schedule, err
}

func TestAPlanThatExtendsOthersIsTheSameAsOneWrittenOut(t *testing.T) {
	plan, got, err := loadExtending(t,
		"plan.yaml", "extends: team/large.yaml\nserver: {env: {Y: '3'}}\ngates: null\n"+
			"lanes: [{name: m, workload: {use: synthetic}, requests: 2}]",
		"team/large.yaml", "\uFEFF---\r\nextends: ../base.yaml\r\nvars: {model: large, fields: {b: '2'}}\r\n",
		"base.yaml", basePlan)
	Must(t, err)
	want := expanded(t, `version: 1
vars: {model: large, fields: {b: "2"}}
arms: [{name: a}, {name: b}]
server: {command: "serve ${model}", env: {X: "1", Y: "3"}, request: "${fields}"}
blocks: 3
lanes: [{name: m, workload: {use: synthetic}, requests: 2}]`)
	Equal(t, "the schedule", got.String(), want.String())
	Equal(t, "the name is not inherited", got.Name, "plan")
	Equal(t, "the stored text, on its own", expanded(t, string(plan.Text)).String(), want.String())
}

func TestABaseInALinkedFolderFindsItsOwnNeighbours(t *testing.T) {
	dir := t.TempDir()
	Must(t, os.MkdirAll(dir+"/checkout/plans", 0o700))
	Must(t, os.Symlink("checkout/plans", dir+"/link"))
	Must(t, os.WriteFile(dir+"/link/team.yaml", []byte("extends: ../base.yaml"), 0o600))
	Must(t, os.WriteFile(dir+"/checkout/base.yaml", []byte(basePlan), 0o600))
	Must(t, os.WriteFile(dir+"/base.yaml", []byte("- another file"), 0o600))
	schedule, err := Load(&pb.Plan{FileName: "plan.yaml", Text: []byte("extends: link/team.yaml")}, dir, Options{})
	Must(t, err)
	Equal(t, "blocks", schedule.MaxRepeats, 3)
}

func TestAFaultOfExtendingNamesItsFileAndLine(t *testing.T) {
	const dataset = "lanes: [{name: l, workload: {use: dataset, with: {path: d.jsonl}}}]"
	for _, c := range []struct{ plan, base, want string }{
		{"extends: lost.yaml", "", "plan.yaml:1:10: cannot extend lost.yaml: no such file"},
		{"extends: x", "", "plan.yaml:1:10: cannot extend x: it is not a regular file"},
		{"extends: [a, b]", "", "extends is the path of one plan"},
		{"extends: ${v}", "", "without variables"},
		{"extends: x/base.yaml", "extends: ../plan.yaml", "the plans extend each other in a loop"},
		{"extends: x/base.yaml", "- a", "plan.yaml:1:10: cannot extend x/base.yaml: it is no plan"},
		{"extends: x/base.yaml", "", "x/base.yaml:1:1: the plan is empty"},
		{"extends: x/base.yaml", "a: 1\nb: [", "x/base.yaml:2:4: not valid YAML"},
		{"extends: x/base.yaml", basePlan + "lanse: 1", "x/base.yaml:9:1: unknown key"},
		{"extends: x/base.yaml\nblocks: many", basePlan, "plan.yaml:2:9: "},
		{"extends: x/base.yaml", twoArms + dataset, "relative to the plan that is submitted, so write x/d.jsonl"},
	} {
		_, _, err := loadExtending(t, "plan.yaml", c.plan, "x/base.yaml", c.base, "x/d.jsonl", "{}")
		Says(t, fmt.Sprint(err), c.want)
	}
	_, err := Expand(&pb.Plan{Text: []byte("extends: base.yaml")}, Options{})
	Says(t, fmt.Sprint(err), "over the API, a plan must be whole")
}
