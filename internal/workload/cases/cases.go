// Package cases holds the rules that every workload's cases must meet, built in or not.
package cases

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/check"
	"github.com/orchestrator/orchestrator/internal/serving/header"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/plugins"
)

const (
	// MaxPerPhase is the most cases in one phase.
	MaxPerPhase = 1_000_000
	// MaxPhaseBytes is the most that the cases of one phase may take of an agent's disk.
	MaxPhaseBytes = 64 << 30
	// MaxTokens is the longest prompt or answer that can be asked for.
	MaxTokens = 10_000_000
	// MaxTurns is the most requests in one conversation.
	MaxTurns = 1000

	maxIDBytes = 200
)

// OutputShape checks the two settings with which most workloads bound their answers.
func OutputShape(maxTokens int, ignoreEOS bool) *plugins.Shape {
	if maxTokens < 1 || maxTokens > MaxTokens {
		return plugins.Invalid("max_tokens", "max_tokens must be from 1 to %d", MaxTokens)
	}
	return &plugins.Shape{FixedOutput: ignoreEOS || maxTokens == 1, OneToken: maxTokens == 1}
}

// Check says what is wrong with a case, if anything is.
func Check(c *plugins.Case) error {
	if c.GetId() == "" || len(c.GetId()) > maxIDBytes || len(c.GetCategory()) > maxIDBytes {
		return fmt.Errorf("a case needs an id, and an id or category has at most %d bytes", maxIDBytes)
	}
	if c.GetArrivalUs() < 0 {
		return errors.New("it arrives before the phase starts")
	}
	if c.GetExpect() != nil {
		if _, err := check.Compile(c.GetExpect()); err != nil {
			return err
		}
	}
	return checkOpening(c.GetRequest())
}

// CheckRequest says why a request cannot be sent, if it cannot.
func CheckRequest(r *plugins.Request) error {
	if formsGiven(r) != 1 {
		return errors.New("a request needs exactly one of messages, prompt, token_ids and path")
	}
	if path := r.GetPath(); path != "" && !isPath(path) {
		return fmt.Errorf("path %q must start with / and hold no space", text.Clip(path, 60))
	}
	for _, name := range slices.Sorted(maps.Keys(r.GetHeaders())) {
		if err := header.Check(name, r.Headers[name]); err != nil {
			return err
		}
		if header.IsAgents(name) {
			return fmt.Errorf("the agent sets the header %s in every request", name)
		}
	}
	if err := checkDelay(r); err != nil {
		return err
	}
	objects := []string{r.GetBodyJson()}
	for _, message := range r.GetMessages() {
		objects = append(objects, message.GetExtraJson())
	}
	for _, object := range objects {
		if _, err := jsonobject.Parse(object); err != nil {
			return fmt.Errorf("body_json or extra_json is %w", err)
		}
	}
	return nil
}

func formsGiven(r *plugins.Request) int {
	forms := 0
	for _, size := range []int{len(r.GetMessages()), len(r.GetPrompt()), len(r.GetTokenIds()), len(r.GetPath())} {
		if size > 0 {
			forms++
		}
	}
	return forms
}

func isPath(path string) bool {
	breaksRequestLine := func(r rune) bool { return r <= ' ' }
	return strings.HasPrefix(path, "/") && !strings.ContainsFunc(path, breaksRequestLine)
}
