package engine

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/orchestrator/orchestrator/internal/serving/dialect"
)

// StartProfiler has the engine trace at most so many steps.
func (s *Server) StartProfiler(ctx context.Context, profiler dialect.Profiler, steps uint32) error {
	err := s.callProfiler(ctx, profiler.StartRoute, fmt.Sprintf(profiler.StartBody, steps))
	switch {
	case isMissingRoute(err) && len(profiler.Flags) > 0 && s.launched():
		return fmt.Errorf(`its profiler is off, so the flags did not reach the server; end the server's command in `+
			`its wrapper with "$@" or $%s: %w`, dialect.ProfilerFlagsVariable, err)
	case isMissingRoute(err) && len(profiler.Flags) > 0:
		return fmt.Errorf("its profiler is off; start it with %s FOLDER: %w", strings.Join(profiler.Flags, " "), err)
	case isUnauthorized(statusOf(err)) && profiler.KeyVariable != "":
		return fmt.Errorf("its profiler needs an admin key; let %s reach the server, or name a variable of the "+
			"agent's that holds the server's own key with --admin-secret: %w", profiler.KeyVariable, err)
	case err != nil:
		return fmt.Errorf("its profiler did not start: %w", err)
	}
	return nil
}

// StopProfiler returns once the traces are written.
func (s *Server) StopProfiler(ctx context.Context, profiler dialect.Profiler) error {
	err := s.callProfiler(ctx, profiler.StopRoute, "{}")
	if err == nil || profiler.RefusesLateStop && statusOf(err) == http.StatusInternalServerError {
		return nil
	}
	return fmt.Errorf("its profiler did not stop: %w", err)
}

// callProfiler waits as long as for a request, since writing a trace can take minutes.
func (s *Server) callProfiler(ctx context.Context, route, body string) error {
	patient := *s.http
	patient.Timeout = s.Client.Timeout
	admin := s.At(s)
	admin.http = &patient
	if s.arm.ProfilerKey != "" {
		admin.Client.Headers = maps.Clone(s.Client.Headers)
		admin.Client.Headers["Authorization"] = "Bearer " + strings.TrimSpace(s.arm.ProfilerKey)
	}
	_, err := admin.call(ctx, http.MethodPost, route, []byte(body))
	return err
}
