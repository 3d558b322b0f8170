package scrape

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func gaugeScraper(engine string, peek func(address string) (string, error), pages ...string) *Scraper {
	d, _ := dialect.Named(engine)
	s := &Scraper{Names: d.Counters, Idle: Sample{}, Peek: func(_ context.Context, address string) ([]byte, error) {
		page, err := peek(address)
		return []byte(page), err
	}}
	for _, page := range pages {
		s.Idle[page] = values{}
	}
	return s
}

func TestGauges(t *testing.T) {
	for name, c := range map[string]struct {
		engine, page string
		want         map[string]float64
	}{
		"engines add up, and their caches average": {"vllm", `# TYPE vllm:num_requests_waiting gauge
vllm:num_requests_waiting{engine="0"} 3.0
vllm:num_requests_waiting{engine="1"} 4.0
vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 3.0
not a { line
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:kv_cache_usage_perc{engine="1"} 0.75`, map[string]float64{metric.GaugeWaiting: 7, metric.GaugeKVUsage: 0.5}},
		"ranks and priorities count once": {"sglang", `sglang:num_running_reqs{tp_rank="0",priority=""} 5
sglang:num_running_reqs{tp_rank="1",priority=""} 5
sglang:num_running_reqs{tp_rank="0",priority="1"} 2
sglang:num_queue_reqs{tp_rank="0"} 1`, map[string]float64{metric.GaugeRunning: 5, metric.GaugeWaiting: 1}},
		"no labels":  {"llamacpp", "llamacpp:requests_deferred 2\n", map[string]float64{metric.GaugeWaiting: 2}},
		"no gauges":  {"vllm", "<html>", map[string]float64{}},
		"a cut page": {"vllm", "vllm:num_requests_running 1\nvllm:num_requests_waiting{eng", map[string]float64{}},
	} {
		s := gaugeScraper(c.engine, func(string) (string, error) { return c.page, nil }, "/metrics")
		got := map[string]float64{}
		if source, found := s.FindGauges(t.Context()); found {
			for _, reading := range source.Read(t.Context()) {
				got[metric.EngineGauges[reading.Gauge]] = reading.Value
			}
		}
		Equal(t, name, fmt.Sprint(got), fmt.Sprint(c.want))
	}
}

func TestEveryEnginesGaugesParse(t *testing.T) {
	for _, d := range dialect.All() {
		for _, gauges := range []dialect.Gauges{d.Counters.Gauges, d.WorkerCounters.Gauges} {
			for _, written := range gauges {
				_, err := dialect.ParseSelector(written)
				Must(t, err)
			}
		}
	}
}

func TestACostlyPageIsReadLessOften(t *testing.T) {
	for name, c := range map[string]struct {
		narrows     bool
		cost, every time.Duration
	}{
		"cheap":  {false, time.Millisecond, time.Second},
		"costly": {false, 28 * time.Millisecond, 6 * time.Second},
		"costly, but gives only the series that it is asked for": {true, 28 * time.Millisecond, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			source, found := gaugeScraper("vllm", func(address string) (string, error) {
				switch isNarrowed := strings.Contains(address, "/metrics/?model=m&name%5B%5D=vllm"); {
				case isNarrowed && !c.narrows:
					return "", nil
				case !isNarrowed:
					time.Sleep(c.cost)
				}
				return "vllm:num_requests_running 1", nil
			}, "/metrics?model=m").FindGauges(t.Context())
			Equal(t, name+": found", found, true)
			Equal(t, name, source.Every, c.every)
		})
	}
}

func TestAVanishedPageGivesNoPartialSumAndNoProblem(t *testing.T) {
	var failure error
	s := gaugeScraper("vllm", func(address string) (string, error) {
		if strings.HasPrefix(address, "/second") && failure != nil {
			return "", failure
		}
		return "vllm:num_requests_running 1", nil
	}, "/first", "/second")
	source, _ := s.FindGauges(t.Context())
	Equal(t, "both", source.Read(t.Context())[0].Value, 2)
	failure = errors.New("connection refused")
	Equal(t, "readings", len(source.Read(t.Context())), 0)
	Equal(t, "problems", len(s.TakeProblems()), 0)
}
