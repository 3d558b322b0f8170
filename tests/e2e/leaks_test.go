package e2e

import (
	"archive/zip"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// Each is made up, and comes to a server in its own way.
const (
	listedSecret    = "listed-made-up-4711"
	inheritedSecret = "hf_InheritedAndMadeUp0123456789"
	setSecret       = "hf_SetOnTheCommandLine0123456789"
	writtenSecret   = "written-in-the-plan-0815"
)

// careless is a plan whose server spills all that it is given, in its log, its answers and its artifacts. It takes
// further keys.
const careless = `
vars: {tok: none, wait: 2ms}
# The old token was ` + setSecret + `.
server:
  env: {LISTED: "${secret:LISTED}", GIVEN: "${tok}", DB_PASSWORD: ` + writtenSecret + `}
  metadata: {note: "${tok}"}
  artifacts: ["${scratch}/*"]
  command:
    - sh
    - -c
    - |
      echo "inherited [$HF_TOKEN], given [${tok}]"
      cd ${scratch}
      for name in LISTED HF_TOKEN GIVEN DB_PASSWORD; do
        value=$(printenv $name) || continue
        echo "$name is $value"
        echo "me:$value" | base64
        echo "$value" | od -An -tx1
        echo "$value" | iconv -t UTF-16 | tee $name.txt
        echo "$value" | gzip > $name.gz
        tar -czf $name.tgz $name.gz
      done
      echo harmless | gzip > clean.gz
      exec ` + sim + ` --ttft ${wait} --answer "$LISTED $HF_TOKEN $GIVEN $DB_PASSWORD"
canary: false
lanes: [{name: l, workload: {use: corpus}, requests: 2}]
%s`

// checkNoLeak looks in a text as a reader might: as it is, without zeros and blanks, and in base64 and hex.
func checkNoLeak(t *testing.T, where, content string) {
	t.Helper()
	if archive, err := zip.NewReader(strings.NewReader(content), int64(len(content))); err == nil {
		checkNoLeakIn(t, where, archive)
	}
	squeezed := strings.NewReplacer("\x00", "", `\u0000`, "", `\x00`, "", " ", "", "\n", "").Replace(content)
	for _, secret := range []string{listedSecret, inheritedSecret, setSecret, writtenSecret} {
		spellings := []string{secret[4:], hex.EncodeToString([]byte(secret))}
		for skipped := range 3 {
			spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(secret[skipped:skipped+15])))
		}
		for _, spelling := range spellings {
			if strings.Contains(squeezed, spelling) {
				t.Errorf("%s holds %s, as %s", where, secret, spelling)
			}
		}
	}
}

func checkNoLeakIn(t *testing.T, where string, files fs.FS) {
	t.Helper()
	Must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if strings.Contains(name, "artifacts/") && entry.Name() != "clean.gz" {
			t.Errorf("%s has the artifact %s", where, name)
		}
		content, err := fs.ReadFile(files, name)
		checkNoLeak(t, where+": "+name, string(content))
		return err
	}))
}

var pageLink = regexp.MustCompile(`(?:href|src)="(/[^"#]*)`)

