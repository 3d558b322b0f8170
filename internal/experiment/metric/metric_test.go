package metric

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// answered is a request that arrived 10 ms before it was sent, and got five tokens 20 ms apart.
func answered() Request {
	return Request{Row: &pb.Row{
		Ok: true, LatenessUs: new(int64(10_000)), ConnectUs: 500,
		FirstOutputUs: new(int64(90_000)), FirstReasoningUs: new(int64(90_000)), FirstVisibleUs: new(int64(130_000)),
		GapsUs: []uint64{20_000, 20_000, 20_000, 20_000}, EndUs: 190_000, ServerTtftNs: new(int64(80e6)),
		PromptTokens: new(uint32(200)), CompletionTokens: new(uint32(5)), Passed: new(false),
		Scores: map[string]float64{"style": 0.5},
	}}
}

func spelled(value float64) string { return fmt.Sprintf("%.6g", value) }

func TestFiguresOfARequest(t *testing.T) {
	for name, want := range map[string]float64{
		"ttft": 0.1, "reasoning_ttft": 0.1, "visible_ttft": 0.14, "server_ttft": 0.08, "last_output": 0.18, "e2e": 0.2,
		"tpot": 0.02, "decode_tps": 50, "prefill_tps": 2000, "pass_rate": 0, "connect": 0.0005, "lateness": 0.01,
		"cached_tokens": Null, "attainment": Null, "score.style": 0.5, "score.other": Null, "imported.x": Null,
	} {
		Equal(t, name, spelled(Find(name).Of(answered())), spelled(want))
	}
}

func TestAFailedRequestHasNoFiguresAndMissesItsObjective(t *testing.T) {
	failed := answered()
	failed.Ok = false
	failed.SLO = &pb.Slo{Limits: map[string]float64{"e2e": 1}}
	for _, m := range All {
		if m.Scope == PerRequest && m != Attainment {
			Equal(t, m.Name, spelled(m.Of(failed)), "NaN")
		}
	}
	Equal(t, "attainment", Attainment.Of(failed), 0)
}

func TestEveryLimitOfAnObjectiveMustHold(t *testing.T) {
	for name, c := range map[string]struct {
		limits map[string]float64
		within float64
	}{
		"all hold":        {map[string]float64{"ttft": 0.1, "tpot": 0.02, "e2e": 0.2}, 1},
		"one is missed":   {map[string]float64{"ttft": 0.1, "visible_ttft": 0.1}, 0},
		"lateness counts": {map[string]float64{"e2e": 0.195}, 0},
	} {
		request := answered()
		request.SLO = &pb.Slo{Limits: c.limits}
		Equal(t, name, Attainment.Of(request), c.within)
	}
}

func TestFiguresOfAWindow(t *testing.T) {
	window := func(roles map[string]float64) *Window {
		w := &Window{Seconds: 2, Joules: 30, Roles: roles}
		w.Add(answered())
		w.Add(answered())
		return w
	}
	byTier := map[string]float64{RoleCachedTokens: 100, RoleDeviceCachedTokens: 60, RoleHostCachedTokens: 40}
	unsplit := map[string]float64{RoleCachedTokens: 100, RoleDeviceCachedTokens: 0, RoleHostCachedTokens: 0}
	bySubtraction := map[string]float64{RoleQueue: 0.02, RoleFirstToken: 0.2, RoleEndToEnd: 0.36}
	for name, c := range map[string]struct {
		metric string
		roles  map[string]float64
		want   float64
	}{
		"tokens a second":     {"output_tps", nil, 5},
		"requests a second":   {"request_rate", nil, 1},
		"energy":              {"joules_per_token", nil, 3},
		"an absent counter":   {"preemptions", nil, Null},
		"a histogram's count": {"queue_time", map[string]float64{RoleQueue: 1, RoleQueue + CountSuffix: 4}, 0.25},
		"prefill, derived":    {"prefill_time", bySubtraction, 0.09},
		"decode, derived":     {"decode_time", bySubtraction, 0.08},
		"counted cache hits":  {"cache_hit_rate", map[string]float64{RoleCachedTokens: 100}, 0.25},
		"tokens in and out":   {"total_tps", nil, 205},
		"no ideal":            {"ideal_cache_hit_rate", nil, Null},
		"hits of one tier":    {"host_cache_hit_rate", byTier, 0.1},
		"an absent tier":      {"external_cache_hit_rate", byTier, Null},
		"hits not split":      {"host_cache_hit_rate", unsplit, Null},
		"accepted tokens":     {"acceptance_length", map[string]float64{RoleDrafts: 2, RoleAcceptedTokens: 3}, 2.5},
		"drafts alone":        {"acceptance_length", map[string]float64{RoleDrafts: 5}, 2},
	} {
		Equal(t, name, spelled(Find(c.metric).OfWindow(window(c.roles))), spelled(c.want))
	}
}

func TestEveryMetricCanBeDerived(t *testing.T) {
	for _, m := range All {
		Equal(t, m.Name+" is found by its name", Find(m.Name), m)
		Equal(t, m.Name+" has a rule for a request", m.OfRequest != nil, m.Scope == PerRequest)
		Equal(t, m.Name+" has a rule for a window", m.Source().OfWindow != nil,
			m.Scope == PerWindow || m.Scope == PerPhase)
	}
	Equal(t, "a score without a name", Find(ScorePrefix), nil)
}

func TestEveryMetricHasALabel(t *testing.T) {
	for _, m := range append([]*Metric{Failures}, All...) {
		if labels[m.Name] == "" {
			t.Errorf("%s has no label", m.Name)
		}
	}
}
