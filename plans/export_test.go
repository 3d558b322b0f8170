package plans

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/security/credential"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	armsAndLanes = `
arms: [{name: a}, {name: b}, {name: c}]
server: {command: "serve ${port} ${x}", request: {extra: "${x}"}}
# The lanes.
lanes:
  - {name: l, workload: {use: synthetic}, requests: 3}
  - {name: m, workload: {use: synthetic}, requests: 3}
`
	withVars = "# Mine.\nversion: 1\nvars:\n  x: 1 # The old one.\n  y: [1]\n  z: {a: 1}\n" + armsAndLanes
)

func utf16(t *testing.T, source string) string {
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(source)
	Must(t, err)
	return saved
}

func TestAnExportedPlanGivesTheSameScheduleWithNoFlags(t *testing.T) {
	plans := map[string]*pb.Plan{
		"as written": {Text: []byte(withVars)},
		"--aa":       {Text: []byte(withVars), Aa: true},
		"--smoke":    {Text: []byte(withVars), Selection: &pb.Selection{Smoke: true, Lanes: []string{"m"}}},
		"a step": {Text: []byte(withVars), Selection: &pb.Selection{
			Study: "s1", Name: "step ${1}", Seed: new(uint64(7)), MinRepeats: 3,
			Arms: []*pb.ArmChoice{{Arm: "c"}, {Name: "d", Vars: map[string]string{"x": "${y}"}}},
		}, Set: map[string]string{"y": "5"}},
		"lists and mappings": {Text: []byte(withVars), Set: map[string]string{"y": "[2, [3], {a: []}]", "z": "{b: ~}"}},
	}
	for _, value := range []string{"2", "0.10", "-1e3", "true", "null", "", "a: b #c", `"é\n' {`, "\t😀\x7f", "-", "~"} {
		plans["the value "+value] = &pb.Plan{Text: []byte(withVars), Set: map[string]string{"x": value}}
	}
	for name, source := range map[string]string{
		"UTF-16":    utf16(t, strings.ReplaceAll(withVars, "\n", "\r\n")),
		"markers":   "%YAML 1.2\n---\n" + withVars + "...",
		"indented":  strings.ReplaceAll("\n"+withVars, "\n", "\n  "),
		"an anchor": "version: 1\nvars: {x: &old 1}" + armsAndLanes + "blocks: *old",
		"its own":   withVars + "seed: 9\nname: mine",
		"in one line": `{version: 1, vars: {x: 1}, arms: [{name: "${x}", url: "http://a"}], ` +
			"lanes: [{name: l, workload: {use: a}, requests: 1}]}",
	} {
		plans[name] = &pb.Plan{Text: []byte(source), Set: map[string]string{"x": "2"}}
	}
	for name, plan := range plans {
		t.Run(name, func(t *testing.T) {
			plan.FileName = "ci/nightly.yaml"
			first, err := Load(plan, t.TempDir(), Options{Seed: 41})
			Must(t, err)
			exported := &pb.Plan{FileName: "plan.yaml", Text: Standalone(plan, first.Seed)}
			_, err = Load(exported, t.TempDir(), Options{})
			Must(t, err)
			again, err := Expand(exported, Options{Seed: 42})
			Must(t, err)
			if !proto.Equal(again, first) {
				t.Errorf("got %v\nwant %v\nfrom:\n%s", again, first, exported.Text)
			}
		})
	}
}

func TestAnExportedPlanKeepsItsLayout(t *testing.T) {
	plan := &pb.Plan{FileName: "p.yaml", Text: []byte(withVars), Set: map[string]string{"x": "2"}}
	SameText(t, "the plan", string(Standalone(plan, 41)),
		"# Mine.\nversion: 1\nname: p\nseed: 41\nvars:\n  x: 2\n  y:\n    - 1\n  z:\n    a: 1\n"+armsAndLanes)
}

func TestAStoredPlanThatNoLongerParsesIsStillExported(t *testing.T) {
	plan := Masked(&pb.Plan{Text: []byte("key: [hunter2")}, credential.Set{"K": "hunter2"})
	Equal(t, "the plan", string(Standalone(plan, 41)), "key: [${secret:K}")
}

