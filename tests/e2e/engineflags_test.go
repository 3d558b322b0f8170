package e2e

import (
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

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// engineUse is a command line of an engine's, or one of its environment variables. tests/engines/check_flags.py
// reads it.
type engineUse struct {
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
	for _, name := range slices.Concat(repositoryFiles(r.T, "docs/*.md"), []string{"README.md"},
		repositoryFiles(r.T, "plans/examples/*")) {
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

var namesAnEngine = regexp.MustCompile(`vllm|sglang|llama-server`)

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
		if len(arm.Command) > 0 && strings.Contains(arm.Command[0], " ") {
			t.Errorf("%s: the program is %q; a variable of several words must be a list", name, arm.Command[0])
		}
		if len(arm.Command) == 3 && arm.Command[0] == "sh" {
			commands = append(commands, arm.Command[2])
		} else {
			commands = append(commands, shellquote.Join(arm.Command...))
		}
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

// checkWithParser asks one process of an engine about the uses that it must take, and some that it must refuse.
func (r *rig) checkWithParser(python, engine string, taken, refused []engineUse) {
	r.Helper()
	uses, err := json.Marshal(slices.Concat(taken, refused))
	Must(r, err)
	r.setenv("HF_HUB_OFFLINE", "1")
	script := filepath.Join(repository, "tests/engines/check_flags.py")
	r.startProgram(python, script, engine, r.write("uses.json", string(uses)), "complaints.json").exits(0)
	var complaints []string
	Must(r, json.Unmarshal([]byte(r.read("complaints.json")), &complaints))
	for i, use := range taken {
		Equal(r, use.String(), complaints[i], "")
	}
	for i, use := range refused {
		Equal(r, "it objects to "+use.String(), complaints[len(taken)+i] != "", true)
	}
	r.Logf("%s took %d commands and variables", engine, len(taken))
}

func TestVLLMTakesEveryFlagAndVariableThatIsShown(t *testing.T) {
	python := installed(t, "vllm/env/bin/python")
	r := newRig(t)
	shown := r.shownText()
	// The image's entry point is `vllm serve`. images.yaml reads the image's name from a file.
	commands := shown.flagsAfter(t, `vllm serve|vllm/vllm-openai:\S+|/id'\)"`)
	checkCovered(t, commands, "README.md", "iterating.md", "init-vllm.yaml", "containers.yaml", "images.yaml")
	r.checkWithParser(python, "vllm", append(commands, shown.variables("VLLM_")...), []engineUse{
		{Flags: []string{"model", "--task", "generate"}},
		{Flags: []string{"--model", "model"}},
		{Flags: []string{"model", "--profiler-config.profiler", "torch"}},
		{Variable: "VLLM_TORCH_PROFILER_DIR"},
	})
}

func TestSGLangTakesEveryFlagAndVariableThatIsShown(t *testing.T) {
	python := installed(t, "sglang/bin/sglang-python")
	r := newRig(t)
	shown := r.shownText()
	commands := shown.flagsAfter(t, `sglang\.launch_server|sglang serve`)
	checkCovered(t, commands, "init-sglang.yaml", "router.sh")
	r.checkWithParser(python, "sglang", append(commands, shown.variables("SGLANG_")...), []engineUse{
		{Flags: []string{"--model-path", "model", "--disable-cuda-graph"}},
		{Flags: []string{"--model-path", "model", "--max-loaded-loras", "2"}},
		{Variable: "SGLANG_NO_SUCH_VARIABLE"},
	})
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
