package e2e

import (
	"os"
	"runtime"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const module = "github.com/orchestrator/orchestrator"

const unpackRelease = `
"$REPOSITORY/scripts/release" v9.9.9 dist "$TARGET"
tar -xzf dist/*.tar.gz -C installed --strip-components 1`

// goInstall takes the module from a local git URL, and its requirements from those that this build has downloaded.
const goInstall = `
cp -r "$REPOSITORY" source
rm -rf source/.git
git -C source init -q
git -C source add -A
git -C source -c user.name=test -c user.email=test@example.com commit -qm test
git -C source tag v0.9.9
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$PWD/source.insteadOf" GIT_CONFIG_VALUE_0="https://$MODULE"
export GOPROXY="file://$(go env GOMODCACHE)/cache/download" GONOPROXY="$MODULE" GOSUMDB=off
export GOMODCACHE="$PWD/modules" GOBIN="$PWD/installed" CGO_ENABLED=0
go install -modcacherw -trimpath "$MODULE/cmd/orchestrator@v0.9.9"
rm -rf source modules`

func TestInstalledCopiesWorkInAnEmptyFolder(t *testing.T) {
	Slow(t)
	Program(t, "git")
	for _, way := range []struct{ name, script, version string }{
		{"release archive", unpackRelease, "v9.9.9"},
		{"go install", goInstall, "v0.9.9"},
	} {
		t.Run(way.name, func(t *testing.T) {
			installer := newSerialRig(t)
			installer.setenv("REPOSITORY", repository)
			installer.setenv("MODULE", module)
			installer.setenv("TARGET", runtime.GOOS+"/"+runtime.GOARCH)
			Must(t, os.Mkdir(installer.path("installed"), 0o755))
			installer.shell(way.script)

			user := newSerialRig(t)
			user.setenv("PATH", installer.path("installed")+":"+os.Getenv("PATH"))
			Says(t, user.shell("orchestrator version"), "orchestrator "+way.version)
			user.shell("orchestrator init")
			user.write("plan.yaml", seeded(user.read("plan.yaml")))
			Says(t, user.shell("orchestrator submit plan.yaml"), "All gates pass")
		})
	}
}

func TestAPluginBuildsInAModuleOfItsOwn(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.write("mine/main.go", found(goBlock, page(t, "docs/plugins.md"))[0])
	// With the product's own requirements, the build needs no network.
	r.write("mine/go.mod", page(t, "go.mod"))
	r.write("mine/go.sum", page(t, "go.sum"))
	Must(t, goTool(r.path("mine"), "mod", "edit",
		"-module", "example.com/mine", "-require", module+"@v0.0.0", "-replace", module+"="+repository))
	Must(t, goTool(r.path("mine"), "build", "-o", "../my-workload"))
	d := r.submit(0, r.plan(pluginPlan, r.simulator(), "./my-workload"))
	Equal(t, "checked answers", d.Lanes["l"].Arms["A"].Metrics["pass_rate"].Count, 6)
}
