package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxDocumentBytes = 64 << 20
	callTimeout      = time.Minute
)

// Server is one incarnation's server.
type Server struct {
	// The four below are known after Identify.
	Engine, Version, Model string
	Simulated              bool
	// Client sends the measured requests.
	Client *stream.Client
	// Omitted holds the features to leave out of requests.
	Omitted map[string]bool

	arm     *pb.Arm
	request jsonobject.Object
	dialect dialect
	http    *http.Client
}

// New returns the server of an arm whose url, ready, metrics and api_key have been filled in. onHostFault
// is told when any call fails for want of something on the agent's host, and should end the calls' context.
func New(arm *pb.Arm, omitted map[string]bool, onHostFault func(error)) (*Server, error) {
	base, urlErr := url.Parse(arm.Url)
	request, requestErr := jsonobject.Parse(arm.RequestJson)
	if err := errors.Join(urlErr, requestErr); err != nil {
		return nil, err
	}
	return &Server{
		Engine: arm.Engine, Model: arm.Model, Omitted: omitted, arm: arm, request: request,
		Client: &stream.Client{
			URL: base, APIKey: arm.ApiKey, OnHostFault: onHostFault,
			Timeout: time.Duration(arm.RequestTimeoutUs) * time.Microsecond,
		},
		http: &http.Client{
			// No proxy and no redirect: either would reach some other server than the one that is measured.
			Transport:     &http.Transport{IdleConnTimeout: time.Second},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Timeout:       callTimeout,
		},
	}, nil
}

// CloseIdle closes the connections of untimed calls, each of which would hold one of some servers' few threads.
func (s *Server) CloseIdle() { s.http.CloseIdleConnections() }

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

func isMissingRoute(err error) bool {
	status := statusOf(err)
	return status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented
}

// Get makes an untimed call to a path or URL.
func (s *Server) Get(ctx context.Context, address string) ([]byte, error) {
	return s.call(ctx, http.MethodGet, address, nil)
}

func (s *Server) call(ctx context.Context, method, address string, body []byte) ([]byte, error) {
	location := address
	if strings.HasPrefix(address, "/") {
		location = s.arm.Url + address
	}
	request, err := http.NewRequestWithContext(ctx, method, location, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	// These calls change nothing, so net/http may repeat one that met a closed connection.
	request.Header["Idempotency-Key"] = nil
	if s.arm.ApiKey != "" && request.URL.Hostname() == s.Client.URL.Hostname() {
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(s.arm.ApiKey))
	}
	response, err := s.http.Do(request)
	if err != nil {
		s.Client.NoteHostFault(err)
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes))
	if response.StatusCode/100 != 2 {
		return nil, &statusError{address, response.StatusCode, string(bytes.TrimSpace(content))}
	}
	return content, err
}

func getJSON[T any](ctx context.Context, s *Server, path string) (document T, err error) {
	content, err := s.Get(ctx, path)
	if err == nil {
		err = json.Unmarshal(content, &document)
	}
	return document, err
}

// ErrUnauthorized means that waiting will not help.
var ErrUnauthorized = errors.New("set the arm's api_key to a ${secret:NAME} that the server accepts")

// CheckReady returns nil once the server takes requests.
func (s *Server) CheckReady(ctx context.Context) error {
	_, err := s.Get(ctx, cmp.Or(s.arm.Ready, "/health"))
	if s.arm.Ready == "" && err != nil && statusOf(err) < http.StatusInternalServerError && statusOf(err) > 0 {
		if _, err = s.Get(ctx, "/v1/models"); isMissingRoute(err) && s.arm.Model != "" {
			return nil
		}
	}
	return explain(statusOf(err), err)
}

func explain(status int, err error) error {
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("%w; %w", err, ErrUnauthorized)
	}
	return err
}

type modelList struct {
	Data []struct {
		ID        string `json:"id"`
		OwnedBy   string `json:"owned_by"`
		Simulated bool   `json:"simulated"`
	} `json:"data"`
}

// FirstModel returns the first model that the server lists, if it lists any.
func (s *Server) FirstModel(ctx context.Context) (string, bool) {
	models, err := getJSON[modelList](ctx, s, "/v1/models")
	if err != nil || len(models.Data) == 0 {
		return "", false
	}
	return models.Data[0].ID, true
}

func (l modelList) ids() []string {
	var ids []string
	for _, model := range l.Data {
		ids = append(ids, model.ID)
	}
	return ids
}

// chooseModel takes the first of the preferred models that the server lists, or else the first that it lists.
func chooseModel(listed, preferred []string) string {
	for _, model := range preferred {
		if slices.Contains(listed, model) {
			return model
		}
	}
	return listed[0]
}

// Identify finds the engine, its version and its model, where the plan does not give them.
func (s *Server) Identify(ctx context.Context, preferredModels []string) error {
	models, err := getJSON[modelList](ctx, s, "/v1/models")
	if len(models.Data) > 0 {
		first := models.Data[0]
		s.Model = cmp.Or(s.Model, chooseModel(models.ids(), preferredModels))
		s.Simulated = first.Simulated
		for name, d := range dialects {
			if s.Engine == "" && d.owner != "" && d.owner == first.OwnedBy {
				s.Engine = name
			}
		}
	}
	if s.Model == "" {
		err = explain(statusOf(err), cmp.Or(err, errors.New("/v1/models lists none")))
		return fmt.Errorf("cannot tell which model to ask for, so the arm must name it in model: %w", err)
	}
	if s.Engine == "" {
		if s.Engine = generic; s.readVersion(ctx, dialects[ollama]) != "" {
			s.Engine = ollama
		}
	}
	s.dialect = dialects[s.Engine]
	s.Version = s.readVersion(ctx, s.dialect)
	s.Client.ServerTTFT = cmp.Or(s.arm.ServerTtft, s.dialect.serverTTFT)
	return nil
}

// readVersion keeps one field of its route, since the others may hold secrets.
func (s *Server) readVersion(ctx context.Context, d dialect) (version string) {
	for _, path := range d.version {
		if info, err := getJSON[jsonobject.Object](ctx, s, path); err == nil && json.Unmarshal(info[d.versionKey], &version) == nil {
			break
		}
	}
	return text.Clip(version, 200)
}

// LoadsLazily reports whether the model is loaded by the first request, which then belongs to the start-up.
func (s *Server) LoadsLazily() bool { return s.Engine == ollama }

// Counters says where the server's Prometheus metrics are, their names by role, and which of them count as work.
func (s *Server) Counters() (addresses []string, roles map[string]string, work []string) {
	if addresses = s.arm.Metrics; len(addresses) == 0 && s.dialect.metrics != "" {
		addresses = []string{s.dialect.metrics}
	}
	roles = map[string]string{}
	maps.Copy(roles, s.dialect.counters)
	maps.Copy(roles, s.arm.Counters)
	if work = s.arm.WorkCounters; len(work) == 0 {
		work = s.dialect.work
	}
	return addresses, roles, work
}
