// Package workload holds the built-in workloads and the host for plugins, and treats the two alike.
package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/check"
	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/process"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// MaxCases is the most cases in one phase.
const MaxCases = 1_000_000

const (
	maxDrawBytes = 2 << 30
	maxIDBytes   = 200
)

// Builtins returns the built-in workloads by name. Their paths are relative to dir.
func Builtins(dir string) map[string]plugins.Workload {
	return map[string]plugins.Workload{
		"synthetic": synthetic(), "corpus": corpus(), "needle": needle(), "dataset": dataset(dir), "trace": trace(dir),
	}
}

// Host is where a workload runs.
type Host struct {
	// Dir is what the paths in its settings are relative to.
	Dir string
	// The rest is for plugins.
	Env    []string
	Ledger process.Ledger
}

// Source is a workload with its settings, checked and ready to be drawn from.
type Source struct {
	Description *plugins.Description
	Shape       *plugins.Shape

	workload plugins.Workload
	settings string
	name     string
	plugin   *pluginProcess
}

// Open starts the workload and validates its settings, leaving their problems in Shape. The caller must call Close.
func Open(ctx context.Context, spec *pb.Workload, host Host) (*Source, error) {
	s := &Source{settings: spec.GetSettingsJson(), name: "workload " + spec.GetUse()}
	if len(spec.GetPlugin()) > 0 {
		s.name = "plugin " + strings.Join(spec.GetPlugin(), " ")
		var err error
		timeout := time.Duration(spec.GetTimeoutUs()) * time.Microsecond
		if s.plugin, s.workload, err = startPlugin(ctx, spec.GetPlugin(), timeout, host); err != nil {
			return nil, s.Blame(err)
		}
	} else if s.workload = Builtins(host.Dir)[spec.GetUse()]; s.workload == nil {
		names := slices.Sorted(maps.Keys(Builtins("")))
		s.Shape = plugins.Invalid("", "unknown workload %q%s", spec.GetUse(), text.Suggest(spec.GetUse(), names))
		return s, nil
	}
	if err := s.validate(ctx); err != nil {
		return nil, s.Blame(err)
	}
	return s, nil
}

// Inspect checks a built-in workload. Of a plugin it knows nothing, and returns nil.
func Inspect(ctx context.Context, spec *pb.Workload, dir string) *plugins.Shape {
	if len(spec.GetPlugin()) > 0 {
		return nil
	}
	source, err := Open(ctx, spec, Host{Dir: dir})
	if err != nil {
		return plugins.Invalid("", "%v", err)
	}
	return source.Shape
}

func (s *Source) validate(ctx context.Context) (err error) {
	if s.Description, err = s.workload.Describe(ctx); err != nil {
		return err
	}
	settings, err := jsonobject.Parse(s.settings)
	if err != nil {
		return err
	}
	var known []string
	for _, setting := range s.Description.GetSettings() {
		known = append(known, setting.GetName())
	}
	var unknown []*plugins.Problem
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(known, name) {
			message := fmt.Sprintf("%s has no setting %q%s", s.Description.GetName(), name, text.Suggest(name, known))
			unknown = append(unknown, &plugins.Problem{Setting: name, Message: message})
			delete(settings, name)
		}
	}
	shape, err := s.workload.Validate(ctx, string(jsonobject.Encode(settings)))
	s.Shape = cmp.Or(shape, &plugins.Shape{})
	s.Shape.Problems = append(unknown, s.Shape.Problems...)
	return err
}

// Problems returns the problems with the settings as one error, or nil.
func (s *Source) Problems() error {
	var problems []error
	for _, problem := range s.Shape.GetProblems() {
		problems = append(problems, errors.New(problem.GetMessage()))
	}
	if len(problems) == 0 {
		return nil
	}
	return s.Blame(errors.Join(problems...))
}

// Close stops a plugin and all that it started.
func (s *Source) Close() {
	if s.plugin != nil {
		s.plugin.stop()
	}
}

// Error is a workload's failure.
type Error struct {
	Workload string
	Err      error
	// Stderr is the end of a plugin's output.
	Stderr []byte
}

