package plans

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	readyByTCP  = "tcp"
	readyAtOnce = "none"
	defaultPage = "/health"
)

var (
	replicaCount = regexp.MustCompile(`^\$\{([^{}]+)\.replicas\}$`)
	dottedPath   = regexp.MustCompile(`^[^.\s]+(\.[^.\s]+)*$`)
)

// readiness is a path or URL, tcp, none, {log: PATTERN} or {page: PATH, counts: {FIELD: N}}.
type readiness struct {
	Page   template            `json:"page"`
	Counts map[string]template `json:"counts"`
	Log    string              `json:"log"`
	word   template
}

func (r *readiness) DecodeYAML(d *decoder.Decoder, n *decoder.Node) {
	if n.Kind != decoder.Mapping {
		d.Decode(n, &r.word)
		return
	}
	d.DecodeFields(n, r)
}

func (readiness) schema() *jsonschema.Schema {
	log := closedObject("log")
	log.Properties.Set("log", anyScalar())
	page := closedObject("page")
	page.Properties.Set("page", anyScalar())
	counts := &jsonschema.Schema{Type: "object", AdditionalProperties: orVariable(ofType("integer"))}
	page.Properties.Set("counts", counts)
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{ofType("string"), log, page}}
}

func (l *loader) expandReadiness(spec *roleSpec, role *pb.ArmRole, arm *pb.Arm) *pb.Readiness {
	r := &spec.Ready
	switch {
	case !l.Given(r) && !role.Serves && usesOwnPort(role, arm):
		return &pb.Readiness{Check: &pb.Readiness_Page{Page: defaultPage}}
	case !l.Given(r) || r.word == readyAtOnce:
		return nil
	case r.word == readyByTCP:
		return &pb.Readiness{Check: &pb.Readiness_Tcp{Tcp: true}}
	case l.Given(&r.word):
		if !strings.HasPrefix(string(r.word), "/") {
			l.checkURL(&r.word, "a path that starts with /, a URL, tcp, none, {log: PATTERN} or {page, counts}")
		}
		return &pb.Readiness{Check: &pb.Readiness_Page{Page: string(r.word)}}
	case l.Given(&r.Log):
		l.forbid("ready has either a log, or a page and its counts", &r.Page, &r.Counts)
		l.checkLogPattern(&r.Log)
		return &pb.Readiness{Check: &pb.Readiness_LogPattern{LogPattern: r.Log}}
	case !l.Given(&r.Page):
		l.Lacks(r, "ready needs a page or a log")
		return nil
	}
	l.checkPathOrURL(&r.Page)
	return &pb.Readiness{Check: &pb.Readiness_Page{Page: string(r.Page)}, Counts: l.expandCounts(r)}
}

// usesOwnPort reports whether rank 0 of a role is told its ${port}.
func usesOwnPort(role *pb.ArmRole, arm *pb.Arm) bool {
	return usesAny(role.Command, envOf(role, arm), vars.Port, vars.URL, "leader."+vars.Port, "leader."+vars.URL)
}

func usesAny(command []string, env map[string]string, names ...string) bool {
	used := vars.Names(slices.Concat(command, slices.Collect(maps.Values(env)))...)
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(used, name) })
}

func (l *loader) checkLogPattern(pattern *string) {
	compiled, err := regexp.Compile(*pattern)
	switch {
	case err != nil:
		l.Fault(pattern, "%v", err)
	case compiled.MatchString(""):
		l.Fault(pattern, "the pattern %q matches an empty line, so it would wait for nothing", text.Clip(*pattern, 60))
	}
}

func (l *loader) expandCounts(r *readiness) map[string]string {
	counts := map[string]string{}
	for field, written := range r.Counts {
		count := strings.TrimSpace(string(written))
		_, err := strconv.ParseUint(count, 10, 32)
		countsProcesses := count == "${nodes}" || replicaCount.MatchString(count)
		switch {
		case !dottedPath.MatchString(field):
			l.FaultAtKey(&r.Counts, field, "expected a dotted path such as stats.workers, found %q",
				text.Clip(field, 60))
		case err != nil && !countsProcesses:
			l.FaultAtKey(&r.Counts, field, "expected a whole number or ${ROLE.replicas}, found %q",
				text.Clip(count, 60))
		}
		counts[field] = count
	}
	return counts
}

// checkCountedCanStart refuses a router that is ready only with workers which start only once it is ready.
func (l *loader) checkCountedCanStart(spec *roleSpec, role *pb.ArmRole, arm *pb.Arm) {
	for field, count := range role.Ready.GetCounts() {
		match := replicaCount.FindStringSubmatch(count)
		if match != nil && slices.Contains(roles.WaitsFor(arm, match[1]), role.Name) {
			l.FaultAtKey(&spec.Ready.Counts, field, "role %s is ready only with the replicas of %s, which start after "+
				"it is ready; take it out of their after", role.Name, match[1])
		}
	}
}
