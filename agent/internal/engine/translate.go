package engine

import (
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// translate puts a request's messages in a body, in the form of the Messages or the Responses API.
func translate(body jsonobject.Object, _ pb.Endpoint, request *plugins.Request, nonce Nonce) {
	body["messages"] = jsonobject.Encode(messages(request, nonce))
}

// headersFor adds what an API requires to a case's headers.
func (s *Server) headersFor(_ pb.Endpoint, request *plugins.Request) map[string]string {
	return request.Headers
}
