package pluginhost

import (
	"os"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestThePythonSDKComesAfterTheHostsOwnPath(t *testing.T) {
	for given, want := range map[string]string{
		"A=1":                  "A=1 PYTHONPATH=DIR/python",
		"PYTHONPATH= A=1":      "A=1 PYTHONPATH=DIR/python",
		"PYTHONPATH=/a:/b A=1": "A=1 PYTHONPATH=/a:/b:DIR/python",
	} {
		dir := t.TempDir()
		env, err := withPythonSDK(strings.Fields(given), dir)
		Must(t, err)
		Equal(t, given, strings.ReplaceAll(strings.Join(env, " "), dir, "DIR"), want)
		source, err := os.ReadFile(dir + "/python/orchestrator_workload/__init__.py")
		Must(t, err)
		Says(t, string(source), "def serve(")
	}
}
