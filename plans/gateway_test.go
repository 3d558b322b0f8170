package plans

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestMistakesInReachingAServer(t *testing.T) {
	for keys, cause := range map[string]string{
		"base_path: v3":                "a path such as /v3",
		"base_path: '/v3?a=b'":         "a path such as /v3",
		"headers: {'a b': c}":          "cannot be the name of a header",
		`headers: {a: "b\nc"}`:         "line break",
		"headers: {content-length: 1}": "the agent sets",
		"headers: {x-a: 1, X-A: 2}":    "given twice",
		"connections: keep":            "reuse",
		"ca_file: none.pem":            "cannot read none.pem",

		"api_key: '${secret:K}', headers: {authorization: x}": "give one",
	} {
		Says(t, faultsOf(armPlan("url: 'http://h', "+keys), Options{}), cause)
	}
}

func TestAnArmsHeadersReplaceTheDefaultsWhateverTheirCase(t *testing.T) {
	source := armPlan("url: 'http://h', headers: {API-KEY: '${secret:B}'}, connections: fresh, base_path: /v1/") +
		"server: {headers: {api-key: '${secret:A}', host: ' inner '}, connections: reuse, base_path: /v3}"
	schedule, err := Expand(&pb.Plan{Text: []byte(source)}, Options{})
	Must(t, err)
	arm := schedule.Arms[0]
	Equal(t, "headers", fmt.Sprint(arm.Headers), "map[Api-Key:${secret:B} Host:inner]")
	Equal(t, "reuse", arm.ReuseConnections, false)
	Equal(t, "base path", arm.BasePath, "")
}

func TestAURLMayEndInItsBasePath(t *testing.T) {
	for _, c := range []struct{ url, basePath, want string }{
		{"http://h/v1/", "", "http://h"},
		{"http://h/v3", "/v3", "http://h"},
		{"http://h/openai/v1", "/openai/v1", "http://h"},
		{"http://h/team/v1?a=b", "", "http://h/team?a=b"},
		{"http://v1", "", "http://v1"},
		{"http://h/team/", "/", "http://h/team"},
	} {
		Equal(t, c.url, serverRoot(c.url, c.basePath), c.want)
	}
}

func TestConnectionsAreReusedByDefaultOnlyIfEveryArmIsReachedDirectly(t *testing.T) {
	for second, want := range map[string]bool{
		"command: y":                                              true,
		"command: y, connections: auto":                           true,
		"url: 'http://127.0.0.1:1'":                               true,
		"url: 'http://localhost:1'":                               true,
		"url: 'http://service:1'":                                 false,
		"command: y, connections: fresh":                          false,
		"command: y, connections: reuse":                          false,
		"roles: {w: {command: y}, r: {command: z, serves: true}}": false,
	} {
		source := "version: 1\narms: [{name: a, command: x}, {name: b, " + second + "}]\n" +
			"lanes: [{name: l, workload: {use: synthetic}}]"
		schedule, err := Expand(&pb.Plan{Text: []byte(source)}, Options{})
		Must(t, err)
		for _, arm := range schedule.Arms {
			Equal(t, second, arm.ReuseWhereSafe, want)
		}
	}
}
