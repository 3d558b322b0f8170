package plans

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// auto leaves the engine or the model for the agent to find.
const auto = "auto"

const gpusBesideRoles = "an arm with roles has the GPUs of its processes; give gpus to each role"

type engineName string

func (engineName) Choices() []string { return append([]string{auto}, dialect.Names()...) }

var timeUnits = map[string]time.Duration{
	"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
}

func (l *loader) expandArms(spec *planSpec) {
	if borrows(l.plan.GetSelection()) {
		l.borrowArms(spec)
		return
	}
	s := l.schedule
	usedElsewhere := l.Used()
	variants := l.chooseArms(l.variants(spec))
	l.checkArmCount(spec, len(variants))
	var shared *serverSpec
	if len(variants) == 0 || slices.ContainsFunc(variants, variant.isPlain) {
		shared = l.decodeServer(spec)
	}
	for _, v := range variants {
		var arm *pb.Arm
		used := l.With(v.values, func() {
			defaults := shared
			if !v.isPlain() {
				defaults = l.decodeServer(spec)
			}
			var own armSpec
			l.Decode(v.written, &own)
			l.checkServer(&own.serverSpec)
			own.Name = v.name
			own.TuningCache = cmp.Or(own.TuningCache, defaults.TuningCache, spec.TuningCache)
			arm = l.expandArm(&own, defaults)
		})
		if l.PastLimits() {
			return
		}
		arm.Vars = l.spellValues(v.values)
		l.warnOfHiddenVariables(arm, used)
		l.checkValuesUsed(v, used, usedElsewhere)
		s.Arms = append(s.Arms, arm)
	}
	l.warnOfOverriddenSet(variants, usedElsewhere)
	reuseInAllOrNone(s.Arms)
	if s.Aa && len(s.Arms) > 0 {
		again := proto.CloneOf(s.Arms[0])
		again.Name += " again"
		s.Arms = []*pb.Arm{s.Arms[0], again}
	}
}

func (l *loader) checkArmCount(spec *planSpec, count int) {
	if count > experiment.MaxArms && !l.options.ListOnly {
		l.Fault(&spec.Arms, "a plan has at most %d arms, and this one has %d; `orchestrator tune` searches up to %d",
			experiment.MaxArms, count, maxListedArms)
	}
}

// decodeServer reads the defaults for every arm, with the variables that are in force.
func (l *loader) decodeServer(spec *planSpec) *serverSpec {
	server := &serverSpec{}
	if l.Given(&spec.Server) {
		l.Decode(l.Origin(&spec.Server), server)
		l.checkServer(server)
	}
	return server
}

func (l *loader) expandArm(own *armSpec, defaults *serverSpec) *pb.Arm {
	spec := armSpec{serverSpec: inherit(own.serverSpec, *defaults)}
	switch {
	case l.namesServer(&own.serverSpec):
		// Whichever of command, url and roles an arm has replaces the other two.
		spec.Command = own.Command
		spec.URL = own.URL
	case !l.namesServer(defaults):
		l.Lacks(own, "the arm needs a command, roles, or the url of a running server")
	}
	arm := copyTagged(&spec, &pb.Arm{Name: own.Name})
	if l.Given(&own.Roles) || l.Given(&defaults.Roles) && !l.namesServer(&own.serverSpec) {
		l.forbid(gpusBesideRoles, &own.GPUs)
		l.expandRoles(l.writtenRoles(&own.serverSpec, defaults), arm)
	}
	l.expandGateway(own, &spec.serverSpec, arm)
	arm.Engine = unlessAuto(string(spec.Engine))
	arm.Model = unlessAuto(spec.Model)
	arm.KeepsTuning = experiment.IsLaunched(arm) && spec.TuningCache == "keep"
	arm.FreshTuning = experiment.IsLaunched(arm) && !arm.KeepsTuning
	if ttft := spec.ServerTTFT; ttft.Field != "" {
		arm.ServerTtft = &pb.ResponseTime{Field: ttft.Field, Minus: ttft.Minus, UnitNs: int64(timeUnits[ttft.Unit])}
	}
	arm.RecordHeaders = spec.Record.Headers
	arm.RecordFields = spec.Record.Fields
	l.checkVariables(arm, vars.InArmItself(arm), l.Origin(own), l.root.Get("server"))
	l.expandBuild(own, &spec.serverSpec, arm)
	l.checkPhaseVariables(own, arm)
	used := vars.Names(slices.Concat(arm.Command, arm.Setup, slices.Collect(maps.Values(arm.Env)))...)
	if len(arm.Command) > 0 && !slices.Contains(used, vars.Port) {
		l.warn("arm %s never uses ${port}, and that is where the agent will look for the server", arm.Name)
	}
	return arm
}

