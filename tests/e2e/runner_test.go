package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// action is action.yml.
type action struct {
	Inputs  map[string]struct{ Default string }
	Outputs map[string]struct{ Value string }
	Runs    struct{ Steps []actionStep }
}

type actionStep struct {
	ID, If, Run string
	Env         map[string]string
}

// actionJob runs the action's scripts as GitHub's runner does. It leaves out the step that sets up Go.
type actionJob struct {
	*rig
	action action
	// context holds the value of each expression.
	context map[string]string
	// next is the index of the step to run.
	next   int
	failed bool
	log    string
}

var expression = regexp.MustCompile(`\$\{\{ (\S+) \}\}`)

// actionJob prepares a run for pull request 7. Its head commit is named after the run.
func (r *rig) actionJob(f *forge, run int, inputs map[string]string) *actionJob {
	r.Helper()
	j := &actionJob{context: map[string]string{"github.token": workflowToken, "github.action_ref": "v9.9.9"}}
	Must(r, yaml.Unmarshal([]byte(page(r, "action.yml")), &j.action))
	for name, input := range j.action.Inputs {
		j.context["inputs."+name] = cmp.Or(inputs[name], j.fill(input.Default))
	}
	event := fmt.Sprintf(`{"pull_request": {"number": 7, "head": {"sha": "commit%d"}}}`, run)
	Must(r, os.MkdirAll(r.path("temp"), 0o755))
	j.rig = r.with(
		"GITHUB_ACTION_PATH="+repository, "GITHUB_API_URL="+f.url, "GITHUB_SERVER_URL="+f.url,
		"GITHUB_REPOSITORY=team/engine", "GITHUB_SHA=merge", fmt.Sprint("GITHUB_RUN_ID=", run),
		"GITHUB_EVENT_PATH="+r.path(r.write("event.json", event)), "RUNNER_TEMP="+r.path("temp"),
		"GITHUB_STEP_SUMMARY="+r.path(r.write("job-summary", "")), "GITHUB_OUTPUT="+r.path("output"),
		"GITHUB_PATH="+r.path(r.write("added-path", "")))
	return j
}

// fill gives nothing for what no step has set, as the runner does. actionlint checks the names.
func (j *actionJob) fill(s string) string {
	return expression.ReplaceAllStringFunc(s, func(e string) string { return j.context[strings.Fields(e)[1]] })
}

func (j *actionJob) wants(step actionStep) bool {
	wanted, known := map[string]bool{
		"": !j.failed, "always()": true, "inputs.binary == ''": !j.failed && j.context["inputs.binary"] == "",
	}[step.If]
	if !known {
		j.Fatalf("unknown condition %q", step.If)
	}
	return wanted && step.Run != ""
}

func (j *actionJob) startStep(step actionStep) *process {
	j.Helper()
	Omits(j, step.Run, "${{")
	j.write("output", "")
	r := j.with()
	for _, name := range slices.Sorted(maps.Keys(step.Env)) {
		r.setenv(name, j.fill(step.Env[name]))
	}
	if added := strings.TrimSpace(j.read("added-path")); added != "" {
		r.setenv("PATH", added+":"+os.Getenv("PATH"))
	}
	return r.startProgram("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
}

func (j *actionJob) endStep(step actionStep, p *process) {
	<-p.ended
	j.log += p.all()
	j.context["steps."+step.ID+".outcome"] = "success"
	if !p.ProcessState.Success() {
		j.context["steps."+step.ID+".outcome"] = "failure"
		j.failed = true
	}
	for line := range strings.Lines(j.read("output")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		j.context["steps."+step.ID+".outputs."+name] = value
	}
}

// runUntil stops before the step with the id.
func (j *actionJob) runUntil(id string) *actionJob {
	j.Helper()
	for steps := j.action.Runs.Steps; j.next < len(steps) && steps[j.next].ID != id; j.next++ {
		if step := steps[j.next]; j.wants(step) {
			j.endStep(step, j.startStep(step))
		}
	}
	return j
}

// ends runs the steps that are left, and checks the verdict and whether the job succeeds.
func (j *actionJob) ends(verdict string, succeeds bool) *actionJob {
	j.Helper()
	j.runUntil("the end")
	if j.output("verdict") != verdict || j.failed == succeeds {
		j.Fatalf("verdict %q, failed: %v; want %q, %v\n%s", j.output("verdict"), j.failed, verdict, !succeeds, j.log)
	}
	return j
}

func (j *actionJob) output(name string) string { return j.fill(j.action.Outputs[name].Value) }
