package scrape

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/orchestrator/orchestrator/internal/serving/dialect"
)

const maxPageBytes = 16 << 20

// series is a counter with its labels.
type series struct {
	name, labels string
	// incidental holds the labels by which the arms' series may differ though they count the same.
	incidental string
}

func (s series) String() string {
	if s.labels == "" {
		return s.name
	}
	return s.name + "{" + s.labels + "}"
}

// values holds the counters of one page, or the sums of several.
type values map[series]float64

// Sample holds the counters at one moment, by the address of each page that gave some.
type Sample map[string]values

// Has reports whether any page has a series of the counter or histogram that a selector picks.
func (s Sample) Has(selector string) bool {
	for _, page := range s {
		if len(page.selected(selector)) > 0 {
			return true
		}
	}
	return false
}

// Repeats reports whether two samples agree in every counter that has a role, as two readings of one server do.
func (s Sample) Repeats(other Sample, names dialect.Counters) bool {
	totals := func(sample Sample) map[string]float64 {
		sums := map[string]float64{}
		for _, address := range slices.Sorted(maps.Keys(sample)) {
			for _, selector := range names.Roles {
				addTo(sums, sample[address].selected(selector))
			}
		}
		return sums
	}
	own := totals(s)
	return len(own) > 0 && maps.Equal(own, totals(other))
}

// selected sums the series that a selector picks, by name: that of a counter, or the two of a histogram.
func (v values) selected(written string) map[string]float64 {
	// The plan has been checked, so this parses.
	selector, _ := dialect.ParseSelector(written)
	picked := values{}
	for key, value := range v {
		if key.isOf(selector) {
			picked[key] = value
		}
	}
	return picked.byName()
}

func (s series) isOf(selector dialect.Selector) bool {
	suffix, starts := strings.CutPrefix(s.name, selector.Name)
	_, isPart := roleSuffixes[suffix]
	return starts && isPart && !slices.ContainsFunc(selector.Filters, s.fails)
}

// fails relies on the quoting of values, by which none can hold what looks like a further label.
func (s series) fails(filter dialect.LabelFilter) bool {
	labels := "," + s.labels + "," + s.incidental
	// As in PromQL, a missing label is an empty one.
	matches := strings.Contains(labels, ","+spellLabel(filter.Label, filter.Value)) ||
		filter.Value == "" && !strings.Contains(labels, ","+filter.Label+`="`)
	return matches == filter.Not
}

func spellLabel(name, value string) string { return name + "=" + strconv.Quote(value) }

func parseFamilies(page []byte) (families map[string]*dto.MetricFamily, err error) {
	if len(page) > maxPageBytes {
		return nil, fmt.Errorf("the page is past the limit of %d MiB", maxPageBytes>>20)
	}
	// The parser panics on some malformed pages.
	defer func() {
		if failure := recover(); failure != nil {
			families = nil
			err = fmt.Errorf("unreadable metrics: %v", failure)
		}
	}()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(bytes.NewReader(append(page, '\n')))
}

func parsePage(page []byte) (values, error) {
	families, err := parseFamilies(page)
	if err != nil {
		return nil, err
	}
	sample := values{}
	for name, family := range families {
		if !countsServing(name) {
			continue
		}
		for _, m := range withoutCopies(family.GetMetric()) {
			sample.addMetric(name, m)
		}
	}
	return sample, nil
}

// exporterPrefixes lead the names that describe the exporter.
var exporterPrefixes = []string{"process_", "python_", "go_", "http_"}

func countsServing(name string) bool {
	isTimestamp := strings.HasSuffix(name, "_created")
	isExporters := slices.ContainsFunc(exporterPrefixes, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
	return !isTimestamp && !isExporters && !dialect.IsFalseCounter(name)
}

// withoutCopies keeps one of the series that differ only in their rank. That is rank 0, which may be on another node's
// page; but under data-parallel attention the ranks run on through the replicas, and each has its own first.
func withoutCopies(family []*dto.Metric) []*dto.Metric {
	first := map[string]int{}
	for _, m := range family {
		if !slices.ContainsFunc(m.GetLabel(), marksLaterReplica) {
			continue
		}
		if rank, seen := first[seriesOf(m).labels]; !seen || rankOf(m) < rank {
			first[seriesOf(m).labels] = rankOf(m)
		}
	}
	return slices.DeleteFunc(family, func(m *dto.Metric) bool { return rankOf(m) > first[seriesOf(m).labels] })
}

func marksLaterReplica(label *dto.LabelPair) bool {
	return dialect.IsReplicaLabel(label.GetName()) && label.GetValue() != "0"
}

// rankOf adds up a series' ranks, which is least for the first of its copies.
func rankOf(m *dto.Metric) (sum int) {
	for _, label := range m.GetLabel() {
		if !dialect.IsRankLabel(label.GetName()) {
			continue
		}
		if rank, err := strconv.Atoi(label.GetValue()); err == nil {
			sum += rank
		}
	}
	return sum
}

// seriesOf leaves the name to be filled in.
func seriesOf(m *dto.Metric) series {
	var labels, incidental []string
	for _, label := range m.GetLabel() {
		spelled := spellLabel(label.GetName(), label.GetValue())
		// The arms may serve one model under two names.
		if label.GetName() == "model_name" || dialect.IsRankLabel(label.GetName()) {
			incidental = append(incidental, spelled)
		} else {
			labels = append(labels, spelled)
		}
	}
	slices.Sort(labels)
	slices.Sort(incidental)
	return series{labels: strings.Join(labels, ","), incidental: strings.Join(incidental, ",")}
}

func (v values) addMetric(name string, m *dto.Metric) {
	key := seriesOf(m)
	add := func(suffix string, value float64) {
		if math.Abs(value) < 1e100 {
			key.name = strings.ToValidUTF8(name+suffix, "?")
			v[key] += value
		}
	}
	switch {
	case m.Counter != nil:
		add("", m.Counter.GetValue())
	case m.Histogram != nil:
		add("_sum", m.Histogram.GetSampleSum())
		add("_count", float64(m.Histogram.GetSampleCount())+m.Histogram.GetSampleCountFloat())
	case m.Summary != nil:
		add("_sum", m.Summary.GetSampleSum())
		add("_count", float64(m.Summary.GetSampleCount()))
	case m.Untyped != nil && isNamedAsCounter(name):
		add("", m.Untyped.GetValue())
	}
}

func isNamedAsCounter(name string) bool {
	return strings.HasSuffix(name, "_total") || strings.HasSuffix(name, "_sum") || strings.HasSuffix(name, "_count")
}

// byName sums over labels. The order is fixed, so that rounding cannot make a sum seem to fall.
func (v values) byName() map[string]float64 {
	totals := map[string]float64{}
	byLabels := func(a, b series) int {
		return cmp.Or(cmp.Compare(a.labels, b.labels), cmp.Compare(a.incidental, b.incidental))
	}
	for _, key := range slices.SortedFunc(maps.Keys(v), byLabels) {
		totals[key.name] += v[key]
	}
	return totals
}