func (l *loader) namesServer(server *serverSpec) bool {
	return l.Given(&server.Command) || l.Given(&server.URL) || l.Given(&server.Roles)
}

func unlessAuto(value string) string {
	if value == auto {
		return ""
	}
	return value
}

func (l *loader) checkServer(server *serverSpec) {
	l.notBoth(&server.Command, &server.URL, "give command or url, not both")
	if l.Given(&server.Roles) {
		l.forbid("roles take the place of command and url; give each role its command", &server.Command, &server.URL)
		l.forbid(gpusBesideRoles, &server.GPUs)
	}
	if l.Given(&server.URL) {
		l.checkURL(&server.URL, anyURL)
	}
	if l.Given(&server.Ready) {
		l.checkPathOrURL(&server.Ready)
	}
	l.checkMetrics(server.Metrics)
	l.checkRequest(&server.Request)
	if l.Given(&server.APIKey) && !refersToSecret(string(server.APIKey)) {
		l.Fault(&server.APIKey, "a plan is stored and shown in reports, so write api_key as ${secret:NAME}")
	}
	l.checkEnv(&server.Env)
	l.checkRecord(&server.Record)
	l.checkCounters(server)
	l.checkCost(server)
	l.checkBuild(server)
	l.checkGateway(server)
	l.checkArtifacts(server)
}

func refersToSecret(s string) bool { return strings.Contains(s, "${"+vars.SecretPrefix) }

func (l *loader) checkEnv(env *map[string]template) {
	for name := range *env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			l.FaultAtKey(env, name, "%q cannot be the name of an environment variable", name)
		}
	}
}

func (l *loader) checkMetrics(pages several[template]) {
	for i := range pages {
		l.checkPathOrURL(&pages[i])
	}
}

func (l *loader) checkCounterKeys(counters *map[string]string) {
	for key := range *counters {
		if !slices.Contains(metric.Roles, key) {
			l.FaultAtKey(counters, key, "unknown counter %q%s", key, text.Suggest(key, metric.Roles))
		} else if _, err := dialect.ParseSelector((*counters)[key]); err != nil {
			l.FaultAtKey(counters, key, "%v", err)
		}
	}
}

func (l *loader) checkCounters(server *serverSpec) {
	l.checkCounterKeys(&server.Counters)
	for i, pattern := range server.WorkCounters {
		if _, err := path.Match(pattern, ""); err != nil {
			l.Fault(&server.WorkCounters[i], "%v", err)
		}
	}
	if ttft := &server.ServerTTFT; l.Given(ttft) && (ttft.Field == "" || !l.Given(&ttft.Unit)) {
		l.Lacks(ttft, "server_ttft needs a field and its unit")
	}
}

const anyURL = "a URL such as http://127.0.0.1:8000"

func (l *loader) checkPathOrURL(address *template) {
	if !strings.HasPrefix(string(*address), "/") {
		l.checkURL(address, "a path that starts with /, or "+anyURL)
	}
}

func (l *loader) checkURL(address *template, wanted string) {
	parsed, err := url.Parse(vars.Expand(string(*address), standIn))
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		l.Fault(address, "expected %s, found %q", wanted, *address)
	case parsed.User != nil:
		l.Fault(address, "a URL cannot hold a password; use api_key: ${secret:NAME}")
	}
}

// standIn is a value with which a variable fits into a URL. A digit will do in a host, a port or a path.
func standIn(name string) string {
	if strings.TrimPrefix(name, "leader.") == vars.URL || strings.HasSuffix(name, ".urls") {
		return "http://1"
	}
	return "1"
}

// checkRequest keeps a plan from setting the fields that the measurement depends on.
func (l *loader) checkRequest(request *object) {
	for _, field := range []string{"stream", "messages", "prompt"} {
		if value, ok := (*request)[field]; ok && string(value) != "true" {
			l.FaultAtKey(request, field, "the agent sets %q in every request", field)
		}
	}
	if value, ok := (*request)["n"]; ok && string(value) != "1" {
		l.FaultAtKey(request, "n", "a row describes one answer, so n must be 1")
	}
}
