package plans

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestMistakesInASessionHeader(t *testing.T) {
	const plan = `version: 1
arms: [{name: a, url: 'http://h', headers: {x-tenant: one}}]
lanes:
  - name: l
    workload: {use: synthetic}
    session_header: `
	for name, cause := range map[string]string{
		"'X-Session: 1'": "give only the name",
		"''":             "cannot be the name of a header",
		"content-length": "Content-Length has a meaning of its own",
		"authorization":  "Authorization has a meaning of its own",
		"X-TENANT":       "arm a sets X-Tenant under headers",
	} {
		Says(t, faultsOf(plan+name, Options{}), cause)
	}
}