func (e *Error) Error() string { return e.Workload + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Blame returns err as this workload's failure, and closes the source.
func (s *Source) Blame(err error) error {
	failure := &Error{Workload: s.name, Err: err}
	if s.plugin != nil {
		if exit := s.plugin.exit(); exit != nil {
			failure.Err = fmt.Errorf("it %w (%w)", exit, err)
		}
		s.Close()
		failure.Stderr = handshakeLines.ReplaceAll(s.plugin.output.Bytes(), nil)
	}
	return failure
}

// Set is the cases of one draw.
type Set struct {
	Cases []*plugins.Case
	// SHA256 covers the cases' ids, openings and arrivals.
	SHA256 string
}

var errEnough = errors.New("enough cases")

// Draw returns up to count cases. Its error has not been blamed, since it may be the tokenizer's.
func (s *Source) Draw(ctx context.Context, seed uint64, count int, tokenizer plugins.Tokenizer) (*Set, error) {
	set, digest, ids, size := &Set{}, sha256.New(), map[string]bool{}, 0
	emit := func(c *plugins.Case) error {
		if len(set.Cases) == count {
			return errEnough
		}
		if err := checkCase(c, ids); err != nil {
			return fmt.Errorf("case %d (%q): %w", len(set.Cases)+1, text.Clip(c.GetId(), 60), err)
		}
		opening := &plugins.Case{Id: c.Id, Request: c.Request, ArrivalUs: c.ArrivalUs}
		if _, err := protodelim.MarshalTo(digest, opening); err != nil {
			return err
		}
		if size += proto.Size(c); size > maxDrawBytes {
			return fmt.Errorf("the cases of one phase are past the limit of %d GiB; ask for fewer requests", maxDrawBytes>>30)
		}
		if set.Cases = append(set.Cases, c); len(set.Cases) == count {
			return errEnough
		}
		return ctx.Err()
	}
	err := s.workload.Cases(ctx, s.settings, &plugins.Draw{Seed: seed, Count: count, Tokenizer: tokenizer, Emit: emit})
	switch promised := min(count, int(s.Shape.GetCases())); {
	case err != nil && !errors.Is(err, errEnough):
		return nil, err
	case len(set.Cases) == 0:
		return nil, errors.New("it gave no cases")
	case len(set.Cases) < promised:
		return nil, fmt.Errorf("it gave %s after announcing %d", text.Count(len(set.Cases), "case"), s.Shape.GetCases())
	}
	set.SHA256 = hex.EncodeToString(digest.Sum(nil))
	return set, nil
}

func checkCase(c *plugins.Case, ids map[string]bool) error {
	switch {
	case c.GetId() == "" || len(c.GetId()) > maxIDBytes || len(c.GetCategory()) > maxIDBytes:
		return fmt.Errorf("a case needs an id, and an id or category has at most %d bytes", maxIDBytes)
	case ids[c.GetId()]:
		return errors.New("an earlier case has the same id")
	case c.GetArrivalUs() < 0:
		return errors.New("it arrives before the phase starts")
	}
	ids[c.GetId()] = true
	if c.GetExpect() != nil {
		if _, err := check.Compile(c.GetExpect()); err != nil {
			return err
		}
	}
	return checkRequest(c.GetRequest())
}

func checkRequest(r *plugins.Request) error {
	forms := 0
	for _, size := range []int{len(r.GetMessages()), len(r.GetPrompt()), len(r.GetTokenIds()), len(r.GetPath())} {
		forms += min(size, 1)
	}
	if forms != 1 {
		return errors.New("a request needs exactly one of messages, prompt, token_ids and path")
	}
	if path := r.GetPath(); path != "" && (path[0] != '/' || strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' })) {
		return fmt.Errorf("path %q must start with / and hold no space", text.Clip(path, 60))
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

// Check returns the workload's judgement of an answer, or nil if it gives none.
func (s *Source) Check(ctx context.Context, exchange *plugins.Exchange) (*plugins.Grade, error) {
	if !s.Description.GetChecks() {
		return nil, nil
	}
	return s.workload.Check(ctx, s.settings, exchange)
}

// Next returns the next request of a conversation, or nil at its end.
func (s *Source) Next(ctx context.Context, exchange *plugins.Exchange) (*plugins.Request, error) {
	if !exchange.GetCase().GetConversation() {
		return nil, nil
	}
	request, err := s.workload.Next(ctx, s.settings, exchange)
	if err == nil && request != nil {
		err = checkRequest(request)
	}
	return request, err
}
