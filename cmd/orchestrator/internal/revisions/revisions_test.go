package revisions

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/study"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// spell gives the values, or the commits' subjects, or else the error.
func spell(revisions []*pb.Revision, err error) string {
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, r := range revisions {
		if r.Name == "" {
			words = append(words, r.Value)
		} else {
			words = append(words, r.Subject)
		}
	}
	return "[" + strings.Join(words, "|") + "]"
}

func TestAFileOfValues(t *testing.T) {
	var tooMany strings.Builder
	for n := range study.MaxRevisions + 1 {
		fmt.Fprintln(&tooMany, n)
	}
	path := filepath.Join(t.TempDir(), "tags")
	for _, c := range []struct{ content, want string }{
		{"v1\nrepo/image:0.10\n007", "[v1|repo/image:0.10|007]"},
		{"\ufeffa \r\n\r\n# was broken\r\n\tb\u00a0\r\n\r\n", "[a|b]"},
		{"a\rb\r", "[a|b]"},
		{"\xff\xfea\x00\r\x00\n\x00b\x00", "[a|b]"},
		{"", "has 0 values"},
		{"a,b,c\n", "has 1 value; give one a line"},
		{"a,\nb,\n", "tags:1: the line ends in a comma"},
		{"a\n\nb\na\n", `tags:4: the value "a" is on line 1 too`},
		{"a\n--upload-pack=x\n", "tags:2: the value \"--upload-pack=x\" starts with -"},
		{"a\n${port}\n", `tags:2: the value "${port}" has shell syntax ("$")`},
		{"a\nb;c\n", `has shell syntax (";")`},
		{"a\n`b`\n", "has shell syntax"},
		{"a\n~\n", "has shell syntax"},
		{"a\n1a2b3c Fix the cache\n", `has shell syntax (" ")`},
		{"a\nb\xe9\n", "tags:2"},
		{"a\n" + strings.Repeat("b", 201), "longer than the limit of 200"},
		{tooMany.String(), "tags:10001: there are more values than the limit of 10000"},
		{strings.Repeat("\n", maxFileBytes+1), "larger than the limit of 4 MiB"},
	} {
		Must(t, os.WriteFile(path, []byte(c.content), 0o644))
		Says(t, spell(FromFile(path)), c.want)
	}
}

// history has the line one, two, merge, four. The merge brings in side, which left at one; so did stray.
const history = `
git init -q -b main .
commit() { git commit -q --allow-empty --allow-empty-message -m "$2"; git tag -a -m tag "$1"; }
commit one one
git checkout -q -b b1; commit side side
git checkout -q -b b2 one; commit stray stray
git checkout -q --orphan b3; commit orphan orphan
git checkout -q main; commit two ""
git merge -q --no-ff -m merge side
commit four '$(four) > "4"

and a body'
touch one
`

func TestTheCommitsOfARange(t *testing.T) {
	Program(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		t.Setenv("GIT_"+role+"_NAME", "test")
		t.Setenv("GIT_"+role+"_EMAIL", "test@example.com")
	}
	dir := t.TempDir()
	setUp := exec.Command("sh", "-ec", history)
	setUp.Dir = dir
	if output, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	all, err := FromGit(t.Context(), dir, "one", "HEAD")
	Equal(t, "the line", spell(all, err), `[one||merge|$(four) > "4"]`)
	Equal(t, "a value is a whole hash", len(all[0].Value), 40)
	for _, c := range []struct{ good, bad, want string }{
		{"main~2", all[2].Name, "[|merge]"},
		{"four", "one", "--good four and --bad one are reversed"},
		{"four", "main", "are the same commit"},
		{"stray", "main", "on different branches; give the commit where they part as --good, which is " + all[0].Name},
		{"side", "main", "good was merged in; give a commit of bad's own line as --good, such as " + all[0].Name},
		{"orphan", "main", "no history in common"},
		{"five", "main", `has no commit "five"`},
		{"one", "one..four", "--bad: the repository"},
		{"one", "main^{tree}", "has no commit"},
		{"one", "$(id)", "has no commit"},
		{"--all", "main", `--good takes a commit, a tag or a branch, not "--all"`},
		{"one", "^main", "--bad takes a commit"},
	} {
		Says(t, spell(FromGit(t.Context(), dir, c.good, c.bad)), c.want)
	}
	Says(t, spell(FromGit(t.Context(), filepath.Join(dir, "absent"), "one", "main")), "git rev-parse in", "absent")
}