// checkNoPageLeaks follows every link of the dashboard, and returns the paths.
func (f *fleet) checkNoPageLeaks(token string) []string {
	paths := []string{"/", "/metrics"}
	seen := map[string]bool{}
	for i := 0; i < len(paths); i++ {
		status, body := f.get(paths[i], token)
		AtMost(f, "the status of "+paths[i], status, http.StatusNotFound)
		checkNoLeak(f.T, paths[i], body)
		for _, link := range pageLink.FindAllStringSubmatch(body, -1) {
			if path := strings.ReplaceAll(link[1], "&amp;", "&"); !seen[path] {
				seen[path] = true
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func (f *fleet) clientWith(tokenFile string) *client.Client {
	token, err := connect.ReadToken(f.path(tokenFile))
	Must(f, err)
	c, err := client.Dial(connect.Target{Address: f.fleetAddress, Token: token})
	Must(f, err)
	f.Cleanup(c.Close)
	return c
}

func TestAViewerOfAFleetGetsNoCredential(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	f.setenv("LISTED", listedSecret)
	f.setenv("HF_TOKEN", inheritedSecret)
	f.startAgent("one", "--secret", "LISTED")
	viewer, other := f.token("viewer", "view"), f.token("other", "submit")
	plan := f.plan(careless, "blocks: 1\narms: [{name: a}, {name: b}]")
	submit := f.start("submit", plan, "--set", "tok="+setSecret, "--label", "note="+setSecret, "--out", "out")
	submit.awaitEnd()
	checkNoLeak(t, "submit", submit.all())
	checkNoLeakIn(t, "out", os.DirFS(f.path("out")))
	id := f.status("latest").Experiment.Id
	Says(t, f.ok("logs"), "inherited [], given [${secret:tok}]", "DB_PASSWORD is ${secret:DB_PASSWORD}")
	Says(t, f.read("out/report.md"), "was left out: it holds a secret")
	Says(t, f.read("out/bundle.zip"), "clean.gz")

	tuned := f.plan(careless, "blocks: 2\narms: [{name: a, vars: {wait: 200ms}}, {name: b}]")
	tune := f.start("tune", tuned, "--set", "tok="+setSecret, "--out", "tuned")
	tune.awaitEnd()
	checkNoLeak(t, "tune", tune.all())
	checkNoLeakIn(t, "tuned", os.DirFS(f.path("tuned")))
	study, err := f.clientWith(viewer).FindStudy(t.Context(), "latest")
	Must(t, err)
	checkNoLeak(t, "the study", fmt.Sprint(study))

	commands := []string{
		"list", "agents", "status --json " + id, "logs " + id, "status --json latest", "report latest --format json",
		"history --json " + f.status(id).Experiment.Name, "report --format json " + id,
	}
	for _, format := range []string{"jsonl", "csv", "csv --table effects", "vllm", "abba", "bundle"} {
		commands = append(commands, "export "+id+" --format "+format)
	}
	for _, command := range commands {
		checkNoLeak(t, command, f.ok(append(strings.Fields(command), "--token-file", viewer)...))
	}
	Says(t, f.checkNoPageLeaks(viewer), id+"/files/bundle.zip", id+"/files/plan.yaml", id+"/files/logs/", "clean.gz",
		study.Status.Study.Id+"/files/plan.yaml")
	Says(t, f.agents["one"].all(), "do not inherit", "HF_TOKEN")
	checkNoLeak(t, "the daemons' logs", f.agents["one"].all()+f.controller.all())

	for token, mayRunAgain := range map[string]bool{viewer: false, other: false, adminToken: true} {
		snapshot, err := f.clientWith(token).Snapshot(t.Context(), id)
		Must(t, err)
		Equal(t, token+" gets the plan to run again", strings.Contains(fmt.Sprint(snapshot), setSecret), mayRunAgain)
	}
}

func TestAnEmbeddedRunPassesOnWhatItInheritsAndShowsNoneOfIt(t *testing.T) {
	r := newRig(t)
	r.setenv("LISTED", listedSecret)
	r.setenv("HF_TOKEN", inheritedSecret)
	plan := r.plan(careless, "arms: [{name: a}]")
	checkNoLeak(t, "validate", r.start("validate", plan, "--set", "tok="+setSecret).exits(0).all())
	checkNoLeak(t, "submit", r.start("submit", plan, "--set", "tok="+setSecret, "--out", "out").exits(0).all())
	checkNoLeakIn(t, "out", os.DirFS(r.path("out")))
	Says(t, r.ok("logs"), "inherited [${secret:HF_TOKEN}]")
	Says(t, r.fails(2, "submit", r.planOfBundle("out"), "--set", "tok="+setSecret),
		"the secret DB_PASSWORD is not set")
}

// planOfBundle unpacks the plan of a folder of results, and returns the file's name.
func (r *rig) planOfBundle(folder string) string {
	r.Helper()
	archive, err := zip.OpenReader(r.path(folder + "/bundle.zip"))
	Must(r, err)
	defer archive.Close()
	plan, err := fs.ReadFile(archive, "plan.yaml")
	Must(r, err)
	return r.write("exported.yaml", string(plan))
}
