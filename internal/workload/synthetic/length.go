package synthetic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
)

// length is a number of tokens: fixed, one of a list, or drawn from a distribution.
type length struct {
	choices []int
	spread  spread
}

type spread struct {
	// Distribution is uniform, normal or lognormal. It defaults to normal when there is a mean.
	Distribution string  `json:"distribution"`
	Mean         float64 `json:"mean"`
	Stddev       float64 `json:"stddev"`
	Min          int     `json:"min"`
	Max          int     `json:"max"`
}

func fixed(tokens int) length { return length{choices: []int{tokens}} }

func (l length) MarshalJSON() ([]byte, error) {
	switch len(l.choices) {
	case 0:
		return json.Marshal(l.spread)
	case 1:
		return json.Marshal(l.choices[0])
	}
	return json.Marshal(l.choices)
}

func (l *length) UnmarshalJSON(source []byte) error { return l.parse(source, 1) }

// parse reads a length that is no less than least.
func (l *length) parse(source []byte, least int) error {
	*l = length{}
	if !l.decode(source) {
		return fmt.Errorf("expected a whole number, a list of them, {min, max} or {mean, stddev}, found %.80s", source)
	}
	if len(l.choices) == 0 {
		return l.spread.complete(least)
	}
	if slices.Min(l.choices) < least || slices.Max(l.choices) > cases.MaxTokens {
		return fmt.Errorf("a length must be from %d to %d", least, cases.MaxTokens)
	}
	return nil
}

// decode reports whether the source has one of the forms of a length.
func (l *length) decode(source []byte) bool {
	switch {
	case bytes.HasPrefix(source, []byte("{")):
		return decodeStrictly(source, &l.spread) == nil
	case bytes.HasPrefix(source, []byte("[")):
		return json.Unmarshal(source, &l.choices) == nil && len(l.choices) > 0
	}
	l.choices = []int{0}
	return json.Unmarshal(source, &l.choices[0]) == nil
}

func decodeStrictly[T any](source []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(source))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// complete fills in the defaults of a spread, and checks it.
func (s *spread) complete(least int) error {
	if s.Distribution == "" && s.Mean == 0 {
		s.Distribution = "uniform"
	}
	s.Distribution = cmp.Or(s.Distribution, "normal")
	if err := s.checkParameters(least); err != nil {
		return err
	}
	s.Min = cmp.Or(s.Min, least)
	s.Max = cmp.Or(s.Max, cases.MaxTokens)
	if s.Min < least || s.Min > s.Max || s.Max > cases.MaxTokens {
		return fmt.Errorf("min and max must be in order, from %d to %d", least, cases.MaxTokens)
	}
	return nil
}

func (s *spread) checkParameters(least int) error {
	switch s.Distribution {
	case "uniform":
		if s.Min < least || s.Max < 1 || s.Mean != 0 || s.Stddev != 0 {
			return fmt.Errorf("a uniform length has min and max, each from %d to %d", least, cases.MaxTokens)
		}
	case "normal", "lognormal":
		if s.Mean <= 0 || s.Mean < float64(least) || s.Stddev <= 0 {
			return fmt.Errorf("a %s length needs mean and stddev", s.Distribution)
		}
	default:
		return fmt.Errorf("unknown distribution %q; expected uniform, normal or lognormal", s.Distribution)
	}
	return nil
}

func (l length) least() int {
	if len(l.choices) > 0 {
		return slices.Min(l.choices)
	}
	return l.spread.Min
}

// mean ignores the bounds of a normal or lognormal length, but for staying within them.
func (l length) mean() float64 {
	if len(l.choices) > 0 {
		sum := 0
		for _, choice := range l.choices {
			sum += choice
		}
		return float64(sum) / float64(len(l.choices))
	}
	s := l.spread
	if s.Distribution == "uniform" {
		return float64(s.Min+s.Max) / 2
	}
	return min(max(s.Mean, float64(s.Min)), float64(s.Max))
}

func (l length) draw(random *rand.Rand) int {
	if len(l.choices) > 0 {
		return l.choices[random.IntN(len(l.choices))]
	}
	s := l.spread
	if s.Distribution == "uniform" {
		return s.Min + random.IntN(s.Max-s.Min+1)
	}
	value := s.Mean + s.Stddev*random.NormFloat64()
	if s.Distribution == "lognormal" {
		// The mean and deviation are those of the lengths, not of their logarithms:
		// σ² = ln(1 + stddev² / mean²), and length = mean × exp(σZ − σ²/2).
		variance := math.Log1p(s.Stddev * s.Stddev / (s.Mean * s.Mean))
		value = s.Mean * math.Exp(math.Sqrt(variance)*random.NormFloat64()-variance/2)
	}
	return int(math.Round(min(max(value, float64(s.Min)), float64(s.Max))))
}
