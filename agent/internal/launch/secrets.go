package launch

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/vars"
)

// Secrets holds the values that an agent was told to hand out.
type Secrets struct {
	values map[string]string
	// spellings are the forms in which a server might print a value, longest first.
	spellings []string
	masks     *strings.Replacer
}

// NewSecrets takes values by name.
func NewSecrets(values map[string]string) *Secrets {
	references := map[string]string{}
	for name, value := range values {
		value = strings.TrimSpace(value)
		quoted := string(jsonobject.Encode(value))
		for _, spelling := range []string{value, url.QueryEscape(value), quoted[1 : len(quoted)-1]} {
			references[spelling] = vars.Reference(vars.SecretPrefix + name)
		}
	}
	delete(references, "")
	s := &Secrets{values: values}
	s.spellings = slices.SortedFunc(maps.Keys(references), longestFirst)
	var pairs []string
	for _, spelling := range s.spellings {
		pairs = append(pairs, spelling, references[spelling])
	}
	s.masks = strings.NewReplacer(pairs...)
	return s
}

func longestFirst(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }

// Names lists the secrets.
func (s *Secrets) Names() []string { return slices.Sorted(maps.Keys(s.values)) }

// Reveal fills in the secrets of a text whose other variables have been filled in.
func (s *Secrets) Reveal(text string) string {
	return vars.Expand(text, func(name string) string {
		return s.values[strings.TrimPrefix(name, vars.SecretPrefix)]
	})
}

// Mask replaces each secret by its name.
func (s *Secrets) Mask(text string) string { return s.masks.Replace(text) }

// safeCut returns how much of a stream's data can be masked now, without cutting through what may become a secret.
func (s *Secrets) safeCut(data []byte) int {
	if len(s.spellings) == 0 {
		return len(data)
	}
	at := 0
	for at < len(data) {
		length, unfinished := s.secretAt(data[at:])
		if unfinished {
			break
		}
		at += max(1, length)
	}
	return at
}

// secretAt gives the length of the secret that data starts with, or says that more data may complete one.
func (s *Secrets) secretAt(data []byte) (length int, unfinished bool) {
	for _, spelling := range s.spellings {
		shared := min(len(data), len(spelling))
		if string(data[:shared]) == spelling[:shared] {
			return shared, shared < len(spelling)
		}
	}
	return 0, false
}
