package dashboard

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const listPageSize = 50

// notEnded is a filter for the three states of what is still to finish.
const notEnded = "not ended"

var stateFilters = append([]string{notEnded}, experiment.PlainStates...)

// jobs is what users have started, newest first: experiments, and studies in the place of their steps.
type jobs struct {
	all []*pb.Experiment
	// experiments holds the steps too.
	experiments []*pb.Experiment
	studies     map[string]*pb.Study
	// Damage says why some may be missing.
	Damage string
}

func (d dashboard) jobs() (jobs, error) {
	experiments, err := d.Experiments.List()
	var damage string
	if store.AsDamage(err) != nil {
		damage = err.Error()
	} else if err != nil {
		return jobs{}, err
	}
	studies, err := d.Studies.List()
	if store.AsDamage(err) != nil {
		damage = err.Error()
	} else if err != nil {
		return jobs{}, err
	}
	found := jobs{
		all: study.ListedWith(experiments, studies), experiments: experiments, studies: map[string]*pb.Study{},
		Damage: damage,
	}
	for _, s := range studies {
		found.studies[s.Id] = s
	}
	for _, e := range found.all {
		if s := found.studies[e.Id]; s != nil {
			// The filters find a row by what it shows.
			e.Verdict = study.ShownVerdict(s)
		}
	}
	return found, nil
}

// named returns those that a filter names. A study's step is found only by its id.
func (j jobs) named(filter nameFilter) []*pb.Experiment {
	named := slices.DeleteFunc(slices.Clone(j.all), func(e *pb.Experiment) bool { return !filter.matches(e) })
	for _, e := range j.experiments {
		if j.studies[e.Study] != nil && filter.matchesID(e) {
			named = append(named, e)
		}
	}
	return named
}

// shortestID keeps a few letters of a name from matching ids by chance.
const shortestID = 4

// nameFilter is what was typed in "Name or id".
type nameFilter struct {
	typed string
	exact bool
}

func nameFilterOf(query url.Values) nameFilter {
	return nameFilter{typed: query.Get("name"), exact: query.Has("name") && query.Has("exact")}
}

func (f nameFilter) matches(e *pb.Experiment) bool {
	if f.exact {
		return e.Name == f.typed || e.Id == f.typed
	}
	return strings.Contains(strings.ToLower(e.Name), strings.ToLower(f.typed)) || f.matchesID(e)
}

func (f nameFilter) matchesID(e *pb.Experiment) bool {
	if f.exact {
		return e.Id == f.typed
	}
	return len(f.typed) >= shortestID && strings.HasPrefix(e.Id, strings.ToLower(f.typed))
}

type jobList struct {
	jobs
	OnlyStudies bool
	Query       url.Values
	Page        paged[*pb.Experiment]
	Rows        jobRows
	// Problem says what is wrong with the filters.
	Problem    string
	Submitters []string
	Connection string
}

func (d dashboard) experimentList(r *http.Request) (view, error) {
	return d.jobList(r, "Experiments", jobList{})
}

func (d dashboard) studyList(r *http.Request) (view, error) {
	return d.jobList(r, "Studies", jobList{OnlyStudies: true})
}

func (d dashboard) jobList(r *http.Request, title string, list jobList) (v view, err error) {
	if list.jobs, err = d.jobs(); err != nil {
		return v, err
	}
	list.Query = queryOf(r.URL, "name", "exact", "label", "verdict", "state", "submitter", "page")
	list.Connection = connectionOf(r)
	list.Submitters = submittersOf(list.all)
	v = view{Template: "list.html", Title: title, Section: title}
	if filters, err := filtersOf(list.Query); err != nil {
		list.Problem = err.Error()
		v.Status = http.StatusBadRequest
	} else {
		matching := slices.DeleteFunc(list.named(nameFilterOf(list.Query)), func(e *pb.Experiment) bool {
			return !experiment.Matches(e, filters) || list.OnlyStudies && e.StudyKind == "" ||
				list.Query.Get("state") == notEnded && !experiment.IsLive(e)
		})
		list.Page = pageOf(matching, listPageSize, list.Query, "page")
	}
	list.Query.Del("page")
	list.Rows = jobRows{Items: d.rowsOf(list.jobs, list.Page.Items), filters: list.Query}
	v.Content = list
	return v, nil
}

func submittersOf(all []*pb.Experiment) []string {
	found := map[string]bool{}
	for _, e := range all {
		found[e.Submitter] = true
	}
	return slices.Sorted(maps.Keys(found))
}

func filtersOf(query url.Values) (*pb.ListRequest, error) {
	filters := &pb.ListRequest{Verdict: query.Get("verdict"), Submitter: query.Get("submitter")}
	state := query.Get("state")
	if state != "" && !slices.Contains(stateFilters, state) {
		return nil, fmt.Errorf("unknown state %.70q%s", state, text.Suggest(state, stateFilters))
	}
	if state != notEnded {
		filters.PlainState = state
	}
	var err error
	if filters.Labels, err = labelsOf(query); err != nil {
		return nil, err
	}
	return filters, experiment.CheckFilters(filters)
}

func labelsOf(query url.Values) (map[string]string, error) {
	labels := map[string]string{}
	for _, label := range query["label"] {
		name, value, _ := strings.Cut(label, "=")
		if value == "" {
			return nil, fmt.Errorf("a label is written NAME=VALUE, and %.70q is not", label)
		}
		if earlier, given := labels[name]; given && earlier != value {
			return nil, fmt.Errorf("the label %.70q is given two values, and no experiment has both", name)
		}
		labels[name] = value
	}
	return labels, nil
}

// Verdicts is the choice of a filter.
func (l jobList) Verdicts() choice { return choiceOf(l.Query, "verdict", experiment.Verdicts) }

// States is the choice of another.
func (l jobList) States() choice { return choiceOf(l.Query, "state", stateFilters) }

// choice is a filter with a fixed set of values.
type choice struct {
	Name, Chosen string
	Values       []string
	// Unset says what choosing none means.
	Unset string
}

func choiceOf(query url.Values, name string, values []string) choice {
	return choice{Name: name, Chosen: query.Get(name), Values: values, Unset: "any"}
}

// jobRows is a table whose labels and submitters are links that narrow the list.
type jobRows struct {
	Items []jobRow
	// ByEnd is set where the rows are in the order in which they ended.
	ByEnd   bool
	filters url.Values
}

type jobRow struct {
	*pb.Experiment
	Result result
}

func (d dashboard) rowsOf(known jobs, listed []*pb.Experiment) (rows []jobRow) {
	for _, e := range listed {
		row := jobRow{Experiment: e, Result: plainResult(e.PlainState)}
		if s := known.studies[e.Id]; s != nil {
			row.Result = d.resultOfStudy(s)
		}
		rows = append(rows, row)
	}
	return rows
}

// WithLabel leads to the list with one more label among its filters.
func (r jobRows) WithLabel(name, value string) string {
	others := slices.DeleteFunc(slices.Clone(r.filters["label"]), func(label string) bool {
		return strings.HasPrefix(label, name+"=")
	})
	return "/experiments" + linkWith(r.filters, "label", append(others, name+"="+value)...)
}
