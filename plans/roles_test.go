package plans

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const disaggregated = "version: 1\n" + oneLane + `
arms:
  - name: disaggregated
    roles:
      prefill: {replicas: 2, gpus: 4, command: "serve --host ${host} --port ${port} --mode prefill"}
      decode:
        nodes: 2
        gpus: 8
        command: serve --host ${host} --port ${port} --rank ${rank} --of ${nodes}
          --leader ${leader.host}:${leader.port.init}
      router:
        serves: true
        after: [prefill, decode]
        command: route --host ${host} --port ${port} ${each prefill --prefill {url} {port.boot}} --decode ${decode.urls}
placement: {client: apart}
`

func TestRolesExpandInThePlansOrder(t *testing.T) {
	s := expanded(t, disaggregated)
	arm := s.Arms[0]
	got := ""
	for _, r := range arm.Roles {
		got += fmt.Sprintln(r.Name, r.Replicas, r.Nodes, r.Gpus, r.Serves, r.After, r.Ready.GetPage())
	}
	Equal(t, "roles", got, "prefill 2 1 4 false [] /health\ndecode 1 2 8 false [] /health\n"+
		"router 1 1 0 true [prefill decode] \n")
	Equal(t, "the router's lists", fmt.Sprintf("%q", arm.Roles[2].Command[5:]),
		`["${each prefill --prefill {url} {port.boot}}" "--decode" "${decode.urls}"]`)
	Equal(t, "the arm's GPUs", arm.Gpus, 24)
	Equal(t, "one agent's GPUs", s.Placement.MinGpus, 0)
	Equal(t, "client apart", s.Placement.ClientApart, true)
	Equal(t, "fresh tuning", arm.FreshTuning, true)
	Equal(t, "warnings", len(s.Warnings), 1)
	Says(t, s.Warnings, "prefill has {port.boot}, and the role never uses ${port.boot}")
}

// rolesPlan has a router before workers, with further keys for each. The worker is on line 7, and the router on 8.
func rolesPlan(worker, router string) string {
	return "version: 1\n" + oneLane + `vars: {size: 2}
arms:
- name: a
  roles:
    worker: {command: "work ${port}", ` + worker + `}
    router: {serves: true, command: "route ${port}", ` + router + "}\n"
}

func routerRuns(command string) string {
	return strings.Replace(rolesPlan("", ""), "route ${port}", "route ${port} "+command, 1)
}

func TestAnArmsRoleOverridesTheDefaultKeyByKey(t *testing.T) {
	s := expanded(t, "version: 1\n"+oneLane+`
vars: {n: 1, nodes: 1}
server:
  roles:
    worker:
      command: work ${port} ${rank} ${host}
      replicas: ${n}
      nodes: ${nodes}
      gpus: 2
      env: {A: 1, B: 1}
      ready: {page: /workers, counts: {up: 2}}
    router: {serves: true, after: worker, command: "route ${url}"}
arms:
  - {name: default}
  - {name: own, roles: {worker: {gpus: 0, env: {B: 2}, ready: {log: up}}, cache: {command: cache}}}
  - {name: direct, roles: {worker: {serves: true}, router: {serves: false, after: []}}}
  - {name: grid, matrix: {n: [3], nodes: [1, 2]}}
  - {name: plain, command: "serve ${port}", gpus: 4}`)
	for i, want := range []string{
		"2: worker 1×1 map[A:1 B:1] /workers [];*router 1×1 map[]  [worker];",
		"0: worker 1×1 map[A:1 B:2] up [];*router 1×1 map[]  [worker];cache 1×1 map[]  [];",
		"2: *worker 1×1 map[A:1 B:1] /workers [];router 1×1 map[] /health [];",
		"6: worker 3×1 map[A:1 B:1] /workers [];*router 1×1 map[]  [worker];",
		"12: worker 3×2 map[A:1 B:1] /workers [];*router 1×1 map[]  [worker];",
		"4: ",
	} {
		got := fmt.Sprint(s.Arms[i].Gpus, ": ")
		for _, r := range s.Arms[i].Roles {
			if r.Serves {
				got += "*"
			}
			got += fmt.Sprintf("%s %d×%d %v %s %v;", r.Name, r.Replicas, r.Nodes, r.Env,
				r.Ready.GetPage()+r.Ready.GetLogPattern(), r.After)
		}
		Equal(t, s.Arms[i].Name, got, want)
	}
	Equal(t, "the plain arm's GPUs", s.Placement.MinGpus, 4)
	Equal(t, "warnings", fmt.Sprint(s.Warnings), "[]")
}

