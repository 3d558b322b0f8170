package e2e

import (
	"cmp"
	"encoding/json"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/kballard/go-shellquote"

	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// engineUse is a command line of an engine's, or one of its environment variables. tests/engines/check_flags.py
// reads it.
type engineUse struct {
	// Parser names one of the script's.
	Parser   string   `json:"parser"`
	Flags    []string `json:"flags,omitempty"`
	Variable string   `json:"variable,omitempty"`
	place    string
}

func (u engineUse) String() string { return u.place + ": " + u.Variable + shellquote.Join(u.Flags...) }

// shownText is all that users copy from: the manual, the examples and the plans of init.
type shownText struct {
	// texts and commands are by place. A command is text for a shell.
	texts    map[string]string
	commands map[string][]string
}

func (r *rig) shownText() shownText {
	r.Helper()
	texts := map[string]string{}
	for _, name := range slices.Concat(repositoryFiles(r.T, "docs/*.md"), repositoryFiles(r.T, "docs/recipes/*.md"),
		[]string{"README.md"}, repositoryFiles(r.T, "plans/examples/*")) {
		texts[name] = page(r, name)
	}
	for _, engine := range []string{"vllm", "sglang", "llamacpp"} {
		name := "init-" + engine + ".yaml"
		r.ok("init", engine, "--out", name)
		texts[name] = r.read(name)
	}
	commands := map[string][]string{}
	for name, text := range texts {
		commands[name] = commandsIn(r, name, text)
	}
	return shownText{texts: texts, commands: commands}
}

func commandsIn(t testing.TB, name, text string) (commands []string) {
	t.Helper()
	switch filepath.Ext(name) {
	case ".yaml":
		return armCommands(t, name, text)
	case ".md":
		for _, plan := range found("(?s)```yaml\n(.*?)```", text) {
			commands = append(commands, armCommands(t, name, plan)...)
		}
		text = strings.Join(found("(?s)```(?:sh|text)\n(.*?)```", text), "")
	}
	return append(commands, strings.Split(strings.ReplaceAll(text, "\\\n", ""), "\n")...)
}

var namesAnEngine = regexp.MustCompile(`vllm|sglang|dynamo|llama-server`)

// armCommands expands the arms of a plan, or of the part of one that a page shows.
func armCommands(t testing.TB, name, text string) (commands []string) {
	t.Helper()
	if !namesAnEngine.MatchString(text) || !strings.Contains(text, "command:") {
		return nil
	}
	var plan map[string]any
	Must(t, yaml.Unmarshal([]byte(text), &plan))
	maps.DeleteFunc(plan, func(key string, _ any) bool { return key != "vars" && key != "server" && key != "arms" })
	content, err := yaml.Marshal(plan)
	Must(t, err)
	content = append(content, "version: 1\nlanes: ["+tiny+"]\n"...)
	if plan["arms"] == nil {
		content = append(content, "arms: [{name: a}]\n"...)
	}
	schedule, err := plans.Expand(&pb.Plan{FileName: name, Text: content}, plans.Options{ListOnly: true})
	Must(t, err)
	for _, arm := range schedule.Arms {
		for _, words := range processCommands(t, arm) {
			if strings.Contains(words[0], " ") {
				t.Errorf("%s: the program is %q; a variable of several words must be a list", name, words[0])
			}
			if len(words) == 3 && words[0] == "sh" {
				commands = append(commands, words[2])
			} else {
				commands = append(commands, shellquote.Join(words...))
			}
		}
	}
	return commands
}

// processCommands gives the command of each of an arm's processes, with the variables of its deployment filled in.
func processCommands(t testing.TB, arm *pb.Arm) (commands [][]string) {
	t.Helper()
	scope := roles.Scope{Arm: arm}
	for _, p := range roles.Processes(arm) {
		address := &pb.ProcessAddress{
			Role: p.Role, Replica: p.Replica, Rank: p.Rank, Host: "127.0.0.1", Ports: map[string]uint32{},
		}
		for name := range roles.Ports(arm, roles.Find(arm, p.Role)) {
			address.Ports[name] = uint32(8000 + len(scope.Addresses))
		}
		scope.Addresses = append(scope.Addresses, address)
	}
	for _, scope.Self = range scope.Addresses {
		var words []string
		for _, word := range roles.Command(roles.Find(arm, scope.Self.Role), scope.Self.Rank) {
			// No word holds this character, so it can part those of a list.
			const gap = "\x00"
			words = append(words, strings.Split(vars.ExpandPartly(word, func(name string) string {
				values, err := scope.Resolve(name)
				Must(t, err)
				return cmp.Or(strings.Join(values, gap), vars.Reference(name))
			}), gap)...)
		}
		commands = append(commands, words)
	}
	return commands
}

// filledInLater matches what an agent or a shell supplies. A number will do for each, be it a port or part of a path.
var filledInLater = regexp.MustCompile(`\$\{[^}]*\}|\$\w+`)

// flagsAfter finds the command lines in which a pattern matches the program.
func (s shownText) flagsAfter(t testing.TB, program string) (uses []engineUse) {
	t.Helper()
	for _, place := range slices.Sorted(maps.Keys(s.commands)) {
		commands := strings.Join(s.commands[place], "\n")
		for _, line := range found(`(?m)(?:`+program+`) +(.*?)(?: +[#&|>].*)?$`, commands) {
			flags, err := shellquote.Split(line)
			if err != nil {
				t.Fatalf("%s: %s: %v", place, line, err)
			}
			for i, flag := range flags {
				flags[i] = filledInLater.ReplaceAllString(flag, "8000")
			}
			uses = append(uses, engineUse{Flags: flags, place: place})
		}
	}
	return uses
}

func (s shownText) variables(prefix string) (uses []engineUse) {
	for _, place := range slices.Sorted(maps.Keys(s.texts)) {
		for _, name := range found(`\b(`+prefix+`\w+)`, s.texts[place]) {
			uses = append(uses, engineUse{Variable: name, place: place})
		}
	}
	return uses
}

// checkCovered guards the search itself, which would otherwise pass by finding nothing.
func checkCovered(t testing.TB, uses []engineUse, places ...string) {
	t.Helper()
	for _, place := range places {
		Equal(t, "a command was found in "+place, slices.ContainsFunc(uses, func(use engineUse) bool {
			return filepath.Base(use.place) == place && len(use.Flags) > 0
		}), true)
	}
}

// parsedBy gives uses to one of the script's parsers.
func parsedBy(parser string, lists ...[]engineUse) []engineUse {
	uses := slices.Concat(lists...)
	for i := range uses {
		uses[i].Parser = parser
	}
	return uses
}

// checkWithParser asks one process of an engine about the uses that it must take, and some that it must refuse.
func (r *rig) checkWithParser(python string, taken, refused []engineUse) {
	r.Helper()
	uses, err := json.Marshal(slices.Concat(taken, refused))
	Must(r, err)
	r.setenv("HF_HUB_OFFLINE", "1")
	script := filepath.Join(repository, "tests/engines/check_flags.py")
	r.startProgram(python, script, r.write("uses.json", string(uses)), "complaints.json").exits(0)
	var complaints []string
	Must(r, json.Unmarshal([]byte(r.read("complaints.json")), &complaints))
	for i, use := range taken {
		Equal(r, use.String(), complaints[i], "")
	}
	for i, use := range refused {
		Equal(r, "it objects to "+use.String(), complaints[len(taken)+i] != "", true)
	}
	r.Logf("it took %d commands and variables", len(taken))
}

func TestVLLMTakesEveryFlagAndVariableThatIsShown(t *testing.T) {
	python := installed(t, "vllm/env/bin/python")
	r := newRig(t)
	shown := r.shownText()
	// The image's entry point is `vllm serve`. images.yaml reads the image's name from a file.
	commands := shown.flagsAfter(t, `vllm serve|vllm/vllm-openai:\S+|/id'\)"`)
	checkCovered(t, commands, "README.md", "iterating.md", "init-vllm.yaml", "containers.yaml", "images.yaml",
		"vllm-router.yaml", "vllm-disaggregated.yaml", "vllm-two-hosts.yaml", "compare-stacks.md")
	// Dynamo's worker adds vLLM's flags to its own.
	r.setenv("ROUTERS_FOLDER", installed(t, "routers"))
	workers := shown.flagsAfter(t, `dynamo\.vllm`)
	checkCovered(t, workers, "dynamo-router.yaml", "dynamo-disaggregated.yaml", "dynamo-two-hosts.yaml")
	taken := append(parsedBy("vllm", commands, shown.variables("VLLM_")), parsedBy("dynamo.vllm", workers)...)
	r.checkWithParser(python, taken, append(parsedBy("vllm", []engineUse{
		{Flags: []string{"model", "--task", "generate"}},
		{Flags: []string{"--model", "model"}},
		{Flags: []string{"model", "--profiler-config.profiler", "torch"}},
		{Variable: "VLLM_TORCH_PROFILER_DIR"},
	}), engineUse{Parser: "dynamo.vllm", Flags: []string{"--model", "model", "--disaggregation-mode", "both-ways"}}))
}

func TestSGLangTakesEveryFlagAndVariableThatIsShown(t *testing.T) {
	python := installed(t, "sglang/bin/sglang-python")
	r := newRig(t)
	shown := r.shownText()
	commands := shown.flagsAfter(t, `sglang\.launch_server|sglang serve`)
	checkCovered(t, commands, "init-sglang.yaml", "sglang-router.yaml", "sglang-disaggregated.yaml",
		"sglang-two-hosts.yaml", "compare-stacks.md")
	r.checkWithParser(python, parsedBy("sglang", commands, shown.variables("SGLANG_")), parsedBy("sglang", []engineUse{
		{Flags: []string{"--model-path", "model", "--disable-cuda-graph"}},
		{Flags: []string{"--model-path", "model", "--max-loaded-loras", "2"}},
		{Variable: "SGLANG_NO_SUCH_VARIABLE"},
	}))
}

func TestTheRoutersTakeEveryFlagThatIsShown(t *testing.T) {
	python := installed(t, "routers/bin/python")
	r := newRig(t)
	shown := r.shownText()
	var taken, refused []engineUse
	for _, router := range []struct{ parser, program, example string }{
		{"sglang-router", `sglang_router\.launch_router`, "sglang-disaggregated.yaml"},
		{"vllm-router", `^vllm-router`, "vllm-disaggregated.yaml"},
		{"dynamo.frontend", `dynamo\.frontend`, "dynamo-two-hosts.yaml"},
	} {
		commands := shown.flagsAfter(t, router.program)
		checkCovered(t, commands, router.example)
		taken = append(taken, parsedBy(router.parser, commands)...)
		refused = append(refused, engineUse{Parser: router.parser, Flags: []string{"--no-such-flag"}})
	}
	r.checkWithParser(python, taken, refused)
}

func TestLlamaServerTakesEveryFlagThatIsShown(t *testing.T) {
	Slow(t)
	program := Program(t, "llama-server")
	commands := newRig(t).shownText().flagsAfter(t, `(?:^|/)llama-server`)
	checkCovered(t, commands, "first-experiment.md", "plan.md", "init-llamacpp.yaml", "commits.yaml")
	// It reads its flags in order, and leaves at --version.
	parse := func(flags ...string) ([]byte, error) {
		flags = slices.Concat(flags, []string{"--version"})
		return exec.CommandContext(t.Context(), program, flags...).CombinedOutput()
	}
	for _, use := range commands {
		if output, err := parse(use.Flags...); err != nil {
			t.Errorf("%v: %v\n%s", use, err, output)
		}
	}
	_, err := parse("--no-such-flag")
	Equal(t, "it refuses a flag that it lacks", err != nil, true)
}

func TestExamplesFitTheContextOfTheirModel(t *testing.T) {
	const qwen3Context = 40960
	checked := 0
	for _, name := range repositoryFiles(t, "plans/examples/*.yaml") {
		if !strings.Contains(page(t, name), "model: Qwen/Qwen3-8B") {
			continue
		}
		plan, err := plans.Read(filepath.Join(repository, name))
		Must(t, err)
		schedule, err := plans.Load(plan, filepath.Join(repository, "plans/examples"), plans.Options{})
		Must(t, err)
		for _, lane := range schedule.Lanes {
			AtMost(t, name+": tokens of a request in "+lane.Name, longestRequest(t, lane.Workload), qwen3Context)
			checked++
		}
	}
	AtLeast(t, "lanes", checked, 20)
}

// longestRequest adds up a workload's lengths. Of a range it takes the upper end.
func longestRequest(t testing.TB, workload *pb.Workload) (tokens int) {
	t.Helper()
	var settings map[string]json.RawMessage
	Must(t, json.Unmarshal([]byte(workload.SettingsJson), &settings))
	for _, key := range []string{"prompt_tokens", "output_tokens", "max_tokens"} {
		longest := 0
		for _, digits := range found(`(\d+)`, string(settings[key])) {
			length, err := strconv.Atoi(digits)
			Must(t, err)
			longest = max(longest, length)
		}
		tokens += longest
	}
	return tokens
}
