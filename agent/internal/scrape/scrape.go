// Package scrape finds how a server's Prometheus counters changed. A counter that is missing is unknown, not zero.
package scrape

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/orchestrator/orchestrator/internal/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxPageBytes = 16 << 20
	// maxNames bounds what a record keeps.
	maxNames    = 2000
	maxPatience = 2 * time.Second
	// quietTime is how long counters must stand still when none of them can confirm that all work has been counted.
	quietTime = 20 * time.Millisecond
)

// series is a counter with its labels.
type series struct{ name, labels string }

// Sample holds the counters at one moment.
type Sample map[series]float64

// Scraper reads one server.
type Scraper struct {
	Get       func(ctx context.Context, address string) ([]byte, error)
	Addresses []string
	// Roles gives a counter's name by its role, and Work the name patterns that count as work.
	Roles map[string]string
	Work  []string
	// Expected is set where the pages should answer: the plan lists them, or an earlier launch had them.
	Expected bool

	// hadCounters holds the addresses that have given some.
	hadCounters map[string]bool
	problems    []string
	// impatient is set once a wait has run out, so that a counter which never catches up is not waited for again.
	impatient bool
}

// Sample returns the counters, or nil if there are none, or if any page fails or has lost its own.
func (s *Scraper) Sample(ctx context.Context) Sample {
	total := Sample{}
	complete := true
	for _, address := range s.Addresses {
		counters, err := s.readPage(ctx, address)
		if err != nil {
			complete = false
			if s.Expected || s.hadCounters[address] {
				s.noteProblem("the counters of %s cannot be read: %v", address, err)
			}
		}
		// The processes of one arm count as one server.
		for key, value := range counters {
			total[key] += value
		}
	}
	if !complete || len(total) == 0 {
		return nil
	}
	return total
}

func (s *Scraper) readPage(ctx context.Context, address string) (Sample, error) {
	page, err := s.Get(ctx, address)
	if err != nil {
		return nil, err
	}
	counters := Sample{}
	if err := counters.add(page); err != nil {
		return nil, err
	}
	if len(counters) == 0 && s.hadCounters[address] {
		return nil, fmt.Errorf("the page has none any more: %.200q", page)
	}
	if s.hadCounters == nil {
		s.hadCounters = map[string]bool{}
	}
	s.hadCounters[address] = len(counters) > 0
	return counters, nil
}

// maxProblems bounds what one phase reports, since a page may answer differently each time.
const maxProblems = 8

func (s *Scraper) noteProblem(format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	if len(s.problems) < maxProblems && !slices.Contains(s.problems, problem) {
		s.problems = append(s.problems, problem)
	}
}

// TakeProblems says which counters went missing since the last call, and how.
func (s *Scraper) TakeProblems() []string {
	problems := s.problems
	s.problems = nil
	anyCounters := slices.Contains(slices.Collect(maps.Values(s.hadCounters)), true)
	if len(problems) == 0 && s.Expected && !anyCounters {
		return []string{s.pages() + " answered with no counters"}
	}
	return problems
}

func (s *Scraper) pages() string { return strings.Join(s.Addresses, " and ") }

// noteLostRoles notes the counters that played a role before, and are gone or have fallen since.
func (s *Scraper) noteLostRoles(before, after Sample) {
	earlier, later := before.byName(), after.byName()
	for _, name := range slices.Sorted(maps.Values(s.Roles)) {
		for _, suffix := range []string{"", "_total", "_sum"} {
			was, existed := earlier[name+suffix]
			now, exists := later[name+suffix]
			switch {
			case existed && !exists:
				s.noteProblem("%s no longer gives the counter %s", s.pages(), name)
			case now < was:
				s.noteProblem("the counter %s of %s fell, as after a restart", name, s.pages())
			}
		}
	}
}

func (s Sample) byName() map[string]float64 {
	totals := map[string]float64{}
	for _, key := range slices.SortedFunc(maps.Keys(s), compareSeries) {
		totals[key.name] += s[key]
	}
	return totals
}

// compareSeries fixes the order of a sum, so that rounding cannot make it seem to fall.
func compareSeries(a, b series) int { return cmp.Compare(a.labels, b.labels) }

// add sums a page's counters into the sample.
func (s Sample) add(page []byte) (err error) {
	if len(page) > maxPageBytes {
		return fmt.Errorf("the page is past the limit of %d MiB", maxPageBytes>>20)
	}
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("unreadable metrics: %v", failure)
		}
	}()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(append(page, '\n')))
	for name, family := range families {
		// The first two are a high-water mark and a timestamp; the rest describe the exporter, and never stand still.
		if name == "llamacpp:n_tokens_max" || strings.HasSuffix(name, "_created") ||
			slices.ContainsFunc([]string{"process_", "python_", "go_", "http_"}, func(p string) bool { return strings.HasPrefix(name, p) }) {
			continue
		}
		for _, m := range family.GetMetric() {
			s.addMetric(name, m)
		}
	}
	return err
}

