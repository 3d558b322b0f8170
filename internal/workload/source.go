// Package workload opens built-in workloads and plugins, treats the two alike, and says how many cases a phase takes.
package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/corpus"
	"github.com/orchestrator/orchestrator/internal/workload/dataset"
	"github.com/orchestrator/orchestrator/internal/workload/pluginhost"
	"github.com/orchestrator/orchestrator/internal/workload/sharegpt"
	"github.com/orchestrator/orchestrator/internal/workload/synthetic"
	"github.com/orchestrator/orchestrator/internal/workload/trace"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Builtins returns the built-in workloads by name. Their paths are relative to dir.
func Builtins(dir string) map[string]plugins.Workload {
	return map[string]plugins.Workload{
		"synthetic": synthetic.Words(),
		"needle":    synthetic.Needle(),
		"sessions":  synthetic.Sessions(),
		"corpus":    corpus.Workload(),
		"dataset":   dataset.Workload(dir),
		"sharegpt":  sharegpt.Workload(dir),
		"trace":     trace.Workload(dir),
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
	// plugin is nil for a built-in workload.
	plugin *pluginhost.Plugin
}

// Open starts the workload and validates its settings, leaving their problems in Shape. The caller must call Close.
func Open(ctx context.Context, spec *pb.Workload, host Host) (*Source, error) {
	s := &Source{settings: spec.GetSettingsJson()}
	if len(spec.GetPlugin()) > 0 {
		s.name = "plugin " + strings.Join(spec.GetPlugin(), " ")
		if err := s.startPlugin(ctx, spec, host); err != nil {
			return nil, s.Blame(err)
		}
	} else {
		s.name = "workload " + spec.GetUse()
		s.workload = Builtins(host.Dir)[spec.GetUse()]
	}
	if s.workload == nil {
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

func (s *Source) startPlugin(ctx context.Context, spec *pb.Workload, host Host) (err error) {
	s.plugin, err = pluginhost.New(process.Spec{Command: spec.GetPlugin(), Dir: host.Dir, Env: host.Env}, host.Ledger)
	if err != nil {
		return err
	}
	s.workload, err = s.plugin.Connect(ctx, time.Duration(spec.GetTimeoutUs())*time.Microsecond)
	return err
}

func (s *Source) validate(ctx context.Context) (err error) {
	s.Description, err = s.workload.Describe(ctx)
	if err != nil {
		return err
	}
	settings, err := jsonobject.Parse(s.settings)
	if err != nil {
		return err
	}
	unknown := unknownSettings(s.Description, settings)
	// The others are still checked, so that all the problems are told at once.
	for _, problem := range unknown {
		delete(settings, problem.Setting)
	}
	shape, err := s.workload.Validate(ctx, string(jsonobject.Encode(settings)))
	s.Shape = cmp.Or(shape, &plugins.Shape{})
	s.Shape.Problems = append(unknown, s.Shape.Problems...)
	return err
}

func unknownSettings(description *plugins.Description, settings jsonobject.Object) []*plugins.Problem {
	var known []string
	for _, setting := range description.GetSettings() {
		known = append(known, setting.GetName())
	}
	var problems []*plugins.Problem
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(known, name) {
			message := fmt.Sprintf("%s has no setting %q%s", description.GetName(), name, text.Suggest(name, known))
			problems = append(problems, &plugins.Problem{Setting: name, Message: message})
		}
	}
	return problems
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
	if err != nil || request == nil {
		return nil, err
	}
	return request, cases.CheckNext(request)
}

// Close stops a plugin and all that it started.
func (s *Source) Close() {
	if s.plugin != nil {
		s.plugin.Stop()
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
	if s.plugin == nil {
		return &Error{Workload: s.name, Err: err}
	}
	if exit := s.plugin.Exit(); exit != nil {
		err = fmt.Errorf("it %w (%w)", exit, err)
	}
	s.Close()
	return &Error{Workload: s.name, Err: err, Stderr: s.plugin.Output()}
}
