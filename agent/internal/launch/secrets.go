package launch

import (
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/vars"
)

// Secrets holds the values that an agent was told to hand out.
type Secrets struct {
	values   map[string]string
	patterns []pattern
	// starts marks the bytes that a spelling of a secret can start with.
	starts [256]bool
}

// NewSecrets takes values by name.
func NewSecrets(values map[string]string) *Secrets {
	s := &Secrets{values: values}
	for _, name := range s.Names() {
		value := strings.TrimSpace(values[name])
		if value == "" {
			continue
		}
		p := newPattern(value, vars.Reference(vars.SecretPrefix+name))
		s.patterns = append(s.patterns, p)
		for _, spelling := range p.letters[0] {
			s.starts[spelling[0]] = true
		}
	}
	return s
}

// Names lists the secrets.
func (s *Secrets) Names() []string { return slices.Sorted(maps.Keys(s.values)) }

// Reveal fills in the secrets of a text whose other variables have been filled in.
func (s *Secrets) Reveal(text string) string {
	return vars.Expand(text, func(name string) string {
		return s.values[strings.TrimPrefix(name, vars.SecretPrefix)]
	})
}

// Mask replaces each secret by its name, however it is escaped, and also the start of one that text.Clip cut through.
func (s *Secrets) Mask(text string) string {
	if len(s.patterns) == 0 {
		return text
	}
	var masked strings.Builder
	for text != "" {
		found := s.secretAt(text)
		if found.length > 0 {
			masked.WriteString(found.reference)
		} else {
			masked.WriteByte(text[0])
		}
		text = text[max(1, found.length):]
	}
	return masked.String()
}

// safeCut returns how much of a stream's data can be masked now, without cutting through what may become a secret.
func (s *Secrets) safeCut(data []byte) int {
	if len(s.patterns) == 0 {
		return len(data)
	}
	text := string(data)
	at := 0
	for at < len(text) {
		found := s.secretAt(text[at:])
		if found.unfinished {
			break
		}
		at += max(1, found.length)
	}
	return at
}

// secretAt finds the longest secret that a text starts with.
func (s *Secrets) secretAt(text string) (longest match) {
	if !s.starts[text[0]] {
		return longest
	}
	for _, p := range s.patterns {
		found := p.matchStart(text)
		longest.unfinished = longest.unfinished || found.unfinished
		if found.length > longest.length {
			longest.length = found.length
			longest.reference = found.reference
		}
	}
	return longest
}