func (s Sample) addMetric(name string, m *dto.Metric) {
	var labels []string
	for _, label := range m.GetLabel() {
		// SGLang repeats its scheduler's series on every tensor-parallel rank.
		if (label.GetName() == "tp_rank" || label.GetName() == "pp_rank") && label.GetValue() != "0" {
			return
		}
		// The arms may serve one model under two names.
		if label.GetName() != "model_name" {
			labels = append(labels, fmt.Sprintf("%s=%q", label.GetName(), label.GetValue()))
		}
	}
	slices.Sort(labels)
	put := func(suffix string, value float64) {
		if math.Abs(value) < 1e100 {
			s[series{strings.ToValidUTF8(name+suffix, "?"), strings.Join(labels, ",")}] += value
		}
	}
	switch {
	case m.Counter != nil:
		put("", m.Counter.GetValue())
	case m.Histogram != nil:
		put("_sum", m.Histogram.GetSampleSum())
		put("_count", float64(m.Histogram.GetSampleCount())+m.Histogram.GetSampleCountFloat())
	case m.Summary != nil:
		put("_sum", m.Summary.GetSampleSum())
		put("_count", float64(m.Summary.GetSampleCount()))
	case m.Untyped != nil && (strings.HasSuffix(name, "_total") || strings.HasSuffix(name, "_sum") || strings.HasSuffix(name, "_count")):
		put("", m.Untyped.GetValue())
	}
}

// Work is what the client saw the server do between two samples.
type Work struct{ Requests, OutputTokens float64 }

// Settle waits until the counters have taken in the work done since before. It returns them, and how they changed.
func (s *Scraper) Settle(ctx context.Context, before Sample, done Work) (Sample, *pb.Counters) {
	after, changes := s.awaitSettled(ctx, before, done)
	if after != nil {
		s.noteLostRoles(before, after)
	}
	return after, changes
}

func (s *Scraper) awaitSettled(ctx context.Context, before Sample, done Work) (Sample, *pb.Counters) {
	var previous Sample
	deadline, stillSince := time.Now().Add(maxPatience), time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		now := s.Sample(ctx)
		if now == nil || before == nil {
			return now, nil
		}
		still := maps.Equal(now, previous)
		if !still {
			stillSince = time.Now()
		}
		changes := s.changes(before, now)
		caughtUp, known := s.caughtUp(changes, done)
		quiet := time.Since(stillSince) >= quietTime
		if changes == nil || still && (known && caughtUp || !known && quiet) {
			return now, changes
		}
		if time.Now().After(deadline) || s.impatient && (quiet || caughtUp) {
			changes.Unsettled, s.impatient = true, true
			return now, changes
		}
		previous = now
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(pause):
		}
	}
}

func (s *Scraper) caughtUp(changes *pb.Counters, done Work) (caughtUp, known bool) {
	if counted, ok := changes.GetRoles()[metric.RoleRequests]; ok {
		return counted >= done.Requests, true
	}
	if counted, ok := changes.GetRoles()[metric.RoleOutputTokens]; ok && done.OutputTokens > 0 {
		return counted >= done.OutputTokens, true
	}
	return false, false
}

// changes returns nil if a counter fell, since the server must then have restarted a part of itself.
func (s *Scraper) changes(before, after Sample) *pb.Counters {
	counters := &pb.Counters{Changes: map[string]float64{}, Roles: map[string]float64{}, Work: map[string]float64{}}
	byName := map[string]float64{}
	for key, value := range after {
		// A labelled series does not exist until it first moves.
		change := value - before[key]
		byName[key.name] += change
		isWork := slices.ContainsFunc(s.Work, func(pattern string) bool {
			matched, _ := path.Match(pattern, key.name)
			return matched
		})
		if isWork && change != 0 && len(counters.Work) < maxNames {
			counters.Work[strings.TrimSuffix(key.name+"{"+key.labels+"}", "{}")] = change
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if byName[name] > 0 && len(counters.Changes) < maxNames {
			counters.Changes[name] = byName[name]
		}
	}
	for role, name := range s.Roles {
		for suffix, roleSuffix := range map[string]string{"": "", "_total": "", "_sum": "", "_count": metric.CountSuffix} {
			if change, ok := byName[name+suffix]; change < 0 {
				return nil
			} else if ok {
				counters.Roles[role+roleSuffix] = change
			}
		}
	}
	return counters
}

// Add sums the changes of more into total, which may be nil.
func Add(total, more *pb.Counters) *pb.Counters {
	if more == nil {
		return total
	}
	if total == nil {
		total = &pb.Counters{Changes: map[string]float64{}, Roles: map[string]float64{}, Work: map[string]float64{}}
	}
	for _, pair := range [][2]map[string]float64{{total.Changes, more.Changes}, {total.Roles, more.Roles}, {total.Work, more.Work}} {
		for name, change := range pair[1] {
			pair[0][name] += change
		}
	}
	total.Unsettled = total.Unsettled || more.Unsettled
	return total
}
