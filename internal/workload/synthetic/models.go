package synthetic

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
)

const (
	maxModels         = 10_000
	maxModelNameBytes = 200
	maxWeight         = 1e12
	// dealtAtOnce is the fewest cases whose models are shuffled together.
	dealtAtOnce = 8
)

type weightedModel struct {
	Name   string  `json:"name"`
	Weight float64 `json:"weight"`
}

func (w *weightedModel) UnmarshalJSON(source []byte) error {
	type plain weightedModel
	*w = weightedModel{Weight: 1}
	if json.Unmarshal(source, &w.Name) == nil {
		return nil
	}
	return decodeStrictly(source, (*plain)(w))
}

// models takes a name, a list of names or of {name, weight}, or a mapping of names to weights.
type models []weightedModel

func (m *models) UnmarshalJSON(source []byte) error {
	var name string
	var listed []weightedModel
	var weights map[string]float64
	switch {
	case json.Unmarshal(source, &listed) == nil:
		*m = listed
	case json.Unmarshal(source, &name) == nil:
		*m = models{{Name: name, Weight: 1}}
	case json.Unmarshal(source, &weights) == nil:
		*m = nil
		for _, name := range slices.Sorted(maps.Keys(weights)) {
			*m = append(*m, weightedModel{Name: name, Weight: weights[name]})
		}
	default:
		return fmt.Errorf("expected a list of names or of {name, weight}, or {NAME: weight}, found %.80s", source)
	}
	return m.check()
}

func (m models) check() error {
	if len(m) > maxModels {
		return fmt.Errorf("there are at most %d models", maxModels)
	}
	named := map[string]bool{}
	for _, model := range m {
		switch {
		case strings.TrimSpace(model.Name) == "" || len(model.Name) > maxModelNameBytes:
			return fmt.Errorf("each model needs a name, of at most %d bytes", maxModelNameBytes)
		case named[model.Name]:
			return fmt.Errorf("%q is listed twice; give it a weight", model.Name)
		case model.Weight < 0 || model.Weight > maxWeight:
			return fmt.Errorf("the weight of %q must be from 0 to %g", model.Name, maxWeight)
		}
		named[model.Name] = true
	}
	if len(m) > 0 && m.totalWeight() == 0 {
		return errors.New("some model needs a weight above 0")
	}
	return nil
}

func (m models) totalWeight() float64 {
	total := 0.0
	for _, model := range m {
		total += model.Weight
	}
	return total
}

// dealer hands out models in their proportions even over a short run, which independent draws would not. It shuffles
// a few at a time, since a fixed cycle would be the worst case for a cache of adapters, and could keep step with the
// shared prefixes.
type dealer struct {
	models models
	// owed is how far each model has fallen behind its share, in weight.
	owed   []float64
	hand   []string
	random *rand.Rand
}

func (m models) dealer(seed uint64) *dealer {
	return &dealer{models: m, owed: make([]float64, len(m)), random: rand.New(rand.NewPCG(seed+1, 0))}
}

// assign gives a case its model, and that name as its category, for figures of its own.
func (d *dealer) assign(c *plugins.Case) {
	if len(d.models) == 0 {
		return
	}
	if len(d.hand) == 0 {
		d.deal()
	}
	c.Category = d.hand[0]
	c.Request.BodyJson = string(jsonobject.Encode(map[string]string{"model": d.hand[0]}))
	d.hand = d.hand[1:]
}

func (d *dealer) deal() {
	total := d.models.totalWeight()
	for range max(dealtAtOnce, len(d.models)) {
		next := 0
		for i, model := range d.models {
			d.owed[i] += model.Weight
			if d.owed[i] > d.owed[next] {
				next = i
			}
		}
		d.owed[next] -= total
		d.hand = append(d.hand, d.models[next].Name)
	}
	cases.Shuffle(d.random, d.hand)
}
