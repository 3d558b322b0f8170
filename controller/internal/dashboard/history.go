package dashboard

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// stripLength is how many of a name's results its row shows.
const stripLength = 15

// runs is the experiments of one name.
type runs struct {
	Latest *pb.Experiment
	Count  int
	// Result is that of the whole history, as `orchestrator history` gives it.
	Result result
	// Strip holds the newest few, oldest first.
	Strip []*pb.Experiment
}

type historyList struct {
	jobs
	Query url.Values
	Page  paged[*runs]
}

func (d dashboard) historyList(r *http.Request) (v view, err error) {
	list := historyList{Query: queryOf(r.URL, "name", "exact", "page")}
	if list.jobs, err = d.jobs(); err != nil {
		return v, err
	}
	wanted := map[string]bool{}
	for _, e := range list.named(nameFilterOf(list.Query)) {
		wanted[e.Name] = true
	}
	matching := slices.DeleteFunc(groupByName(list.all), func(named *runs) bool { return !wanted[named.Latest.Name] })
	list.Page = pageOf(matching, listPageSize, list.Query, "page")
	list.Query.Del("page")
	// Of a damaged store the list shows what is whole, and no verdict on a history that may have holes.
	if err := d.judgeHistories(list.Page.Items, list.all); store.AsDamage(err) == nil && err != nil {
		return v, err
	}
	return view{Template: "histories.html", Title: "History", Section: "History", Content: list}, nil
}

// judgedHistory is a name's result, for as long as nothing of that name starts, ends or is deleted.
type judgedHistory struct {
	edition uint64
	result  result
}

// judgeHistories scans only the names that have changed, since a page in view asks every two seconds.
func (d dashboard) judgeHistories(listed []*runs, all []*pb.Experiment) error {
	editions := editionsByName(all)
	changed := map[string]*runs{}
	for _, named := range listed {
		name := named.Latest.Name
		if known, found := d.histories.Load(name); found && known.(judgedHistory).edition == editions[name] {
			named.Result = known.(judgedHistory).result
		} else {
			changed[name] = named
		}
	}
	if len(changed) == 0 {
		return nil
	}
	histories, err := d.Studies.Histories(slices.Collect(maps.Keys(changed)))
	for name, h := range histories {
		changed[name].Result = result{Word: h.Outcome, Tone: string(h.Verdict)}
		d.histories.Store(name, judgedHistory{edition: editions[name], result: changed[name].Result})
	}
	return err
}

var editionSeed = maphash.MakeSeed()

// editionsByName counts studies too, since one may confirm a history's suspect.
func editionsByName(all []*pb.Experiment) map[string]uint64 {
	type standing struct {
		id      string
		state   pb.ExperimentState
		endedUs int64
	}
	editions := map[string]uint64{}
	for _, e := range all {
		editions[e.Name] += maphash.Comparable(editionSeed, standing{e.Id, e.State, e.EndedUnixUs})
	}
	return editions
}

// groupByName takes and gives the newest first.
func groupByName(all []*pb.Experiment) (groups []*runs) {
	byName := map[string]*runs{}
	for _, e := range all {
		if e.StudyKind != "" {
			continue
		}
		if byName[e.Name] == nil {
			byName[e.Name] = &runs{Latest: e}
			groups = append(groups, byName[e.Name])
		}
		named := byName[e.Name]
		named.Count++
		if len(named.Strip) < stripLength {
			named.Strip = slices.Insert(named.Strip, 0, e)
		}
	}
	return groups
}

type historyPage struct {
	Query url.Values
	// Problem says why the filters give no history.
	Problem string
	Result  *document.Study
	Edition string
	Changes paged[document.Change]
	Runs    []document.Mention
}

// Metrics is the choice of a filter.
func (p historyPage) Metrics() choice {
	var names []string
	for _, m := range metric.All {
		names = append(names, m.Name)
	}
	metrics := choiceOf(p.Query, "metric", names)
	metrics.Unset = "primary"
	return metrics
}

// ToneOf colours a confirmed change by its direction.
func (historyPage) ToneOf(c document.Change) string {
	switch {
	case c.Confirmed && c.Direction == document.Worse:
		return string(document.Regress)
	case c.Confirmed && c.Direction == document.Better:
		return string(document.Pass)
	}
	return string(c.Status)
}

// ReportPath leads to the charts.
func (p historyPage) ReportPath() string { return "/history/report?" + p.Query.Encode() }

var historyFilters = []string{"name", "label", "lane", "metric"}

func (d dashboard) history(r *http.Request) (v view, err error) {
	p := historyPage{Query: queryOf(r.URL, historyFilters...)}
	v = view{Template: "history.html", Title: "History of " + p.Query.Get("name"), Section: "History"}
	p.Result, err = d.historyOf(p.Query)
	if statusOf(err) == http.StatusNotFound {
		p.Problem = messageOf(err)
		v.Status = http.StatusNotFound
		v.Content = p
		return v, nil
	} else if err != nil {
		return v, err
	}
	encoded, err := json.Marshal(p.Result.History)
	p.Edition = fmt.Sprintf("%.8x", sha256.Sum256(encoded))
	changes := slices.SortedStableFunc(slices.Values(p.Result.Changes), func(a, b document.Change) int {
		return b.Submitted.Compare(a.Submitted)
	})
	p.Changes = pageOf(changes, sidePageSize, queryOf(r.URL, append(historyFilters, "changes")...), "changes")
	p.Runs = latestRuns(p.Result.Points)
	v.Content = p
	return v, err
}

func latestRuns(points []document.Point) (latest []document.Mention) {
	for _, point := range points {
		latest = append(latest, point.Mention)
	}
	slices.SortStableFunc(latest, func(a, b document.Mention) int { return b.Submitted.Compare(a.Submitted) })
	latest = slices.CompactFunc(latest, func(a, b document.Mention) bool { return a.Experiment == b.Experiment })
	return firstRows(latest)
}

func (d dashboard) historyOf(query url.Values) (*document.Study, error) {
	labels, err := labelsOf(query)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return d.Studies.History(&pb.HistoryRequest{
		Name: query.Get("name"), Labels: labels, Lane: query.Get("lane"), Metric: query.Get("metric"),
	})
}

func (d dashboard) historyReport(to io.Writer, r *http.Request) error {
	result, err := d.historyOf(queryOf(r.URL, historyFilters...))
	if err != nil {
		return err
	}
	result.SetOrigin(originOf(r))
	return report.HTML.Write(to, report.OfServedStudy(result, "/experiments/"))
}
