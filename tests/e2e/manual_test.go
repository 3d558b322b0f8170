package e2e

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kballard/go-shellquote"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const (
	planBlock    = "(?s)```yaml\n(version: 1.*?)```"
	shellBlock   = "(?s)```sh\n(.*?)```"
	savedFile    = "(?s)\\sas\\s`([^`]+)`:\n\n```\\w+\n(.*?)```"
	goBlock      = "(?s)```go\n(package main.*?)```"
	shownCommand = "(?m)(?:^|`)orchestrator ([a-z][^`|>#&\n]*)"
	localLink    = `\]\(([^):]+)\)`
	heading      = `(?m)^#+ (.+)`
)

// found returns the first group of each match.
func found(pattern, content string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(content, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

// repositoryFiles returns the names that match a glob, of which there must be some.
func repositoryFiles(t *testing.T, glob string) []string {
	t.Helper()
	names, err := fs.Glob(os.DirFS(repository), glob)
	Must(t, err)
	AtLeast(t, "files that match "+glob, len(names), 1)
	return names
}

func manualPages(t *testing.T) []string {
	t.Helper()
	return slices.Concat(repositoryFiles(t, "docs/*.md"), repositoryFiles(t, "docs/*/*.md"),
		[]string{"README.md", "CHANGELOG.md"})
}

// saveFiles writes the files that a page tells its reader to save, and returns their names.
func (r *rig) saveFiles(folder, content string) (names []string) {
	r.Helper()
	for _, match := range regexp.MustCompile(savedFile).FindAllStringSubmatch(content, -1) {
		names = append(names, r.write(filepath.Join(folder, match[1]), match[2]))
	}
	return names
}

func TestTheManualsPlansAndTheExamplesAreValid(t *testing.T) {
	r := newRig(t)
	for _, name := range manualPages(t) {
		r.saveFiles(name, page(t, name))
		for _, plan := range found(planBlock, page(t, name)) {
			r.ok("validate", r.write(filepath.Join(name, "shown.yaml"), plan))
		}
	}
	for _, name := range repositoryFiles(t, "plans/examples/*.yaml") {
		r.ok("validate", filepath.Join(repository, name))
	}
}

func TestTheManualsCommandsExist(t *testing.T) {
	Slow(t)
	r := newRig(t)
	commands := map[string]bool{}
	for _, name := range manualPages(t) {
		for _, command := range found(shownCommand, page(t, name)) {
			commands[strings.TrimSpace(command)] = true
		}
	}
	for command := range commands {
		words, err := shellquote.Split(command)
		Must(t, err)
		// With --help, a command still refuses a flag that it lacks.
		r.ok(append(words, "--help")...)
	}
	Says(t, r.ok("__complete", "report", "--format", ""), "markdown")
}

// anchorsOf names a page's headings as a link does.
func anchorsOf(content string) (anchors []string) {
	for _, title := range found(heading, content) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(title), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestTheManualsLinksLeadToFilesAndHeadings(t *testing.T) {
	for _, name := range manualPages(t) {
		for _, link := range found(localLink, page(t, name)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(name), cmp.Or(file, filepath.Base(name)))
			if _, err := os.Stat(filepath.Join(repository, target)); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if anchor != "" && !slices.Contains(anchorsOf(page(t, target)), anchor) {
				t.Errorf("%s: %s leads to no heading", name, link)
			}
		}
	}
}

func TestTheManualNamesEveryKeyAndMetric(t *testing.T) {
	var schema struct {
		Definitions map[string]struct{ Properties map[string]json.RawMessage } `json:"$defs"`
	}
	Must(t, json.Unmarshal([]byte(newRig(t).ok("schema")), &schema))
	reference := page(t, "docs/plan.md") + page(t, "docs/engines.md")
	for _, definition := range schema.Definitions {
		for key := range definition.Properties {
			if !regexp.MustCompile("[`{ ]" + key + "[`:]").MatchString(reference) {
				t.Errorf("the key %s is in neither docs/plan.md nor docs/engines.md", key)
			}
		}
	}
	for _, m := range metric.All {
		Says(t, page(t, "docs/metrics.md"), "`"+m.Name+"`", m.Definition)
	}
}

func TestInitWritesAValidPlanForEachEngine(t *testing.T) {
	r := newRig(t)
	// Completion prints one choice a line, and then a directive after a colon.
	engines := found(`(?m)^(\w+)`, r.ok("__complete", "init", ""))
	Says(t, engines, "sim", "vllm", "sglang", "llamacpp")
	for _, engine := range engines {
		plan := engine + ".yaml"
		r.ok("init", engine, "--out", plan, "--model", "it's: a #model")
		Omits(t, r.ok("validate", plan), "Warnings")
		Says(t, r.fails(2, "init", engine, "--out", plan), "exists")
	}
}

func checkFitsATerminal(t *testing.T, report string) {
	t.Helper()
	for line := range strings.SplitSeq(report, "\n") {
		// A command is never broken, since it is there to be copied.
		if !strings.HasPrefix(line, "    orchestrator ") {
			AtMost(t, "the width of "+line, utf8.RuneCountInString(line), 100)
		}
	}
}

func TestQuickStartReachesAVerdict(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	result := r.ok("submit", r.example("quickstart")[0])
	opening := regexp.MustCompile(`^Simulation only: "after" passes.*\nafter is \d+\.\d% faster than before on TPOT`)
	if !opening.MatchString(result) {
		t.Errorf("the result does not open with the decision and the finding:\n%s", result)
	}
	Says(t, result, "All gates pass", "The server was simulated", "and is better", "chat/c4 TPOT")
	checkFitsATerminal(t, result)
}
