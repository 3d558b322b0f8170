package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

type modelList struct {
	Data []listedModel `json:"data"`
}

type listedModel struct {
	ID        string `json:"id"`
	OwnedBy   string `json:"owned_by"`
	Simulated bool   `json:"simulated"`
	// Parent is the base model of an adapter.
	Parent string `json:"parent"`
	// Status comes from a router, which loads models as they are asked for.
	Status json.RawMessage `json:"status"`
}

func (l modelList) ids() []string {
	var ids []string
	for _, model := range l.Data {
		ids = append(ids, model.ID)
	}
	return ids
}

// FirstModel returns the first model that the server lists, if it lists any.
func (s *Server) FirstModel(ctx context.Context) (string, bool) {
	models, err := getJSON[modelList](ctx, s, modelsRoute)
	if err != nil || len(models.Data) == 0 {
		return "", false
	}
	return models.Data[0].ID, true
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
	models, err := getJSON[modelList](ctx, s, modelsRoute)
	s.listed = models
	s.listedModels = models.ids()
	s.listStatus = statusOf(err)
	_, isGarbled := errors.AsType[*json.SyntaxError](err)
	if _, isOther := errors.AsType[*json.UnmarshalTypeError](err); isGarbled || isOther {
		// Such as a page that stands in for every unknown route.
		s.listStatus = http.StatusNotFound
	}
	models = s.askWorkers(ctx, models)
	var first listedModel
	if len(models.Data) > 0 {
		first = models.Data[0]
		s.Model = cmp.Or(s.Model, chooseModel(models.ids(), preferredModels))
	}
	if s.Model == "" {
		err = withAdvice(statusOf(err), cmp.Or(err, errors.New(s.named(s.route(modelsRoute))+" lists none")))
		return fmt.Errorf("cannot tell which model to ask for, so the arm must name it in model: %w", err)
	}
	s.Simulated = first.Simulated
	s.routesModels = first.Status != nil
	s.Dialect = s.findDialect(ctx, first.OwnedBy)
	s.adapters = s.spellAdapters(models)
	s.Version = s.readVersion(ctx, s.Dialect)
	s.Client.ServerTTFT = cmp.Or(s.arm.ServerTtft, s.Dialect.ServerTTFT)
	s.followWorker()
	s.Client.EarlyEndAdvice = s.Dialect.EarlyEndAdvice
	return nil
}

func (s *Server) findDialect(ctx context.Context, owner string) dialect.Dialect {
	if named, ok := dialect.Named(s.arm.Engine); ok {
		return named
	}
	if owned, ok := dialect.OwnedBy(owner); ok {
		return owned
	}
	for _, d := range dialect.Ownerless() {
		if s.readVersion(ctx, d) != "" {
			return d
		}
	}
	return dialect.Generic
}

// readVersion keeps one field of its route, since the others may hold secrets. It is empty where no route answers.
func (s *Server) readVersion(ctx context.Context, d dialect.Dialect) string {
	for _, route := range d.VersionRoutes {
		info, err := getJSON[jsonobject.Object](ctx, s, route)
		var version string
		if err == nil && json.Unmarshal(info[d.VersionField], &version) == nil {
			return text.Clip(version, 200)
		}
	}
	return ""
}
