package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/starter"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func page(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(repository, name))
	Must(t, err)
	return string(content)
}

func found(pattern, content string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(content, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

const planBlock = "(?s)```yaml\n(version: 1.*?)```"

func TestTheManualsPlansCommandsAndLinksAreRight(t *testing.T) {
	r := newRig(t)
	pages, _ := filepath.Glob(filepath.Join(repository, "docs/*.md"))
	for _, path := range append(pages, filepath.Join(repository, "README.md")) {
		content := page(t, strings.TrimPrefix(path, repository))
		for _, plan := range found(planBlock, content) {
			r.ok("validate", r.write("plan.yaml", plan))
		}
		for _, command := range found("(?m)(?:^|`)orchestrator ([a-z][^`|>#&\n]*)", content) {
			words, err := shellquote.Split(command)
			Must(t, err)
			// With --help, a command still refuses a flag that it lacks.
			r.ok(append(words, "--help")...)
		}
		for _, target := range found(`\]\(([^):#]+)[#)]`, content) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), target))
			Must(t, err)
		}
	}
	examples, _ := filepath.Glob(filepath.Join(repository, "plans/examples/*.yaml"))
	for _, path := range examples {
		r.ok("validate", path)
	}
	for _, engine := range starter.Engines {
		r.ok("init", engine, "--out", engine+".yaml", "--model", "it's: a #model")
		Omits(t, r.ok("validate", engine+".yaml"), "Warnings")
		Says(t, r.fails(2, "init", engine, "--out", engine+".yaml"), "exists")
	}
	Says(t, r.ok("__complete", "report", "--format", ""), "markdown")
}

func TestTheManualNamesEveryKeyAndMetric(t *testing.T) {
	var schema struct {
		Definitions map[string]struct{ Properties map[string]json.RawMessage } `json:"$defs"`
	}
	Must(t, json.Unmarshal([]byte(newRig(t).ok("schema")), &schema))
	reference := page(t, "docs/plan.md") + page(t, "docs/engines.md")
	for _, definition := range schema.Definitions {
		for key := range definition.Properties {
			Equal(t, key+" is documented", regexp.MustCompile("[`{ ]"+key+"[`:]").MatchString(reference), true)
		}
	}
	for _, m := range metric.All {
		Says(t, page(t, "docs/metrics.md"), "`"+m.Name+"`", m.Definition)
	}
}

func TestTheFirstExperimentRunsAsWritten(t *testing.T) {
	r, manual := newSerialRig(t), page(t, "docs/first-experiment.md")
	Program(t, "llama-server")
	r.model()
	r.write("plan.yaml", found(planBlock, manual)[0])
	shown := r.startProgram("sh", "-ec", strings.Join(found("(?s)```sh\n(.*?)```", manual), "")).exits(0).stdout.String()
	Says(t, shown, "all gates pass", "slower than cached on ttft", "smallest threshold")
	Equal(t, "exits of 1", strings.Count(shown, "exit 1\n"), 2)
	Says(t, r.read("rows.csv"), "lane,incarnation")
}

func TestInstalledCopiesWorkInAnEmptyFolder(t *testing.T) {
	if buildFlags != nil {
		t.Skip("it builds its own binaries, without the race detector")
	}
	r := newSerialRig(t)
	Program(t, "git")
	r.env = append(r.env, "REPOSITORY="+repository, "TARGET="+runtime.GOOS+"/"+runtime.GOARCH)
	// The module comes from a local git URL, and its requirements from those that this build has downloaded.
	r.startProgram("sh", "-ec", `
		"$REPOSITORY/scripts/release" v9.9.9 dist "$TARGET"
		mkdir archive && tar -xzf dist/*.tar.gz -C archive --strip-components 1
		cp -r "$REPOSITORY" source && rm -rf source/.git && cd source
		git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test && git tag v0.9.9 && cd ..
		export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$PWD/source.insteadOf" GIT_CONFIG_VALUE_0=https://github.com/orchestrator/orchestrator
		export GOPROXY="file://$(go env GOMODCACHE)/cache/download" GONOPROXY=github.com/orchestrator GOSUMDB=off
		GOMODCACHE=$PWD/modules GOBIN=$PWD/installed CGO_ENABLED=0 go install -modcacherw -trimpath github.com/orchestrator/orchestrator/cmd/orchestrator@v0.9.9
		rm -rf source modules`).exits(0)
	for folder, version := range map[string]string{"archive": "v9.9.9", "installed": "v0.9.9"} {
		script := `PATH=$PWD/$1:$PATH; mkdir empty-$1; cd empty-$1; orchestrator version; orchestrator init; orchestrator submit plan.yaml`
		Says(t, r.startProgram("sh", "-ec", script, "sh", folder).exits(0).all(), "orchestrator "+version, "all gates pass")
	}
}