func TestEachFormOfReady(t *testing.T) {
	for keys, want := range map[string]string{
		"":                       "/health false  map[]",
		"ready: none":            " false  map[]",
		"ready: tcp":             " true  map[]",
		"ready: /up":             "/up false  map[]",
		"ready: '${url}/up'":     "${url}/up false  map[]",
		"ready: {log: 'up \\d'}": " false up \\d map[]",
		"ready: {page: /w, counts: {a.b: '${size}', c: '${nodes}'}}": "/w false  map[a.b:2 c:${nodes}]",
	} {
		r := expanded(t, rolesPlan(keys, "")).Arms[0].Roles[0].Ready
		Equal(t, keys, fmt.Sprintf("%s %t %s %v", r.GetPage(), r.GetTcp(), r.GetLogPattern(), r.GetCounts()), want)
	}
	withoutPort := strings.Replace(rolesPlan("", ""), "work ${port}", "work ${port.other}", 1)
	Equal(t, "a role without ${port} is not asked", expanded(t, withoutPort).Arms[0].Roles[0].Ready, nil)
}

func TestAListStaysOneWordOfACommand(t *testing.T) {
	for command, want := range map[string]string{
		"--rpc=${join  worker   {host}:{port}} x": "--rpc=${join worker {host}:{port}}|x",
		"${each worker {url}/v${size}}":           "${each worker {url}/v2}",
		`'[${join worker \"{url}\"}]'`:            `[${join worker "{url}"}]`,
		"${each worker.ranks {host} > }":          "${each worker.ranks {host} >}",
		"$${each worker}":                         "$${each|worker}",
	} {
		Equal(t, command, strings.Join(expanded(t, routerRuns(command)).Arms[0].Roles[1].Command[2:], "|"), want)
	}
}

