package scrape

import (
	"bytes"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/orchestrator/orchestrator/agent/internal/telemetry/sampler"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// maxDuty is the share of its time that a server may spend on a page of gauges. A Python engine writes the page on
	// the event loop that streams its tokens.
	maxDuty = 0.005
	// A page's cost is the quickest of up to costTrials readings of the idle server.
	costTrials = 3
	// findTimeout bounds what the search for gauges adds to a launch.
	findTimeout = 2 * time.Second
)

// gaugeReader reads the gauges of one process.
type gaugeReader struct {
	peek      func(ctx context.Context, address string) ([]byte, error)
	process   string
	selectors map[pb.Gauge]dialect.Selector
	addresses []string
}

// FindGauges returns the source of the server's gauges, if the pages that gave counters have any. The server must be
// idle. A failure is not among the scraper's problems, here or later.
func (s *Scraper) FindGauges(ctx context.Context) (source sampler.Source, found bool) {
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	r := &gaugeReader{peek: s.Peek, process: s.Replica, selectors: map[pb.Gauge]dialect.Selector{}}
	for gauge, role := range metric.EngineGauges {
		if written := s.Names.Gauges[role]; written != "" {
			// A test parses all of the table's.
			r.selectors[gauge], _ = dialect.ParseSelector(written)
		}
	}
	if len(r.selectors) == 0 {
		return source, false
	}
	every := sampler.Interval
	for _, page := range slices.Sorted(maps.Keys(s.Idle)) {
		// Other servers have no such page, and SGLang's is empty.
		for _, address := range []string{r.narrowed(page), page} {
			if interval, hasGauges := r.intervalFor(ctx, address); hasGauges {
				r.addresses = append(r.addresses, address)
				every = max(every, interval)
				break
			}
		}
	}
	return sampler.Source{Read: r.read, First: every / 2, Every: every}, len(r.addresses) > 0 && ctx.Err() == nil
}

// narrowed asks Python's client library for the gauges alone. Its path ends in a slash, since vLLM has another handler
// at /metrics itself, which writes every series.
func (r *gaugeReader) narrowed(page string) string {
	path, ownQuery, _ := strings.Cut(page, "?")
	query := url.Values{}
	for _, gauge := range slices.Sorted(maps.Keys(r.selectors)) {
		query.Add("name[]", r.selectors[gauge].Name)
	}
	return strings.TrimSuffix(path, "/") + "/?" + strings.TrimPrefix(ownQuery+"&"+query.Encode(), "&")
}

// intervalFor is how often a page may be read, in whole intervals.
func (r *gaugeReader) intervalFor(ctx context.Context, address string) (every time.Duration, hasGauges bool) {
	cost := findTimeout
	for range costTrials {
		began := time.Now()
		page, err := r.peek(ctx, address)
		cost = min(cost, time.Since(began))
		if err != nil || len(r.parse(page)) == 0 {
			return 0, false
		}
		every = time.Duration(float64(cost)/maxDuty).Truncate(sampler.Interval) + sampler.Interval
		if every == sampler.Interval {
			break
		}
	}
	return every, true
}

// read gives nothing unless all pages answer, since the sum of some would pass for a fall.
func (r *gaugeReader) read(ctx context.Context) (readings []*pb.Reading) {
	all := map[pb.Gauge][]float64{}
	for _, address := range r.addresses {
		page, err := r.peek(ctx, address)
		ofPage := r.parse(page)
		if err != nil || len(ofPage) == 0 {
			return nil
		}
		for gauge, values := range ofPage {
			all[gauge] = append(all[gauge], values...)
		}
	}
	for gauge, values := range all {
		value := floats.Sum(values)
		if gauge == pb.Gauge_GAUGE_KV_CACHE_USAGE {
			value /= float64(len(values))
		}
		readings = append(readings, &pb.Reading{Process: r.process, Gauge: gauge, Value: value})
	}
	return readings
}

// parse gives the value of each series of each gauge. An unreadable page has none.
func (r *gaugeReader) parse(page []byte) map[pb.Gauge][]float64 {
	families, err := parseFamilies(r.ownLines(page))
	if err != nil {
		return nil
	}
	found := map[pb.Gauge][]float64{}
	for gauge, selector := range r.selectors {
		for _, m := range withoutCopies(families[selector.Name].GetMetric()) {
			if !slices.ContainsFunc(selector.Filters, seriesOf(m).fails) {
				found[gauge] = append(found[gauge], m.GetUntyped().GetValue())
			}
		}
	}
	return found
}

// ownLines spares the client the parsing of all the others, while it is timing requests.
func (r *gaugeReader) ownLines(page []byte) (kept []byte) {
	selectors := slices.Collect(maps.Values(r.selectors))
	for line := range bytes.Lines(page) {
		name := line[:max(0, bytes.IndexAny(line, "{ "))]
		if slices.ContainsFunc(selectors, func(s dialect.Selector) bool { return s.Name == string(name) }) {
			kept = append(kept, line...)
		}
	}
	return kept
}
