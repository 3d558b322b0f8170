package plans

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const offeredKey = "ANEWKEYFORTHISPROFILEONLY7"

func profiledPlan(server, lane string, change func(*pb.Profile)) (*pb.Schedule, error) {
	profile := &pb.Profile{
		Of: "1", Candidate: 2, Engines: []string{"vllm", "vllm"}, Lane: "l", Concurrency: 8, Launches: 4, Steps: 10,
		AdminKey: offeredKey,
	}
	change(profile)
	source := fmt.Sprintf(`version: 1
name: p
arms: [{name: a}, {name: b}, {name: c}]
server: {%s}
lanes: [{name: other, workload: {use: synthetic}}, {name: l, workload: {use: synthetic}, %s}]
gates: [{max_regression: 5%%}]`, server, lane)
	return Expand(&pb.Plan{Text: []byte(source), Selection: &pb.Selection{Profile: profile}}, Options{})
}

func on(engine string) func(*pb.Profile) {
	return func(p *pb.Profile) { p.Engines = []string{engine, engine} }
}

func TestAProfileIsOneRoundOfOneLane(t *testing.T) {
	for keys, want := range map[string]string{
		"concurrency: 8, duration: 1h, iterations: 3": "warmup:8 measured:8",
		"rate: 100, requests: 1000":                   "warmup:8 measured:8",
		"cache: warm, requests: 50":                   "warmup:8 prime:0 measured:8",
	} {
		s, err := profiledPlan("command: serve", keys, on("vllm"))
		Must(t, err)
		var phases []string
		for _, phase := range s.Lanes[0].Phases {
			phases = append(phases, fmt.Sprint(phase.Name, ":", phase.Requests))
		}
		Equal(t, keys, strings.Join(phases, " "), want)
		Equal(t, "streams, and no rate", float64(s.Lanes[0].Concurrency)+s.Lanes[0].Rate, 8)
		Equal(t, "the rest", fmt.Sprintln(s.Name, len(s.Lanes), s.Arms[1].Name, len(s.Blocks), len(s.Gates), s.Part),
			"p (profile) 1 c 2 0 true\n")
	}
}

func TestTheProfilerIsSwitchedOnThroughWhatWrapsAnEngine(t *testing.T) {
	const flags = "--profiler-config.profiler torch"
	for _, c := range []struct{ engine, command, want string }{
		{"vllm", "./serve.sh -c x", "./serve.sh -c x " + flags},
		{"vllm", "bash serve.sh -c x", "bash serve.sh -c x " + flags},
		{"vllm", `[bash, -ec, 'serve "$@"']`, `bash -ec serve "$@" sh ` + flags},
		{"vllm", `[sh, -c, 'serve "$@"', name]`, `sh -c serve "$@" name ` + flags},
		{"vllm", `[sh, -c, 'serve $ORCHESTRATOR_PROFILER_FLAGS']`, "sh -c serve $ORCHESTRATOR_PROFILER_FLAGS;"},
		{"vllm", "sudo docker run image", "--env ORCHESTRATOR_TRACE_DIR --volume ${scratch}:${scratch} image " + flags},
		{"vllm", `"podman run -v ${scratch}:${scratch} image"`, "TRACE_DIR -v ${scratch}:${scratch} image"},
		{"sglang", `[sh, -c, serve]`, "sh -c serve;"},
		{"sglang", "docker run image", "--env SGLANG_ADMIN_API_KEY --env SGLANG_TORCH_PROFILER_DIR --volume"},
	} {
		s, err := profiledPlan("command: "+c.command, "requests: 9", on(c.engine))
		Must(t, err)
		Says(t, strings.Join(s.Arms[1].Command, " ")+";", c.want)
		Equal(t, "profiler", s.Arms[0].Profiler, c.engine)
	}
}

func TestSGLangKeepsAnAdminKeyOfItsOwn(t *testing.T) {
	for server, want := range map[string]string{
		"command: serve": offeredKey,
		`command: "serve --admin-api-key=${secret:K}"`:               "${secret:K}",
		`command: serve, env: {SGLANG_ADMIN_API_KEY: "${secret:K}"}`: "${secret:K}",
	} {
		s, err := profiledPlan(server, "requests: 9", on("sglang"))
		Must(t, err)
		Equal(t, server, s.Arms[0].ProfilerKey, want)
		Equal(t, "its variable", s.Arms[0].Env["SGLANG_ADMIN_API_KEY"], want)
		Equal(t, "what is masked", s.Credentials["PROFILER_KEY"], offeredKey)
		Omits(t, s.Warnings, "credential")
	}
}

func TestWhatCannotBeProfiledNamesItsRemedy(t *testing.T) {
	for _, c := range []struct {
		server, want string
		change       func(*pb.Profile)
	}{
		{"command: serve", "its engine, llamacpp, has no profiler", on("llamacpp")},
		{"command: [sh, -c, serve]", "$ORCHESTRATOR_PROFILER_FLAGS", on("vllm")},
		{"url: 'http://127.0.0.1:1'", "SGLANG_TORCH_PROFILER_DIR=FOLDER, and give that folder", on("sglang")},
		{"roles: {r: {command: route, serves: true}, w: {command: serve}}", "gpus or an engine", on("vllm")},
		{"command: serve", "once, or an even number", func(p *pb.Profile) { p.Launches = 3 }},
		{"command: serve", "from 1 to 10000 steps", func(p *pb.Profile) { p.Steps = 0 }},
		{"command: serve", "one of the plan's candidates", func(p *pb.Profile) { p.Candidate = 3 }},
		{"command: serve", `no lane is named ""`, func(p *pb.Profile) { p.Lane = "" }},
	} {
		_, err := profiledPlan(c.server, "requests: 9", c.change)
		Says(t, fmt.Sprint(err), c.want)
	}
}