func TestEachMistakeInRolesIsOneFaultOnItsLine(t *testing.T) {
	renamed := func(name string) string { return strings.Replace(rolesPlan("", ""), "worker:", name+":", 1) }
	for _, c := range []struct {
		source string
		line   int
		cause  string
	}{
		{rolesPlan("after: router", "after: worker"), 7, "worker after router after worker"},
		{rolesPlan("", "after: router"), 8, "router after router"},
		{rolesPlan("", "after: [wroker]"), 8, `unknown role "wroker"; did you mean "worker"`},
		{rolesPlan("after: router", "ready: {page: /, counts: {n: '${worker.replicas}'}}"), 8, "start after it"},
		{rolesPlan("serves: true", ""), 8, "worker and router both have serves"},
		{strings.Replace(rolesPlan("", ""), "serves: true,", "", 1), 7, "no role serves"},
		{rolesPlan("", "") + "  command: serve", 9, "roles take the place of command and url"},
		{rolesPlan("", "") + "  url: http://h", 9, "roles take the place of command and url"},
		{rolesPlan("", "") + "  gpus: 2", 9, "give gpus to each role"},
		{rolesPlan("", "") + "    third: {}", 9, "role third needs a command"},
		{rolesPlan("", "") + "    third: serve", 9, "expected a mapping"},
		{rolesPlan("", "") + "- {name: b, command: serve}\nlaunch: together", 10, "not for roles or client: apart"},
		{rolesPlan("", "") + "blocks_per_agent: 1", 9, "a block takes a gang"},
		{armPlan("command: serve, gpus: 4") + "placement: {gpus: 2}\nblocks_per_agent: 1", 5, "an arm needs 4"},
		{rolesPlan("gpus: 1", "") + "placement: {gpus: 0}", 9, "the placement gives it none"},
		{rolesPlan("labels: {zone: a}", "") + "placement: {labels: {zone: b}}", 7, "none can have zone=a"},
		{rolesPlan("", "") + "placement: {client: away}", 9, `unknown client "away"`},
		{rolesPlan("follower_command: follow", ""), 7, "needs nodes"},
		{rolesPlan("replicas: 0", ""), 7, "replicas must be from 1"},
		{rolesPlan("replicas: 256, nodes: 2", ""), 7, "at most 512 processes, and this one has 513"},
		{rolesPlan("replica: 2", ""), 7, `did you mean "replicas"`},
		{rolesPlan("gpus: 1, env: {CUDA_VISIBLE_DEVICES: '3'}", ""), 7, "take that out of env"},
		{rolesPlan("ready: {log: '(up'}", ""), 7, "missing closing )"},
		{rolesPlan("ready: {log: 'up|'}", ""), 7, "matches an empty line"},
		{rolesPlan("ready: health", ""), 7, "tcp, none"},
		{rolesPlan("ready: {log: up, page: /}", ""), 7, "either a log, or a page"},
		{rolesPlan("ready: {counts: {n: 1}}", ""), 7, "needs a page or a log"},
		{rolesPlan("ready: {page: /, counts: {n: many}}", ""), 7, "expected a whole number"},
		{rolesPlan("ready: {page: /, counts: {n: '${work.replicas}'}}", ""), 7, `unknown role "work"`},
		{rolesPlan("ports: {nixl: 8}", ""), 7, "expected port or port.NAME"},
		{rolesPlan("ports: {port.nixl: 8}, env: {P: '${port.nixel}'}", ""), 7, `did you mean "port.nixel"`},
		{rolesPlan("ports: {port: 0}", ""), 7, "a run has from 1"},
		{rolesPlan("metrics: metrics", ""), 7, "a path that starts with /"},
		{rolesPlan("counters: {request: n}", ""), 7, `did you mean "requests"`},
		{renamed("node"), 7, "cannot be named node"},
		{renamed("../up"), 7, "a role's name is"},
		{renamed("a.b"), 7, "a role's name is"},
		{routerRuns("${wroker.urls}"), 8, `${wroker.urls}: unknown role "wroker"; did you mean "worker"`},
		{routerRuns("${worker.url}"), 8, "write ${each worker {url}}"},
		{routerRuns("${each wroker {url}}"), 8, `did you mean "worker"`},
		{routerRuns("${each worker}"), 8, "needs a role and the words"},
		{routerRuns("${each worker {address}}"), 8, `a process has no "address"`},
		{routerRuns("${each worker ${url}}"), 8, "a list cannot hold ${url}"},
		{routerRuns("${each worker {url}"), 8, "no closing brace"},
		{routerRuns("${leader.ip}"), 8, `a process has no "ip"`},
		{routerRuns("${hots}"), 8, `did you mean "host"`},
		{routerRuns("${build}"), 5, "has no build"},
		{rolesPlan("", "") + "  setup: prepare ${wroker.hosts}", 9, `unknown role "wroker"`},
		{rolesPlan("", "") + "  build: make ${host}", 9, "launches share a build"},
		{rolesPlan("", "") + "  record: {headers: ['a b']}", 9, "cannot be the name of a header"},
		{rolesPlan("", "") + "  record: {headers: [X-A, x-a]}", 9, "twice"},
		{rolesPlan("", "") + "  record: {fields: a..b}", 9, "expected a dotted path"},
		{armPlan("roles: {}"), 3, "from 1 to 32 roles"},
		{armPlan("roles: [a]"), 3, "expected a mapping of names to roles"},
		{armPlan("command: 'serve ${rank}'"), 3, "the arm has no roles"},
		{armPlan("command: 'serve ${worker.urls}'"), 3, "the arm has no roles"},
		{armPlan("url: 'http://${host}:80'"), 3, "an arm with a url has none"},
	} {
		faults := faultsOf(c.source, Options{})
		Says(t, faults, fmt.Sprintf("plan.yaml:%d:", c.line), c.cause)
		Equal(t, "the number of faults in "+faults, strings.Count(faults, "plan.yaml:"), 1)
	}
}

