package plugins

import (
	"context"
	"errors"
	"fmt"
)

// Definition makes a Workload of a few functions over settings of the struct type S. The `json` tags of S name the
// settings and its `doc` tags describe them. Only Name and Cases are required.
type Definition[S any] struct {
	Name     string
	Version  string
	Summary  string
	Defaults S
	// Validate checks the settings and says what they will produce. Without it, the workload has no end.
	Validate func(ctx context.Context, settings S) (*Shape, error)
	Cases    func(ctx context.Context, settings S, draw *Draw) error
	Check    func(ctx context.Context, settings S, exchange *Exchange) (*Grade, error)
	Next     func(ctx context.Context, settings S, exchange *Exchange) (*Request, error)
}

// Workload returns the defined workload.
func (d Definition[S]) Workload() Workload { return defined[S]{d} }

// Invalid is what Validate returns for one wrong setting.
func Invalid(setting, format string, args ...any) *Shape {
	return &Shape{Problems: []*Problem{{Setting: setting, Message: fmt.Sprintf(format, args...)}}}
}

type defined[S any] struct{ parts Definition[S] }

func (d defined[S]) Describe(context.Context) (*Description, error) {
	settings, err := describeSettings(d.parts.Defaults)
	if err != nil {
		return nil, err
	}
	return &Description{
		Name:     d.parts.Name,
		Version:  d.parts.Version,
		Summary:  d.parts.Summary,
		Settings: settings,
		Checks:   d.parts.Check != nil,
	}, nil
}

func (d defined[S]) Validate(ctx context.Context, source string) (*Shape, error) {
	settings, problems, err := decodeSettings(source, d.parts.Defaults)
	if err != nil || len(problems) > 0 || d.parts.Validate == nil {
		return &Shape{Problems: problems}, err
	}
	return d.parts.Validate(ctx, settings)
}

func (d defined[S]) validSettings(source string) (S, error) {
	settings, problems, err := decodeSettings(source, d.parts.Defaults)
	if len(problems) > 0 {
		err = errors.New(problems[0].GetMessage())
	}
	return settings, err
}

func (d defined[S]) Cases(ctx context.Context, source string, draw *Draw) error {
	settings, err := d.validSettings(source)
	if err != nil {
		return err
	}
	return d.parts.Cases(ctx, settings, draw)
}

func (d defined[S]) Check(ctx context.Context, source string, exchange *Exchange) (*Grade, error) {
	settings, err := d.validSettings(source)
	if err != nil || d.parts.Check == nil {
		return nil, err
	}
	return d.parts.Check(ctx, settings, exchange)
}

func (d defined[S]) Next(ctx context.Context, source string, exchange *Exchange) (*Request, error) {
	settings, err := d.validSettings(source)
	if err != nil || d.parts.Next == nil {
		return nil, err
	}
	return d.parts.Next(ctx, settings, exchange)
}
