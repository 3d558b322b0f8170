package engine

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/serving/dialect"
)

// maxNamedWorkers bounds a message.
const maxNamedWorkers = 8

// workerList is what vllm-router and sglang-router give at /workers.
type workerList struct {
	Workers []struct {
		URL string `json:"url"`
	} `json:"workers"`
}

// MetricsPages says where the server's Prometheus counters are, and what to do if they give none. A router has no
// page: it has no counters of the engine, or passes on those of one worker at a time.
func (s *Server) MetricsPages(ctx context.Context) (pages []string, advice string) {
	if len(s.arm.Metrics) > 0 {
		return s.arm.Metrics, "name them under counters"
	}
	route, query := s.Dialect.MetricsRoute, s.Dialect.RouterModelQuery
	if route == "" {
		return nil, ""
	}
	if workers := s.workerPages(ctx); len(workers) > 0 {
		return nil, "it is a router, so list the workers' pages under metrics: " + strings.Join(workers, ", ")
	}
	if s.routesModels && query != "" {
		route += "?" + url.Values{query: {s.Model}}.Encode()
	}
	if s.Dialect.CountersAdvice != "" {
		advice = s.Dialect.CountersAdvice + ", or behind a router list the workers' pages under metrics"
	}
	return []string{route}, advice
}

func (s *Server) workerPages(ctx context.Context) (pages []string) {
	// Any failure means that this is no such router.
	list, _ := getJSON[workerList](ctx, s, "/workers")
	for _, worker := range list.Workers {
		if worker.URL != "" {
			pages = append(pages, worker.URL+"/metrics")
		}
	}
	slices.Sort(pages)
	return pages[:min(len(pages), maxNamedWorkers)]
}

// CounterNames goes by the counters that the pages have, since a router hides the engine, and then by the plan.
func (s *Server) CounterNames(hasCounter func(name string) bool) dialect.Counters {
	names := s.Dialect.CountersOn(hasCounter)
	roles := map[string]string{}
	maps.Copy(roles, names.Roles)
	maps.Copy(roles, s.arm.Counters)
	names.Roles = roles
	isRenamed := func(role string) bool { return s.arm.Counters[role] != "" }
	names.ZeroUntilFirst = slices.DeleteFunc(slices.Clone(names.ZeroUntilFirst), isRenamed)
	if len(s.arm.WorkCounters) > 0 {
		names.Work = s.arm.WorkCounters
	}
	return names
}