func TestProcessesThatWouldMissEachOtherGetAWarning(t *testing.T) {
	const apart = "placement: {client: apart}"
	for source, want := range map[string]string{
		rolesPlan("", ""): "",
		armPlan("command: 'serve ${host} ${port}'") + apart: "",
		armPlan("command: 'serve 0.0.0.0 ${port}'") + apart: "",
		armPlan("command: 'serve ${port}'") + apart:         "arm a uses neither ${host} nor 0.0.0.0",
		armPlan("url: 'http://h', setup: start") + apart:    "its setup runs on the client's host",

		rolesPlan("nodes: 2, env: {A: '${host} ${rank}'}", ""):           "role router uses neither ${host}",
		rolesPlan("nodes: 2, env: {A: '${host}'}", "env: {A: '${url}'}"): "every rank would start alike",
		strings.Replace(rolesPlan("", ""), "route ${port}", "route", 1):  "role router never uses ${port}",
		strings.Replace(routerRuns("${rank}"), "size:", "rank:", 1):      "${rank} is the plan's own variable",
	} {
		warnings := expanded(t, source).Warnings
		Equal(t, "warnings of "+source, len(warnings), min(1, len(want)))
		Says(t, strings.Join(warnings, ""), want)
	}
}

func TestAPlansOwnVariablesWinOverThoseOfAProcess(t *testing.T) {
	s := expanded(t, armPlan("command: 'serve ${host} ${url} ${rank} ${nodes} ${replica} ${port}'")+
		"vars: {host: h, url: u, rank: 8, nodes: 2, replica: r}")
	Equal(t, "command", strings.Join(s.Arms[0].Command, " "), "serve h u 8 2 r ${port}")
	Equal(t, "warnings", len(s.Warnings), 0)
}

func TestAPlainArmMayNeedSeveralAgentsGPUs(t *testing.T) {
	s := expanded(t, armPlan("command: 'serve ${port}', gpus: 4")+"placement: {gpus: 1}")
	Equal(t, "min_gpus", s.Placement.MinGpus, 4)
}

func TestRolesArePartOfThePlanHash(t *testing.T) {
	hashes := map[string]bool{}
	keys := []string{"", "replicas: 2", "gpus: 1", "env: {A: 1}", "ready: tcp", "ports: {port: 2}"}
	for _, worker := range keys {
		hashes[expanded(t, rolesPlan(worker, "")).PlanSha256] = true
	}
	Equal(t, "distinct hashes", len(hashes), len(keys))
}

func TestACredentialInARoleIsFoundAndMasked(t *testing.T) {
	const key, token = "s3cr3t-k3y-0f-the-r0uter", "an0ther-l0ng-t0ken-value"
	source := strings.Replace(rolesPlan("env: {HF_TOKEN: "+token+"}", ""), "route ", "route --api-key "+key+" ", 1)
	s := expanded(t, source)
	Says(t, s.Warnings, "role router's command", "role worker's env HF_TOKEN")
	Omits(t, string(Masked(&pb.Plan{Text: []byte(source)}, s.Credentials).Text), key, token)
}

func TestAnExportedPlanKeepsItsRoles(t *testing.T) {
	exported := Standalone(&pb.Plan{FileName: "plan.yaml", Text: []byte(disaggregated)}, 1)
	Equal(t, "hash", expanded(t, string(exported)).PlanSha256, expanded(t, disaggregated).PlanSha256)
}

func TestBorrowedRolesRunInTheirOwnFolder(t *testing.T) {
	arm := expanded(t, rolesPlan("dir: models, env: {A: '${files}/a'}", "env: {W: '${each worker {url}}'}")).Arms[0]
	Must(t, moveInto("earlier", arm))
	worker, router := arm.Roles[0], arm.Roles[1]
	Equal(t, "places", strings.Join([]string{arm.Dir, worker.Dir, worker.Env["A"], router.Dir, router.Env["W"]}, "|"),
		"${files}/earlier|${files}/earlier/models|${files}/earlier/a||${each worker {url}}")
}
