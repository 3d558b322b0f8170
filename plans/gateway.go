package plans

import (
	"maps"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/security/authority"
	"github.com/orchestrator/orchestrator/internal/serving/header"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The keys here say how to reach a server behind a gateway: headers, base_path, ca_file and connections.

var plainPath = regexp.MustCompile(`^/([\w.~%:@+=,-]+/?)*$`)

func (l *loader) checkGateway(server *serverSpec) {
	l.checkHeaders(server)
	if l.Given(&server.BasePath) && !plainPath.MatchString(server.BasePath) {
		l.Fault(&server.BasePath, "expected a path such as /v3, or / for none, found %q", server.BasePath)
	}
	if l.Given(&server.CAFile) {
		l.addAuthority(&server.CAFile)
	}
}

// checkHeaders also spells each name in one way, so that an arm's header replaces the default whatever its case.
func (l *loader) checkHeaders(server *serverSpec) {
	canonical := map[string]template{}
	for _, name := range slices.Sorted(maps.Keys(server.Headers)) {
		value := template(strings.TrimSpace(string(server.Headers[name])))
		spelled := http.CanonicalHeaderKey(name)
		_, repeated := canonical[spelled]
		switch err := header.Check(name, string(value)); {
		case err != nil:
			l.FaultAtKey(&server.Headers, name, "%v", err)
		case header.IsAgents(name) && spelled != "Host":
			l.FaultAtKey(&server.Headers, name, "the agent sets the header %s in every request", name)
		case repeated:
			l.FaultAtKey(&server.Headers, name, "the header %s is given twice, in different case", spelled)
		}
		canonical[spelled] = value
	}
	if len(canonical) > 0 {
		server.Headers = canonical
	}
}

func (l *loader) addAuthority(source *string) {
	at := l.Origin(source)
	l.addFile(at, *source)
	local, isLocal := l.finder.(folder)
	if !isLocal || l.Faulty(at) {
		return
	}
	if _, err := authority.Read(local.locate(*source)); err != nil {
		l.FaultAt(at, "cannot use %s: %v", *source, err)
	}
}

// expandGateway takes an arm's keys, with the defaults filled in.
func (l *loader) expandGateway(own *armSpec, spec *serverSpec, arm *pb.Arm) {
	if spec.BasePath != "" && path.Clean(spec.BasePath) != "/v1" {
		arm.BasePath = path.Clean(spec.BasePath)
	}
	arm.Url = serverRoot(string(spec.URL), arm.BasePath)
	if spec.CAFile != "" {
		arm.CaFile = nameOnAgent(path.Clean(spec.CAFile))
	}
	arm.ReuseConnections = spec.Connections == "reuse"
	arm.ReuseWhereSafe = unlessAuto(spec.Connections) == "" && isReachedDirectly(arm)
	if _, given := arm.Headers["Authorization"]; given && arm.ApiKey != "" {
		l.Lacks(own, "arm %s has both api_key and the header Authorization; give one", arm.Name)
	}
}

// isReachedDirectly is false wherever a balancer may stand in between. One that works on connections, as a Kubernetes
// Service does, would tie each stream to one worker for a whole phase.
func isReachedDirectly(arm *pb.Arm) bool {
	if experiment.IsLocal(arm) {
		return len(arm.Roles) <= 1
	}
	address, err := url.Parse(arm.Url)
	return err == nil && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback())
}

// reuseInAllOrNone keeps the default from treating the arms differently.
func reuseInAllOrNone(arms []*pb.Arm) {
	all := !slices.ContainsFunc(arms, func(arm *pb.Arm) bool { return !arm.ReuseWhereSafe })
	for _, arm := range arms {
		arm.ReuseWhereSafe = all
	}
}

// serverRoot drops the API's base path from a URL, since clients of the OpenAI API are used to giving it there.
func serverRoot(address, basePath string) string {
	root, query, hasQuery := strings.Cut(address, "?")
	root = strings.TrimRight(root, "/")
	for _, suffix := range []string{basePath, "/v1"} {
		shorter, found := strings.CutSuffix(root, suffix)
		if found && suffix != "" && !strings.HasSuffix(shorter, ":/") {
			root = shorter
			break
		}
	}
	if hasQuery {
		return root + "?" + query
	}
	return root
}
