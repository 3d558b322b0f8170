package starter

import (
	"cmp"
	"fmt"
	"strings"
)

// endpointPaths has the longer of two that end alike first.
var endpointPaths = []struct{ suffix, kind string }{
	{"/chat/completions", "chat"}, {"/completions", "completions"}, {"/embeddings", "embeddings"},
	{"/messages", "messages"}, {"/responses", "responses"},
}

// splitEndpoint takes a plan's name for an endpoint, or its path. The kind is empty for a path of no known kind.
func splitEndpoint(endpoint string) (kind, basePath string) {
	if !strings.Contains(endpoint, "/") {
		return endpoint, "/v1"
	}
	for _, known := range endpointPaths {
		if base, found := strings.CutSuffix("/"+strings.Trim(endpoint, "/"), known.suffix); found {
			return known.kind, base
		}
	}
	return "", ""
}

// EndpointKind is the plan's name for the endpoint.
func (b Bench) EndpointKind() string {
	kind, _ := splitEndpoint(b.Endpoint)
	return kind
}

// basePath is empty where the default will do.
func (b Bench) basePath(url string) (string, error) {
	kind, base := splitEndpoint(b.Endpoint)
	switch {
	case kind == "" && b.Endpoint != "":
		return "", fmt.Errorf("bench lacks the endpoint %s; a path must end in /chat/completions, /completions, "+
			"/messages, /responses or /embeddings", b.Endpoint)
	case base == "/v1":
		return "", nil
	case strings.HasSuffix(strings.TrimRight(url, "/"), "/v1"):
		// A plan drops that from its url.
		return "/v1" + base, nil
	}
	return cmp.Or(base, "/"), nil
}
