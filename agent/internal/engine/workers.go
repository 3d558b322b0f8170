package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/serving/dialect"
)

const (
	// AskTimeout bounds a first question to a process that may speak no HTTP.
	AskTimeout = 5 * time.Second
	// unknownModel is what sglang-router lists for workers that are not SGLang's.
	unknownModel = "unknown"
)

// At returns a server that sends what s has been found to need to another replica of it.
func (s *Server) At(replica *Server) *Server {
	moved := *s
	moved.Client = s.Client.At(replica.Client.URL)
	return &moved
}

// IdentifyWorker identifies a process that may be no engine, and reports whether it lists a model. It asks only once.
func (s *Server) IdentifyWorker(ctx context.Context, preferredModels []string) bool {
	if s.Dialect.Name == "" {
		ctx, cancel := context.WithTimeout(ctx, AskTimeout)
		defer cancel()
		if s.Identify(ctx, preferredModels) != nil {
			s.Dialect = dialect.Generic
		}
		if named, ok := dialect.Named(s.arm.Engine); ok {
			s.Dialect = named
		}
		s.CloseIdle()
	}
	return len(s.listedModels) > 0
}

// askWorkers finds the worker that answers for a router, and returns the list of models to go by. A router's own names
// hold, since they may be aliases that it alone knows.
func (s *Server) askWorkers(ctx context.Context, own modelList) modelList {
	hidesModels := len(own.Data) == 0 || slices.Equal(own.ids(), []string{unknownModel})
	listsSame := func(worker *Server) bool {
		return slices.ContainsFunc(worker.listedModels, func(id string) bool { return slices.Contains(own.ids(), id) })
	}
	engines := slices.DeleteFunc(slices.Clone(s.Workers), func(w *Server) bool { return !w.IdentifyWorker(ctx, nil) })
	s.worker = nil
	switch at := slices.IndexFunc(engines, listsSame); {
	case at >= 0:
		s.worker = engines[at]
	case len(engines) == 0:
	case hidesModels:
		s.worker = engines[0]
		s.listedModels = s.worker.listedModels
		return s.worker.listed
	case !isEngines(own):
		s.worker = engines[0]
	}
	return own
}

// isEngines holds for a list that an engine gave as its own. Another role then runs some other model.
func isEngines(models modelList) bool {
	_, known := dialect.OwnedBy(models.Data[0].OwnedBy)
	return known
}

// followWorker takes from the worker what the router has not told.
func (s *Server) followWorker() {
	if s.worker == nil {
		return
	}
	if slices.Contains(s.worker.listedModels, s.Model) {
		s.worker.Model = s.Model
	}
	if s.Dialect.Name == dialect.Generic.Name && s.arm.Engine == "" {
		s.Dialect = s.worker.Dialect
		s.adapters = s.worker.adapters
	}
	if s.Dialect.Name == s.worker.Dialect.Name {
		s.Version = cmp.Or(s.worker.Version, s.Version)
	}
	s.Simulated = s.Simulated || s.worker.Simulated
	s.Client.ServerTTFT = cmp.Or(s.arm.ServerTtft, s.Dialect.ServerTTFT)
	if slices.ContainsFunc(s.Workers, func(w *Server) bool { return w != s.worker && len(w.listedModels) > 0 }) {
		// A decode worker's own time to the first token leaves out the prefill.
		s.Client.ServerTTFT = s.arm.ServerTtft
	}
}
