// Package header says which HTTP headers a plan or a case may give.
package header

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/orchestrator/orchestrator/internal/text"
)

// agentsHeaders frame a request or its response, which the measurement depends on.
var agentsHeaders = []string{
	"host", "connection", "keep-alive", "upgrade", "expect", "te", "trailer",
	"content-length", "content-type", "content-encoding", "transfer-encoding", "accept-encoding",
}

// IsAgents reports whether a header is one that no case may set.
func IsAgents(name string) bool { return slices.Contains(agentsHeaders, strings.ToLower(name)) }

// Check says why a header cannot be written, if it cannot. It never quotes the value, which may be a key.
func Check(name, value string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%q cannot be the name of a header", text.Clip(name, 60))
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf("the header %s holds a line break or another control character", text.Clip(name, 60))
	}
	return nil
}
