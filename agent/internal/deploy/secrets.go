package deploy

import (
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/system/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Secrets holds the values that an agent was told to hand out. It masks those, and the credentials that it inherited.
type Secrets struct {
	*credential.Masker
	values, inherited credential.Set
	// withheld names the variables that hold the inherited credentials, unless commands may have them.
	withheld []string
}

// NewSecrets takes the values to hand out, by name.
func NewSecrets(values map[string]string) *Secrets {
	s := &Secrets{values: values, inherited: credential.Set{}}
	for _, variable := range process.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if found := credential.InEnvironment(name, value); len(found) > 0 {
			s.inherited.Add(found...)
			s.withheld = append(s.withheld, name)
		}
	}
	s.Masker = credential.NewMasker(s.values, s.inherited)
	return s
}

// For returns the secrets of one attempt, which also mask its plan's own credentials and the agent's token. A local
// run's commands inherit the credentials, since that environment is the submitter's own.
func (s *Secrets) For(assignment *pb.Assignment, agentToken string) *Secrets {
	ofAgent := credential.Set{}
	if token, err := connect.ParseToken(agentToken); err == nil {
		ofAgent["ORCHESTRATOR_TOKEN"] = token.Secret
	}
	own := *s
	own.Masker = credential.NewMasker(s.values, assignment.Schedule.GetCredentials(), s.inherited, ofAgent)
	if assignment.LocalDir != "" {
		own.withheld = nil
	}
	return &own
}

// Names lists the secrets that a plan may ask for.
func (s *Secrets) Names() []string { return slices.Sorted(maps.Keys(s.values)) }

// Unlisted names the inherited credentials that no plan of a fleet can have.
func (s *Secrets) Unlisted() []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(s.withheld)), func(name string) bool {
		_, listed := s.values[name]
		return listed
	})
}

// Environ returns what a plan's commands inherit.
func (s *Secrets) Environ() []string { return process.Environ(slices.Concat(s.Names(), s.withheld)...) }

// Reveal fills in the secrets of a text whose other variables have been filled in.
func (s *Secrets) Reveal(text string) string {
	return vars.Expand(text, func(name string) string {
		return s.values[strings.TrimPrefix(name, vars.SecretPrefix)]
	})
}
