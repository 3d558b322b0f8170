// Package engine talks to one server in its dialect: it finds out what the server is, probes which request fields it
// takes, encodes requests and asks its tokenizer. ready.go says when it serves, and address.go how it is reached.
package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxDocumentBytes = 64 << 20
	callTimeout      = time.Minute
	modelsRoute      = "/v1/models"
)

// Server is one incarnation's server.
type Server struct {
	// The four below are known after Identify.
	Dialect        dialect.Dialect
	Version, Model string
	Simulated      bool
	// Client sends the measured requests.
	Client *stream.Client
	// Omitted holds the features to leave out of requests.
	Omitted map[string]bool
	// KeepsModel is set where a case's preferred model must not take the place of Model.
	KeepsModel bool
	// SharesURL is set where another arm asks the same server for another model.
	SharesURL bool
	// SeveralStreams is set where some lane has more than one request in flight.
	SeveralStreams bool
	// Workers may stand behind the server, which is then a router: a replica of each other role of its deployment.
	Workers []*Server

	// worker is the one that answers for the server's engine and tokenizer, if any does.
	worker       *Server
	listed       modelList
	listedModels []string
	// adapters gives the name that a request must use for each adapter that is listed.
	adapters map[string]string
	// checksNames holds the forms of name, with a base model or without, of which the server has refused a made-up one.
	checksNames map[bool]bool
	// routesModels is set where the list is a router's.
	routesModels bool
	// listStatus is that of a refusal to list the models, or zero.
	listStatus int
	// firstAsked is when the server was first asked to serve.
	firstAsked time.Time
	// doubtedSince is when its answers began to leave open whether it is starting, or zero if the latest did not.
	doubtedSince time.Time
	// shortest is the lowest limit on an answer that the server is known to take.
	shortest int
	// lengthKnown holds the endpoints that have answered, and usesNewerLength those that need max_completion_tokens.
	lengthKnown, usesNewerLength map[pb.Endpoint]bool
	tokenizerFault               error
	notices                      []*pb.Notice

	arm *pb.Arm
	// armFields go into every request.
	armFields jsonobject.Object
	http      *http.Client
}

// New returns the server of an arm whose url, ready, metrics and secrets have been filled in. onHostFault is told when
// any call fails for want of something on the agent's host, and should end the calls' context.
func New(arm *pb.Arm, omitted map[string]bool, onHostFault func(error)) (*Server, error) {
	base, err := url.Parse(arm.Url)
	if err != nil {
		return nil, err
	}
	armFields, err := jsonobject.Parse(arm.RequestJson)
	if err != nil {
		return nil, err
	}
	headers, err := headersOf(arm)
	if err != nil {
		return nil, err
	}
	trust, err := trusting(arm.CaFile)
	if err != nil {
		return nil, err
	}
	return &Server{
		lengthKnown: map[pb.Endpoint]bool{}, usesNewerLength: map[pb.Endpoint]bool{}, shortest: 1,
		checksNames: map[bool]bool{},
		Model:       arm.Model, Omitted: omitted, arm: arm, armFields: armFields,
		Client: &stream.Client{
			URL: base, Headers: headers, TLS: trust, OnHostFault: onHostFault,
			Timeout:   time.Duration(arm.RequestTimeoutUs) * time.Microsecond,
			Recording: stream.NewRecording(arm.RecordHeaders, arm.RecordFields),
		},
		http: &http.Client{
			// No proxy and no redirect: either would reach some other server than the one that is measured.
			Transport:     &http.Transport{IdleConnTimeout: time.Second, TLSClientConfig: trust.Clone()},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Timeout:       callTimeout,
		},
	}, nil
}

// CloseIdle closes the connections of untimed calls, each of which would hold one of some servers' few threads.
func (s *Server) CloseIdle() { s.http.CloseIdleConnections() }

// Notices says how the requests were fitted to this server.
func (s *Server) Notices() []*pb.Notice { return s.notices }

// statusError is an answer other than 200.
type statusError struct {
	address string
	status  int
	body    string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s answered HTTP %d: %s", e.address, e.status, text.Clip(e.body, 4096))
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[*statusError](err); ok {
		return refused.status
	}
	return 0
}

func isMissingRoute(err error) bool { return lacksRoute(statusOf(err)) }

func lacksRoute(status int) bool {
	return status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented
}

// Get makes an untimed call to a path or URL.
func (s *Server) Get(ctx context.Context, address string) ([]byte, error) {
	return s.call(ctx, http.MethodGet, address, nil)
}

func (s *Server) call(ctx context.Context, method, address string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.locate(address), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	// These calls change nothing, so net/http may repeat one that met a closed connection.
	request.Header["Idempotency-Key"] = nil
	s.addHeaders(request)
	response, err := s.http.Do(request)
	if err != nil {
		s.Client.NoteHostFault(err)
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes))
	if response.StatusCode/100 != 2 {
		return nil, &statusError{address: s.named(address), status: response.StatusCode, body: text.Gist(content)}
	}
	return content, err
}

func getJSON[T any](ctx context.Context, s *Server, path string) (T, error) {
	var document T
	content, err := s.Get(ctx, s.route(path))
	if err != nil {
		return document, err
	}
	err = json.Unmarshal(content, &document)
	return document, err
}
