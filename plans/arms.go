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

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/vars"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (l *loader) expandArms(spec *planSpec) {
	if len(spec.Arms) == 0 && !l.faulty[l.origins[&spec.Arms]] {
		l.lacks(spec, "the plan needs arms: at least one way to launch the server")
	}
	if len(spec.Arms) > maxArms {
		l.fault(&spec.Arms, "a plan has at most %d arms", maxArms)
		spec.Arms = spec.Arms[:maxArms]
	}
	l.checkServer(&spec.Server)
	s, names := l.schedule, map[string]bool{}
	for i := range spec.Arms {
		arm := &spec.Arms[i]
		l.checkNewName(arm, &arm.Name, "arm", names)
		l.checkServer(&arm.serverSpec)
		s.Arms = append(s.Arms, l.expandArm(arm, &spec.Server))
	}
	if s.Aa && len(s.Arms) > 0 {
		again := proto.CloneOf(s.Arms[0])
		again.Name += " again"
		s.Arms = []*pb.Arm{s.Arms[0], again}
	}
}

func (l *loader) expandArm(own *armSpec, defaults *serverSpec) *pb.Arm {
	launch := &own.serverSpec
	if !l.given(&own.Command) && !l.given(&own.URL) {
		launch = defaults
	}
	if !l.given(&launch.Command) && !l.given(&launch.URL) {
		l.lacks(own, "the arm needs a command, or the url of a running server")
	}
	metrics := firstGiven(own.Metrics, defaults.Metrics)
	arm := &pb.Arm{
		Name:    own.Name,
		Command: launch.Command,
		// Clients of the OpenAI API are used to a base URL that ends in /v1.
		Url:              strings.TrimSuffix(strings.TrimRight(string(launch.URL), "/"), "/v1"),
		Env:              overlay(defaults.Env, own.Env),
		Dir:              string(cmp.Or(own.Dir, defaults.Dir)),
		Setup:            firstGiven(own.Setup, defaults.Setup),
		Teardown:         firstGiven(own.Teardown, defaults.Teardown),
		Metadata:         overlay(defaults.Metadata, own.Metadata),
		Engine:           unlessAuto(cmp.Or(own.Engine, defaults.Engine)),
		Model:            unlessAuto(cmp.Or(own.Model, defaults.Model)),
		ApiKey:           string(cmp.Or(own.APIKey, defaults.APIKey)),
		Ready:            string(cmp.Or(own.Ready, defaults.Ready)),
		ReadyTimeoutUs:   cmp.Or(own.ReadyTimeout, defaults.ReadyTimeout, duration(15*time.Minute)).microseconds(),
		RequestTimeoutUs: cmp.Or(own.RequestTimeout, defaults.RequestTimeout, duration(10*time.Minute)).microseconds(),
		StopTimeoutUs:    cmp.Or(own.StopTimeout, defaults.StopTimeout, duration(20*time.Second)).microseconds(),
		RequestJson:      own.Request.over(defaults.Request).json(),
		Counters:         overlay(defaults.Counters, own.Counters),
		WorkCounters:     firstGiven(own.WorkCounters, defaults.WorkCounters),
	}
	for _, address := range metrics {
		arm.Metrics = append(arm.Metrics, string(address))
	}
	if ttft := cmp.Or(own.ServerTTFT, defaults.ServerTTFT); ttft.Field != "" {
		unit, _ := time.ParseDuration("1" + ttft.Unit)
		arm.ServerTtft = &pb.ResponseTime{Field: ttft.Field, Minus: ttft.Minus, UnitNs: int64(unit)}
	}
	used := vars.Names(slices.Concat(arm.Command, arm.Setup, slices.Collect(maps.Values(arm.Env)))...)
	if len(arm.Command) > 0 && !slices.Contains(used, vars.Port) {
		l.warn("arm %s never uses ${port}, and that is where the agent will look for the server", arm.Name)
	}
	return arm
}

func (l *loader) checkServer(server *serverSpec) {
	if l.given(&server.Command) {
		l.fault(&server.URL, "give command or url, not both")
	}
	l.checkAddress(&server.URL, false)
	l.checkAddress(&server.Ready, true)
	for i := range server.Metrics {
		l.checkAddress(&server.Metrics[i], true)
	}
	l.checkRequest(&server.Request)
	if !strings.Contains(string(server.APIKey), "${"+vars.SecretPrefix) {
		l.fault(&server.APIKey, "a plan is stored and shown in reports, so write api_key as ${secret:NAME}")
	}
	for name := range server.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			l.faultAtKey(&server.Env, name, "%q cannot be the name of an environment variable", name)
		}
	}
	for role := range server.Counters {
		if !slices.Contains(metric.Roles, role) {
			l.faultAtKey(&server.Counters, role, "unknown role %q%s", role, text.Suggest(role, metric.Roles))
		}
	}
	for i, pattern := range server.WorkCounters {
		if _, err := path.Match(pattern, ""); err != nil {
			l.fault(&server.WorkCounters[i], "%v", err)
		}
	}
	if ttft := &server.ServerTTFT; ttft.Field == "" || !l.given(&ttft.Unit) {
		l.lacks(ttft, "server_ttft needs a field and its unit")
	}
}

func (l *loader) checkAddress(address *template, pathAllowed bool) {
	if pathAllowed && strings.HasPrefix(string(*address), "/") {
		return
	}
	parsed, err := url.Parse(vars.Expand(string(*address), func(string) string { return "1" }))
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		wanted := "a URL such as http://127.0.0.1:8000"
		if pathAllowed {
			wanted = "a path that starts with /, or " + wanted
		}
		l.fault(address, "expected %s, found %q", wanted, *address)
	case parsed.User != nil:
		l.fault(address, "a URL cannot hold a password; use api_key: ${secret:NAME}")
	}
}

// checkRequest keeps a plan from setting the fields that the measurement depends on.
func (l *loader) checkRequest(request *object) {
	for _, field := range []string{"stream", "messages", "prompt"} {
		if value, ok := (*request)[field]; ok && string(value) != "true" {
			l.faultAtKey(request, field, "the agent sets %q in every request", field)
		}
	}
	if value, ok := (*request)["n"]; ok && string(value) != "1" {
		l.faultAtKey(request, "n", "a row describes one answer, so n must be 1")
	}
}

// faultAtKey reports one entry of a mapping.
func (l *loader) faultAtKey(field any, key, format string, args ...any) {
	for _, k := range l.origins[field].keys {
		if k.text == key {
			l.faultAt(k, format, args...)
		}
	}
}

func firstGiven[S ~[]E, E any](own, defaults S) S {
	if own != nil {
		return own
	}
	return defaults
}

func overlay[V ~string](layers ...map[string]V) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		for key, value := range layer {
			merged[key] = string(value)
		}
	}
	return merged
}

func unlessAuto(value string) string {
	if value == "auto" {
		return ""
	}
	return value
}
