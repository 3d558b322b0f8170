package plans

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const repeatable = `version: 1
vars: {data: one.jsonl, n: 3}
arms: [{name: a, command: x}]
lanes: [{name: l, workload: {use: dataset, with: {path: "${data}"}}, requests: 1}]
`

func TestTheSeedOfARerun(t *testing.T) {
	const drawn = 11
	files := []*pb.File{{Source: "one.jsonl"}}
	for name, c := range map[string]struct {
		more      string
		selection *pb.Selection
		changes   Changes
		want      uint64
	}{
		"the one that was drawn": {want: drawn},
		"a new one":              {more: "seed: 5", changes: Changes{Seed: new(uint64(0))}, want: 0},
		"a variable":             {more: "seed: ${n}", changes: Changes{Set: map[string]string{"n": "4"}}, want: 4},
		"a step's":               {more: "seed: 5", selection: &pb.Selection{Seed: new(uint64(6))}, want: 6},
		"in place of a step's": {
			selection: &pb.Selection{Seed: new(uint64(6))}, changes: Changes{Seed: new(uint64(7))}, want: 7},
	} {
		plan, err := Again(&pb.Plan{Text: []byte(repeatable + c.more), Files: files, Selection: c.selection},
			drawn, c.changes)
		Must(t, err)
		schedule, err := Expand(plan, Options{Seed: 99})
		Must(t, err)
		Equal(t, name, schedule.Seed, c.want)
	}
}

func TestARerunKeepsItsFilesAndFindsNewOnes(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"one.jsonl", "two.jsonl"} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte("{}\n"), 0o600))
	}
	stored := &pb.Plan{Text: []byte(repeatable), Files: []*pb.File{{Source: "one.jsonl", Size: 77}}}
	for data, want := range map[string]string{"one.jsonl": "one.jsonl 77", "two.jsonl": "two.jsonl 3"} {
		plan, err := Again(stored, 1, Changes{Set: map[string]string{"data": data}})
		Must(t, err)
		_, err = Reload(plan, stored, dir, Options{})
		Must(t, err)
		Equal(t, "files", len(plan.Files), 1)
		Equal(t, "the file", fmt.Sprint(plan.Files[0].Source, " ", plan.Files[0].Size), want)
	}
}

func TestANewPatternTakesAllItsFilesAndAnEarlierOneOnlyThoseStored(t *testing.T) {
	dir := t.TempDir()
	Must(t, os.Mkdir(filepath.Join(dir, "c"), 0o700))
	Must(t, os.WriteFile(filepath.Join(dir, "c/a.txt"), nil, 0o600))
	stored := &pb.Plan{Text: []byte(lanePlan("requests: 1") + "vars: {f: 'c/a*', other: 1}\nfiles: ['${f}']")}
	_, err := Load(stored, dir, Options{})
	Must(t, err)
	Must(t, os.WriteFile(filepath.Join(dir, "c/a2.txt"), nil, 0o600))
	for name, want := range map[string]int{"other": 1, "f": 2} {
		plan, err := Again(stored, 1, Changes{Set: map[string]string{name: "c"}})
		Must(t, err)
		schedule, err := Reload(plan, stored, dir, Options{})
		Must(t, err)
		Equal(t, "files after a new "+name, len(schedule.Files), want)
	}
}
