package scrape

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// serving gives the pages in turn, and the last one from then on.
func serving(pages ...string) *Scraper {
	return &Scraper{
		Addresses: []string{"/metrics"},
		Names: dialect.Counters{
			Roles: map[string]string{metric.RoleRequests: "done_total", metric.RoleQueue: "wait"},
			Work:  []string{"done_*"},
		},
		Get: func(context.Context, string) ([]byte, error) {
			page := pages[0]
			pages = pages[min(1, len(pages)-1):]
			return []byte(page), nil
		},
	}
}

func settle(t *testing.T, s *Scraper, before Sample, done Work) *pb.Counters {
	s.Idle = before
	return Group{s}.Settle(t.Context(), done)
}

func page(done int) string {
	return fmt.Sprintf(`# TYPE done_total counter
done_total{reason="stop",tp_rank="0"} %d
done_total{reason="stop",tp_rank="1"} %[1]d
# TYPE running gauge
running %[1]d
# TYPE wait histogram
wait_bucket{le="+Inf"} %[1]d
wait_sum %[1]d.5
wait_count %[1]d
`, done)
}

func TestCountersAreReadOnceTheyHaveCaughtUp(t *testing.T) {
	s := serving(page(1), page(1), page(1), page(3), page(5))
	counters := settle(t, s, s.Sample(t.Context()), Work{Requests: 4})
	Equal(t, "changes", fmt.Sprint(counters.Changes), "map[done_total:4 wait_count:4 wait_sum:4]")
	Equal(t, "queue time", counters.Roles[metric.RoleQueue], 4)
	Equal(t, "series that count as work", len(counters.Work), 1)
	Equal(t, "unsettled", counters.Unsettled, false)
}

func TestCountersThatNeverCatchUpAreMarkedAndWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serving(page(1), page(2))
		for _, wait := range []time.Duration{maxPatience, quietTime} {
			began := time.Now()
			counters := settle(t, s, s.Sample(t.Context()), Work{Requests: 4})
			Equal(t, "unsettled", counters.Unsettled, true)
			Near(t, "seconds waited", time.Since(began).Seconds(), wait.Seconds(), 0.1)
		}
	})
}

func TestRanksCountOnceAndReplicasEach(t *testing.T) {
	for name, c := range map[string]struct {
		labels func(rank int) string
		want   float64
	}{
		"tensor parallel": {func(r int) string { return fmt.Sprintf(`tp_rank="%d",moe_ep_rank="%[1]d"`, r) }, 3},
		"pipelined":       {func(r int) string { return fmt.Sprintf(`tp_rank="%d",pp_rank="%d"`, r%2, r/2) }, 3},
		"DP attention":    {func(r int) string { return fmt.Sprintf(`tp_rank="%d",dp_rank="%[1]d"`, r) }, 12},
		"DP attention over pairs": {
			func(r int) string { return fmt.Sprintf(`tp_rank="%d",moe_ep_rank="%[1]d",dp_rank="%d"`, r, r/2) }, 6,
		},
		"two whole replicas": {func(r int) string { return fmt.Sprintf(`tp_rank="%d",dp_rank="%d"`, r%2, r/2) }, 6},
	} {
		var content string
		for rank := range 4 {
			content += fmt.Sprintf("a_total{%s} 3\n", c.labels(rank))
		}
		sample, err := parsePage([]byte(content))
		Must(t, err)
		Equal(t, name, sample.byName()["a_total"], c.want)
	}
}

func TestACounterThatHasNotMovedYetIsZeroOnlyOnTheEnginesPage(t *testing.T) {
	for content, want := range map[string]bool{page(1): true, "router_total 1": false} {
		s := serving(content)
		s.Names.ZeroUntilFirst = []string{metric.RolePreemptions}
		counters := settle(t, s, s.Sample(t.Context()), Work{})
		_, known := counters.Roles[metric.RolePreemptions]
		Equal(t, "preemptions are known from "+content, known, want)
	}
}

func TestWhichSeriesAreCounters(t *testing.T) {
	for content, want := range map[string]string{
		"a_total 1\nb 2":                                                "map[a_total:1]",
		"# TYPE a gauge\na 1":                                           "map[]",
		"process_cpu_seconds_total 1":                                   "map[]",
		"# TYPE a_created counter\na_created 1":                         "map[]",
		`a_total{model_name="m",kind="k"} 1`:                            `map[a_total{kind="k"}:1]`,
		`a_total{pp_rank="1"} 1`:                                        "map[]",
		"# TYPE s summary\ns_sum 2\ns_count 1":                          "map[s_count:1 s_sum:2]",
		"# TYPE llamacpp:n_tokens_max counter\nllamacpp:n_tokens_max 9": "map[]",
	} {
		sample, err := parsePage([]byte(content))
		Must(t, err)
		Equal(t, content, fmt.Sprint(sample), want)
	}
}

