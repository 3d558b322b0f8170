package e2e

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// needsGPUs is the heading above which a recipe works on any machine.
const needsGPUs = "\n## On real GPUs\n"

// recipes gives phrases that each page's commands must print. None depends on timing, unless the arms differ grossly.
var recipes = map[string][]string{
	"docs/recipes/find-the-cause.md":    {"--prefix-cache", "(Simplify the script)"},
	"docs/recipes/size-a-deployment.md": {"cost per million tokens"},
	"docs/recipes/compare-stacks.md":    {"batching"},
	"docs/recipes/replay-agents.md":     {"reusable", "8100"},
	"docs/recipes/run-a-nightly.md":     {"orchestrator bisect"},
	"docs/recipes/run-a-fleet.md":       {"on-a-fleet"},
}

// busyCores accepts what the other tests can cause. A bisection would skip a commit for it, and a history a night.
const busyCores = "accept: [slow_connect, client_limited]\n"

// statedExit matches a command whose comment says that it does not exit with 0.
var statedExit = regexp.MustCompile(`(?m)^(.+?) +# exit code (\d)$`)

// follow starts to do what a page says, as far as that needs no GPU. It saves the page's files and runs its commands in
// one shell, which fails at the first that does not exit as the page says.
func (r *rig) follow(name string) *process {
	r.Helper()
	content, _, _ := strings.Cut(page(r, name), needsGPUs)
	for _, file := range r.saveFiles(".", content) {
		if strings.HasSuffix(file, ".yaml") {
			r.write(file, seeded(r.read(file))+busyCores)
		}
	}
	script := strings.Join(found(shellBlock, content), "")
	script = statedExit.ReplaceAllString(script, `code=0; $1 || code=$$?; test $$code = $2`)
	script = strings.ReplaceAll(script, "127.0.0.1:7700", "127.0.0.1:"+r.freePort())
	script = strings.ReplaceAll(script, initPlan, initPlan+seedInitsPlan)
	return r.startProgram("sh", "-exc", script)
}

// A plan that init writes can be seeded only from within the script.
const (
	initPlan      = "orchestrator init --out sim.yaml\n"
	seedInitsPlan = "sed -i -e 's/ sim --port/ sim --seed 1 --port/' -e '$a seed: 1' sim.yaml\n"
)

func TestTheFirstExperimentRunsAsWritten(t *testing.T) {
	Slow(t)
	Program(t, "llama-server")
	r := newSerialRig(t)
	r.model()
	shown := r.follow("docs/first-experiment.md").exits(0).stdout.String()
	Says(t, shown, "--no-cache-prompt")
	Says(t, r.read("sim.yaml"), "seed: 1")
	Says(t, r.read("rows.csv"), "repeat")
	Says(t, r.read("results/report.html"), "uncached")
}

func TestTheRecipesRunAsWritten(t *testing.T) {
	Slow(t)
	Program(t, "git")
	t.Parallel()
	// They mostly wait for simulators, so they run all at once.
	shells := map[string]*process{}
	for name := range recipes {
		shells[name] = newSerialRig(t).follow(name)
	}
	for name, shell := range shells {
		Says(t, shell.exits(0).stdout.String(), recipes[name]...)
	}
}

func TestTheRecipesKeysForRealGPUsMakeValidPlans(t *testing.T) {
	r := newRig(t)
	checked := 0
	for name := range recipes {
		simulated, forGPUs, _ := strings.Cut(page(t, name), needsGPUs)
		r.saveFiles(name, simulated)
		for _, replacement := range found("(?s)```yaml\n(.*?)```", forGPUs) {
			var plan, keys map[string]any
			Must(t, yaml.Unmarshal([]byte(found(planBlock, simulated)[0]), &plan))
			Must(t, yaml.Unmarshal([]byte(replacement), &keys))
			maps.Copy(plan, keys)
			content, err := yaml.Marshal(plan)
			Must(t, err)
			Omits(t, string(content), " sim ")
			Omits(t, r.ok("validate", r.write(name+"/real.yaml", string(content))), "Warnings")
			checked++
		}
	}
	AtLeast(t, "plans", checked, 5)
}
