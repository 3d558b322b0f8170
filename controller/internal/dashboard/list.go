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

// jobs is what users have started, newest first: experiments, and studies in the place of their steps.
type jobs struct {
	all []*pb.Experiment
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
	return jobs{all: study.ListedWith(experiments, studies), Damage: damage}, nil
}

type jobList struct {
	jobs
	OnlyStudies bool
	Query       url.Values
	Page        paged[*pb.Experiment]
	// Problem says what is wrong with the filters.
	Problem    string
	Submitters []string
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
	list.Query = queryOf(r.URL, "name", "label", "verdict", "state", "submitter", "page")
	list.Submitters = submittersOf(list.all)
	v = view{Template: "list.html", Title: title, Section: title}
	if filters, err := filtersOf(list.Query); err != nil {
		list.Problem = err.Error()
		v.Status = http.StatusBadRequest
	} else {
		matching := slices.DeleteFunc(list.all, func(e *pb.Experiment) bool {
			return !experiment.Matches(e, filters) || list.OnlyStudies && e.StudyKind == ""
		})
		list.Page = pageOf(matching, listPageSize, list.Query, "page")
	}
	list.Query.Del("page")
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
	filters := &pb.ListRequest{
		NameContains: query.Get("name"),
		Verdict:      query.Get("verdict"),
		Submitter:    query.Get("submitter"),
	}
	if state := query.Get("state"); state != "" {
		at := slices.Index(stateNames(), state)
		if at < 0 {
			return nil, fmt.Errorf("unknown state %.70q%s", state, text.Suggest(state, stateNames()))
		}
		filters.State = experiment.Running + pb.ExperimentState(at)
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

func stateNames() (names []string) {
	for state := experiment.Running; state <= experiment.Interrupted; state++ {
		names = append(names, experiment.StateName(state))
	}
	return names
}

// Verdicts is the choice of a filter.
func (l jobList) Verdicts() choice { return choiceOf(l.Query, "verdict", experiment.Verdicts) }

// States is the choice of another.
func (l jobList) States() choice { return choiceOf(l.Query, "state", stateNames()) }

// Rows is the page's part of the list.
func (l jobList) Rows() jobRows { return jobRows{Items: l.Page.Items, filters: l.Query} }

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
	Items   []*pb.Experiment
	filters url.Values
}

// WithLabel leads to the list with one more label among its filters.
func (r jobRows) WithLabel(name, value string) string {
	others := slices.DeleteFunc(slices.Clone(r.filters["label"]), func(label string) bool {
		return strings.HasPrefix(label, name+"=")
	})
	return "/experiments" + linkWith(r.filters, "label", append(others, name+"="+value)...)
}