func FuzzAnyPageGivesCountersThatCanBeStored(f *testing.F) {
	f.Add(page(3))
	f.Add("done_total NaN\nwait_sum +Inf\n{\"\xff\"} 1")
	f.Fuzz(func(t *testing.T, content string) {
		s := serving("done_total 0", content)
		s.Names.Roles = nil
		counters := settle(t, s, s.Sample(t.Context()), Work{})
		_, err := proto.Marshal(counters)
		Must(t, err)
		for name, change := range counters.GetChanges() {
			Equal(t, name+" is finite", change-change, 0)
		}
	})
}

func TestCountersThatVanishAreNamed(t *testing.T) {
	const down = "down"
	const unreadable = "the counters of /m cannot be read: "
	for name, c := range map[string]struct {
		expected      bool
		before, after string
		want          string
	}{
		"all is well":       {true, page(1), page(2), ""},
		"never there":       {false, down, down, ""},
		"listed, not there": {true, down, down, unreadable + "HTTP 502"},
		"listed, empty":     {true, "", "", "/m answered with no counters"},
		"dies":              {false, page(1), down, unreadable + "HTTP 502"},
		"is emptied":        {false, page(1), "", unreadable + `the page has none any more: ""`},
		"loses one":         {false, page(1), "done_total 2", "/m no longer gives the counter wait"},
		"becomes another page": {
			false, page(1), "<p>gone",
			unreadable + `text format parsing error in line 1: invalid metric name; the page begins "<p>gone"`,
		},
		"restarts": {
			false, "done_total 5", "done_total 1", "the counters of /m fell: the server restarted, or a router " +
				"passes on the page of one worker at a time; behind a router, list the workers' pages under metrics",
		},
	} {
		content := c.before
		s := serving()
		s.Addresses = []string{"/m"}
		s.Expected = c.expected
		s.Get = func(context.Context, string) ([]byte, error) {
			if content == down {
				return nil, errors.New("HTTP 502")
			}
			return []byte(content), nil
		}
		before := s.Sample(t.Context())
		content = c.after
		settle(t, s, before, Work{})
		Equal(t, name, strings.Join(s.TakeProblems(), "; "), c.want)
	}
}

func TestOnlyCountersThatAreUsedMustSettle(t *testing.T) {
	scrapes := 0
	s := serving()
	s.Get = func(context.Context, string) ([]byte, error) {
		scrapes++
		return fmt.Appendf(nil, "%sengine:http_requests_total %d", page(min(scrapes, 2)), scrapes), nil
	}
	counters := settle(t, s, s.Sample(t.Context()), Work{Requests: 1})
	Equal(t, "unsettled", counters.Unsettled, false)
	Equal(t, "scrapes", scrapes, 3)
}

func TestAPageThatGoesDownTakesOnlyItsOwnCounters(t *testing.T) {
	for lost, want := range map[string]string{
		"sidecar_total 1": "map[queue_seconds:4 queue_seconds_count:4 requests:4]",
		"wait_sum 1":      "map[requests:4]",
		page(1):           "map[]",
	} {
		pages := map[string]string{"/a": page(1), "/b": lost}
		s := serving()
		s.Addresses = []string{"/a", "/b"}
		s.Get = func(_ context.Context, address string) ([]byte, error) { return []byte(pages[address]), nil }
		before := s.Sample(t.Context())
		pages = map[string]string{"/a": page(5)}
		counters := settle(t, s, before, Work{Requests: 4})
		Equal(t, "roles without "+lost, fmt.Sprint(counters.Roles), want)
		Equal(t, "the other page's change", counters.Changes["done_total"], 4)
		Says(t, s.TakeProblems(), "the counters of /b cannot be read")
	}
}

func TestThePagesOfWorkersInTurnGiveNothing(t *testing.T) {
	s := serving(page(1), page(5), page(3), page(5))
	counters := settle(t, s, s.Sample(t.Context()), Work{Requests: 4})
	Equal(t, "counters", counters, nil)
	Says(t, s.TakeProblems(), "list the workers' pages")
}

func TestCacheHitsAreCachedTokensWhereEachWasLookedUpOnce(t *testing.T) {
	vllm, _ := dialect.Named("vllm")
	const content = "vllm:prompt_tokens_total %d\nvllm:prefix_cache_queries_total %d\nvllm:prefix_cache_hits_total %d"
	for lookups, want := range map[int]string{90: "60 true", 0: "0 true", 180: "0 false"} {
		s := serving(fmt.Sprintf(content, 0, 0, 0), fmt.Sprintf(content, 90, lookups, lookups*2/3))
		s.Names = vllm.Counters
		counters := settle(t, s, s.Sample(t.Context()), Work{})
		cached, known := counters.Roles[metric.RoleCachedTokens]
		Equal(t, fmt.Sprint("after ", lookups, " lookups"), fmt.Sprint(cached, known), want)
	}
}
