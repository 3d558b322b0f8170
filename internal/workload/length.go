package workload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

const maxTokens = 10_000_000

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

func (l *length) UnmarshalJSON(source []byte) error {
	*l = length{}
	var err error
	switch {
	case bytes.HasPrefix(source, []byte("{")):
		decoder := json.NewDecoder(bytes.NewReader(source))
		decoder.DisallowUnknownFields()
		if err = decoder.Decode(&l.spread); err == nil {
			return l.spread.check()
		}
	case bytes.HasPrefix(source, []byte("[")):
		err = json.Unmarshal(source, &l.choices)
	default:
		l.choices = []int{0}
		err = json.Unmarshal(source, &l.choices[0])
	}
	if err != nil || len(l.choices) == 0 {
		return fmt.Errorf("expected a whole number, a list of them, {min, max} or {mean, stddev}, found %.80s", source)
	}
	if slices.Min(l.choices) < 1 || slices.Max(l.choices) > maxTokens {
		return fmt.Errorf("a length must be from 1 to %d", maxTokens)
	}
	return nil
}

func (s *spread) check() error {
	if s.Distribution == "" && s.Mean == 0 {
		s.Distribution = "uniform"
	}
	s.Distribution = cmp.Or(s.Distribution, "normal")
	switch {
	case !slices.Contains([]string{"uniform", "normal", "lognormal"}, s.Distribution):
		return fmt.Errorf("unknown distribution %q; expected uniform, normal or lognormal", s.Distribution)
	case s.Distribution == "uniform" && (s.Min < 1 || s.Max < 1 || s.Mean != 0 || s.Stddev != 0):
		return fmt.Errorf("a uniform length has min and max, each from 1 to %d", maxTokens)
	case s.Distribution != "uniform" && (s.Mean < 1 || s.Stddev <= 0):
		return fmt.Errorf("a %s length needs mean and stddev", s.Distribution)
	}
	s.Min, s.Max = cmp.Or(s.Min, 1), cmp.Or(s.Max, maxTokens)
	if s.Min < 1 || s.Min > s.Max || s.Max > maxTokens {
		return fmt.Errorf("min and max must be in order, from 1 to %d", maxTokens)
	}
	return nil
}

func (l length) least() int {
	if len(l.choices) > 0 {
		return slices.Min(l.choices)
	}
	return l.spread.Min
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
		// The mean and deviation are those of the lengths, not of their logarithms.
		variance := math.Log1p(s.Stddev * s.Stddev / (s.Mean * s.Mean))
		value = s.Mean * math.Exp(math.Sqrt(variance)*random.NormFloat64()-variance/2)
	}
	return int(math.Round(min(max(value, float64(s.Min)), float64(s.Max))))
}
