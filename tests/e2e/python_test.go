package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// pipInstall builds from a copy, since pip writes beside the source. The requirements must be those already installed.
const pipInstall = `
cp -r "$REPOSITORY/python" source
"$PYTHON" -m pip install --quiet --no-index --no-build-isolation --prefix prefix './source[pandas]'
mv prefix/lib/python*/site-packages installed
rm -r source
ls installed/orchestrator/py.typed installed/orchestrator_workload/py.typed`

func TestThePythonPackage(t *testing.T) {
	Slow(t)
	python := os.Getenv("ORCHESTRATOR_TEST_PYTHON")
	if python == "" {
		Missing(t, "ORCHESTRATOR_TEST_PYTHON, a Python with pandas and pyarrow")
	}
	r := newRig(t)
	r.setenv("REPOSITORY", repository)
	r.setenv("PYTHON", python)
	r.shell(pipInstall)
	r.copyPythonExample(".")
	server := r.simulator("--answer", "no idea at all")
	r.plan(`
name: sums
vars: {floor: 0, where: {}}
arms: [{name: old, url: %s}, {name: new, url: %[1]s}]
blocks: 2
canary: false
placement: {labels: '${where}'}
lanes: [{name: sums, warmup: 1, requests: 2, workload: {plugin: [%s, sums.py]}}]
gates: [{metric: pass_rate, min: '${floor}'}]`, server, python)

	// The script is given the fleet by its arguments alone, and only it has the package.
	user := r.with("PYTHONPATH=" + r.path("installed"))
	f := r.fleet()
	f.join("one")
	script := filepath.Join(repository, "tests/python/use_package.py")
	Says(t, user.startProgram(python, script, f.fleetAddress, adminToken).exits(0).all(), r.path("installed"))

	const pythonBlock = "(?s)```python\n(.*?)```"
	r.write("squares.py", found(pythonBlock, page(t, "docs/plugins.md"))[0])
	r.plan(pluginPlan, server, "["+python+", squares.py], with: {largest: 500}")
	manual := strings.Join(found(pythonBlock, page(t, "docs/python.md")), "")
	Says(t, user.startProgram(python, "-c", manual).exits(0).stdout.String(), "none", "arm_name", "submitted")
}