func TestEveryExampleCanBeWrittenAnew(t *testing.T) {
	paths, err := filepath.Glob("examples/*.yaml")
	Must(t, err)
	for _, path := range paths {
		source, err := os.ReadFile(path)
		Must(t, err)
		marked := decoder.Edit(source, func(_ *decoder.Decoder, root *decoder.Node) *decoder.Node {
			return root.WithTexts(func(s string) string { return strings.Repeat("~", min(1, len(s))) + s })
		}, strings.Clone)
		restored := decoder.Edit(marked, func(_ *decoder.Decoder, root *decoder.Node) *decoder.Node {
			return root.WithTexts(func(s string) string { return strings.TrimPrefix(s, "~") })
		}, strings.Clone)
		Equal(t, path, texts(decoder.New().Parse(restored)), texts(decoder.New().Parse(source)))
	}
}

func texts(n *decoder.Node) string {
	all := fmt.Sprintf("%d %q", n.Kind, n.Text)
	for _, part := range append(n.Keys[:len(n.Keys):len(n.Keys)], n.Items...) {
		all += "(" + texts(part) + ")"
	}
	return all
}

func TestACredentialIsMaskedWhereverAPlanHasIt(t *testing.T) {
	const token, word = "hf_MadeUpForTheTests0123456789", "open-sesame"
	source := func(top, arm string) string {
		return "version: 1\nvars: {x: none, api_key: none}\n" + top + "\narms: [{name: a, command: 'serve ${port}'}, " +
			"{name: b, url: 'http://a', " + arm + "}]\nlanes: [{name: l, workload: {use: a}, requests: 1}]"
	}
	set := func(name, value string) map[string]string { return map[string]string{name: value} }
	for name, plan := range map[string]*pb.Plan{
		"by its form":     {Text: []byte(source("", `metadata: {a: "${x}"}`)), Set: set("x", token)},
		"by its variable": {Text: []byte(source("", `model: "${api_key}"`)), Set: set("api_key", word)},
		"by its use":      {Text: []byte(source("", `setup: "pull --token ${x}"`)), Set: set("x", word)},
		"unused":          {Text: []byte(source("", "model: m")), Set: set("x", token)},
		"in two parts":    {Text: []byte(source("", `dir: "hf_${x}"`)), Set: set("x", token[3:])},
		"an arm's own":    {Text: []byte(source("", `vars: {x: `+word+`}, headers: {Authorization: "Bearer ${x}"}`))},
		"in a request":    {Text: []byte(source("", "request: {auth: {password: "+word+"}}"))},
		"in a comment":    {Text: []byte(source("# Use "+token, "model: m"))},
		"in escapes":      {Text: []byte(source("", `dir: "\x68\u0066`+token[2:]+`"`))},
		"in UTF-16":       {Text: []byte(utf16(t, source("", "dir: "+token)))},
		"a replaced default": {
			Text: []byte(strings.Replace(source("", `env: {A_TOKEN: "${x}"}`), "none", word, 1)), Set: set("x", "1"),
		},
		"in an arm left out": {
			Text: []byte(source("", `env: {A_TOKEN: "${x}"}`)), Set: set("x", word),
			Selection: &pb.Selection{Arms: []*pb.ArmChoice{{Arm: "a"}}},
		},
		"in a lender": {Text: []byte(source("", "model: m")), Selection: &pb.Selection{Arms: []*pb.ArmChoice{
			{Arm: "a", Plan: &pb.Plan{Text: []byte(source("", "dir: "+token)), Set: set("api_key", word)}},
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			schedule, err := Expand(plan, Options{})
			Must(t, err)
			masked := Masked(plan, schedule.Credentials)
			shown := fmt.Sprint(masked, credential.MaskedSchedule(schedule), string(Standalone(masked, 1)))
			Omits(t, strings.ReplaceAll(shown, "\x00", ""), token[3:], word)
			Says(t, shown, "${secret:")
		})
	}

	_, err := Expand(&pb.Plan{Text: []byte(source("blocks: ${x}", "model: m")), Set: set("x", token)}, Options{})
	Says(t, fmt.Sprint(err), "${secret:x}")
	_, err = Expand(&pb.Plan{Text: []byte(source("", `matrix: {x: [`+token+`]}, dir: "${x}"`))}, Options{})
	Says(t, fmt.Sprint(err), "names cannot be masked")
}
