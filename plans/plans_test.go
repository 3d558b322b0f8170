package plans

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const twoArms = "version: 1\narms: [{name: a, command: serve}, {name: b, command: serve --fast}]\n"

func lanePlan(keys string) string {
	return twoArms + "lanes:\n  - {name: l, workload: {use: synthetic}, " + keys + "}\n"
}

func expanded(t *testing.T, source string, set ...string) *pb.Schedule {
	t.Helper()
	plan := &pb.Plan{FileName: "plan.yaml", Text: []byte(source), Set: map[string]string{}}
	for i := 0; i < len(set); i += 2 {
		plan.Set[set[i]] = set[i+1]
	}
	s, err := Expand(plan, Options{Seed: 1})
	Must(t, err)
	return s
}

func TestLanesExpandToNamesAndPhases(t *testing.T) {
	for _, c := range []struct{ keys, want string }{
		{"requests: 5", "l measured:5;"},
		{
			"concurrency: [1, 4], requests: {per_stream: 8}, warmup: {per_stream: 1}",
			"l/c1 warmup:1 measured:8;l/c4 warmup:4 measured:32;",
		},
		{"rate: [2.5, 10], requests: 3", "l/r2.5 measured:3;l/r10 measured:3;"},
		{"cache: warm, iterations: 2, requests: 3", "l prime:0 measured:3 measured-2:3;"},
		{"concurrency: 4, rounds: 3", "l measured:12;"},
		{"cache: [cold, as_is], sweep: {seed: [1]}", "l/cold measured:0;l/as_is measured:0;"},
		{
			"sweep: {prompt_tokens: [8, 16]}, cache: replay, requests: 1",
			"l/8/cold measured:1;l/8/warm measured:1;l/16/cold measured:1;l/16/warm measured:1;",
		},
	} {
		got := ""
		for _, lane := range expanded(t, lanePlan(c.keys)).Lanes {
			got += lane.Name
			for _, phase := range lane.Phases {
				got += fmt.Sprint(" ", phase.Name, ":", phase.Requests)
			}
			got += ";"
		}
		Equal(t, c.keys, got, c.want)
	}
}

func TestBlocksMirrorAndRotate(t *testing.T) {
	firsts := map[string]bool{}
	for seed := range 10 {
		var orders []string
		source := fmt.Sprintf("%sseed: %d\nblocks: 2\nisolation: lane", lanePlan("concurrency: [1, 2]"), seed)
		for _, block := range expanded(t, source).Blocks {
			order := fmt.Sprint(block.Lanes)
			for _, i := range block.Incarnations {
				order += i.Name[len(i.Name)-1:]
			}
			orders = append(orders, order)
		}
		firsts[strings.Join(orders, " ")] = true
	}
	Equal(t, "orders", fmt.Sprint(firsts),
		"map[[0]abba [1]abba [0]baab [1]baab:true [0]baab [1]baab [0]abba [1]abba:true]")
}

func TestAGateMatchesWholeSegments(t *testing.T) {
	s := expanded(t, lanePlan("concurrency: [1, 16]")+"  - {name: long, workload: {use: synthetic}}\n"+
		"gates: [{lane: l, max_regression: 3%}, {lane: l/c1, metric: ttft, max: 1s}, {metric: tpot, max: 1s}]")
	got := ""
	for _, gate := range s.Gates {
		got += gate.Lane + ":" + gate.Metric + " "
	}
	Equal(t, "gates", got, "l/c1:e2e l/c16:e2e l/c1:ttft l/c1:tpot l/c16:tpot long:tpot ")
}

func TestAVariableStaysOneWord(t *testing.T) {
	s := expanded(t, `
version: 1
vars: {model: m, n: 1}
arms: [{name: a, command: "serve 'a b' ${model} ${port}"}]
lanes: [{name: l, workload: {use: synthetic}, concurrency: "${n}"}]`, "model", "x; rm -rf $HOME", "n", "[2, 3]")
	Equal(t, "command", fmt.Sprintf("%q", s.Arms[0].Command), `["serve" "a b" "x; rm -rf $HOME" "${port}"]`)
	Equal(t, "lanes", len(s.Lanes), 2)
}

func TestAPlanReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := lanePlan("requests: 5") + "gates:\n  - max_regression: 3%\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	Must(t, err)
	for _, saved := range []string{
		"\uFEFF" + clean,
		strings.ReplaceAll(clean, "\n", "\r\n"),
		"---\n" + strings.ReplaceAll(clean, "\n", "  \n\n"),
		wide,
	} {
		Equal(t, fmt.Sprintf("%q is the same", saved), proto.Equal(expanded(t, saved), expanded(t, clean)), true)
	}
}

func TestFilesTravelAndExpandAlikeElsewhere(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"gen.py", "helper.py", "data.txt", "conf/a.json", "conf/deep/b.json", "unused.txt"} {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644))
	}
	plan := &pb.Plan{Text: []byte(twoArms + `
files: [conf]
lanes: [{name: l, workload: {plugin: [python3, gen.py], with: {source: data.txt, mode: fast}}}]`)}
	here, err := Load(plan, dir, Options{})
	Must(t, err)
	var names []string
	for _, file := range plan.Files {
		names = append(names, file.Name)
	}
	Equal(t, "files", strings.Join(names, " "), "gen.py helper.py data.txt conf/a.json conf/deep/b.json")
	elsewhere, err := Expand(plan, Options{})
	Must(t, err)
	Equal(t, "the hash elsewhere", elsewhere.PlanSha256, here.PlanSha256)
}

func TestAFileNameCannotLeaveTheAgentsFolder(t *testing.T) {
	for _, source := range []string{"../../etc/cron.d/x", "/etc/passwd"} {
		plan := &pb.Plan{
			Text:  []byte(lanePlan("") + "files: [" + source + "]"),
			Files: []*pb.File{{Source: source, Name: source}},
		}
		s, err := Expand(plan, Options{})
		Must(t, err)
		Equal(t, s.Files[0].Name+" is local", filepath.IsLocal(s.Files[0].Name), true)
	}
}

func TestTheSchemaTakesTheExamplesAndNoMistakes(t *testing.T) {
	source, err := Schema()
	Must(t, err)
	var document any
	Must(t, json.Unmarshal(source, &document))
	compiler := jsonschema.NewCompiler()
	Must(t, compiler.AddResource("plan", document))
	schema := compiler.MustCompile("plan")
	validate := func(plan []byte) error {
		converted, err := yaml.YAMLToJSON(plan)
		Must(t, err)
		Must(t, json.Unmarshal(converted, &document))
		return schema.Validate(document)
	}
	examples, _ := filepath.Glob("examples/*.yaml")
	for _, path := range examples {
		content, err := os.ReadFile(path)
		Must(t, err)
		Must(t, validate(content))
	}
	Must(t, validate([]byte(lanePlan("")+"accept: [less_input, {code: guard_worse, lane: l, metric: tpot}]")))
	Equal(t, "a final code is valid", validate([]byte(lanePlan("")+"accept: [gate_regressed]")) == nil, false)
	for _, keys := range []string{"concurency: 1", "cache: hot", "requests: many", "duration: 30"} {
		Equal(t, keys+" is valid", validate([]byte(lanePlan(keys))) == nil, false)
	}
}

func FuzzAnyTextGivesAScheduleOrFaults(f *testing.F) {
	examples, _ := filepath.Glob("examples/*.yaml")
	for _, path := range examples {
		content, _ := os.ReadFile(path)
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, source []byte) {
		s, err := Expand(&pb.Plan{Text: source}, Options{})
		if err == nil {
			_, err = proto.Marshal(s)
			Must(t, err)
			Equal(t, "it has blocks and lanes", len(s.Blocks) > 0 && len(s.Lanes) > 0, true)
		}
	})
}
