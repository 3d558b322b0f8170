package export

import (
	"iter"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Experiment is one of those in a table. A table reads only the part that it needs, one experiment at a time.
type Experiment struct {
	// Snapshot has its credentials masked.
	Snapshot *pb.Snapshot
	Rows     iter.Seq2[Row, error]
	Analysis func() (*document.Document, error)
}

// origin is the experiment and the arm that a row of a table is about.
type origin struct {
	experiment *pb.Experiment
	armName    string
	// vars holds the plan's variables, with the values of --set and the arm's own.
	vars map[string]string
}

// origins has one for each arm.
func (e Experiment) origins() []*origin {
	ofPlan := plans.Values(e.Snapshot.Plan)
	var all []*origin
	for _, arm := range e.Snapshot.Schedule.Arms {
		vars := maps.Clone(ofPlan)
		maps.Copy(vars, arm.Vars)
		all = append(all, &origin{experiment: e.Snapshot.Experiment, armName: arm.Name, vars: vars})
	}
	return all
}

// originColumns tell the experiments apart. Each label and variable that any of them has gets a column, since people
// group and filter by those.
func originColumns[R any](experiments []Experiment, of func(*R) *origin) []column[R] {
	columns := []column[R]{
		words("experiment", func(r *R) string { return of(r).experiment.Id }),
		words("experiment_name", func(r *R) string { return of(r).experiment.Name }),
		words("state", func(r *R) string { return experiment.StateName(of(r).experiment.State) }),
		words("verdict", func(r *R) string { return of(r).experiment.Verdict }),
		instant("submitted", func(r *R) int64 { return of(r).experiment.SubmittedUnixUs }),
		instant("ended", func(r *R) int64 { return of(r).experiment.EndedUnixUs }),
	}
	labels, vars := map[string]string{}, map[string]string{}
	for _, e := range experiments {
		maps.Copy(labels, e.Snapshot.Experiment.Labels)
		for _, o := range e.origins() {
			maps.Copy(vars, o.vars)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		columns = append(columns, words("label_"+name, func(r *R) string { return of(r).experiment.Labels[name] }))
	}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		columns = append(columns, words("var_"+name, func(r *R) string { return of(r).vars[name] }))
	}
	return columns
}
