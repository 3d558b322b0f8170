package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/orchestrator/orchestrator/plugins"
)

// MaxProblems ends the check of a file that is wrong throughout.
const MaxProblems = 10

// ErrWholeFile is for a visitor to end a check with, when no later record can matter.
var ErrWholeFile = errors.New("the file is refused")

// Check runs visit on every record, and returns the first few errors as problems with the setting named path.
func (f File) Check(ctx context.Context, visit func(line int, fields Fields) error) []*plugins.Problem {
	var problems []*plugins.Problem
	report := func(err error) {
		problems = append(problems, &plugins.Problem{Setting: "path", Message: err.Error()})
	}
	if err := f.checkPacking(ctx); err != nil {
		report(err)
		return problems
	}
	var parser Parser
	empty := true
	err := f.Each(ctx, func(record Record) error {
		empty = false
		f.quoteBulk(record.JSON)
		fields, err := parser.Parse(record)
		if err == nil {
			err = visit(record.Line, fields)
		}
		if err == nil || errors.Is(err, ErrWholeFile) {
			return err
		}
		if len(problems) == MaxProblems {
			return f.Errorf(record.Line, "more bad records follow from here")
		}
		report(f.Errorf(record.Line, "%w", err))
		return nil
	})
	if err != nil {
		report(err)
	} else if empty {
		report(fmt.Errorf("%s has no records", f.Name))
	}
	return problems
}
