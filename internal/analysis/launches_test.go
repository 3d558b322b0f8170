package analysis

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func twiceAsFast(t *testing.T, plan string) model {
	return model{schedule: schedule(t, 1, 2, plan, "requests: 6"), fill: streams(func(*pb.Row) {})}
}

func TestAProgramThatChangedCannotPass(t *testing.T) {
	for name, c := range map[string]struct {
		checksum func(place) uint64
		host     func(place) string
		changed  bool
	}{
		"each arm has its own": {checksum: func(at place) uint64 { return uint64(at.arm) }},
		"the candidate's was edited": {
			checksum: func(at place) uint64 { return uint64(at.arm) * uint64(at.block.Number/3) }, changed: true,
		},
		"the baseline's was edited": {
			checksum: func(at place) uint64 { return uint64(1-at.arm) * uint64(at.block.Number/3) }, changed: true,
		},
		"each host has its own build": {
			checksum: func(at place) uint64 { return uint64(at.block.Number % 2) },
			host:     func(at place) string { return fmt.Sprint(at.block.Number % 2) },
		},
	} {
		m := twiceAsFast(t, gate)
		m.around = func(at place) []*pb.Record {
			launch := &pb.Launch{Arm: uint32(at.arm), Host: &pb.Host{}}
			if c.host != nil {
				launch.Host.Name = c.host(at)
			}
			stop := &pb.Stop{Program: []*pb.ProgramFile{{Path: "/srv/serve.py", Checksum: c.checksum(at)}}}
			return []*pb.Record{{Body: &pb.Record_Launch{Launch: launch}}, {Body: &pb.Record_Stop{Stop: stop}}}
		}
		d := m.analyze(t)
		Equal(t, name, d.Verdict == document.Pass, !c.changed)
		if c.changed {
			Says(t, d.Reasons, "/srv/serve.py differs")
		}
	}
}

func TestARunningServerIsJudgedAndNeverRecommended(t *testing.T) {
	for name, c := range map[string]struct {
		urls        []string
		setup       []string
		recommended bool
	}{
		"two servers":               {urls: []string{"http://a", "http://b"}},
		"one, against a launch":     {urls: []string{"http://a", ""}},
		"two requests to one":       {urls: []string{"http://a", "http://a"}, recommended: true},
		"two that a setup restarts": {[]string{"http://a", "http://b"}, []string{"restart"}, true},
	} {
		m := twiceAsFast(t, gate)
		for i, arm := range m.schedule.Arms {
			if arm.Url = c.urls[i]; arm.Url != "" {
				arm.Command = nil
				arm.Setup = c.setup
			}
		}
		d := m.analyze(t)
		Equal(t, name+": verdict", d.Verdict, document.Pass)
		Equal(t, name+": recommended", d.RecommendCandidate, c.recommended)
	}
}

func TestAMuchLongerStartupWithholdsTheRecommendation(t *testing.T) {
	for seconds, recommended := range map[[2]float64]bool{{60, 90}: true, {60, 200}: false, {0.05, 0.2}: true} {
		m := twiceAsFast(t, gate)
		m.around = func(at place) []*pb.Record {
			ready := &pb.Ready{StartupUs: new(int64(1e6 * seconds[at.arm]))}
			return []*pb.Record{{Body: &pb.Record_Ready{Ready: ready}}}
		}
		d := m.analyze(t)
		Equal(t, fmt.Sprint(seconds, ": verdict"), d.Verdict, document.Pass)
		Equal(t, fmt.Sprint(seconds, ": recommended"), d.RecommendCandidate, recommended)
	}
}

func TestAKeptTuningIsSaid(t *testing.T) {
	Says(t, twiceAsFast(t, gate+"\ntuning_cache: keep").analyze(t).Warnings, "holds for that one tuning")
	Omits(t, twiceAsFast(t, gate).analyze(t).Warnings, "tuning")
}

func TestAClientAtItsLimitPreventsAPass(t *testing.T) {
	for name, c := range map[string]struct {
		cpu, idle float64
		metric    string
		verdict   document.Verdict
	}{
		"busy cores":                {0.95, 0, "tpot", document.Inconclusive},
		"idle streams":              {0.5, 0.3, "request_rate", document.Inconclusive},
		"idle streams, for latency": {0.5, 0.3, "tpot", document.Pass},
		"neither":                   {0.5, 0.05, "request_rate", document.Pass},
	} {
		m := twiceAsFast(t, "")
		m.schedule = schedule(t, 1, 2, "gates: [{max_regression: 3%, metric: "+c.metric+"}]",
			"requests: 8, concurrency: 4")
		m.finish = func(_ place, end *pb.PhaseEnd) {
			end.ClientCpuShare = &c.cpu
			end.ClientIdleShare = &c.idle
		}
		Equal(t, name, m.analyze(t).Verdict, c.verdict)
	}
}

func TestCountersGiveAFigureOnlyForTheRequestsThatWereSent(t *testing.T) {
	const decodeCount = metric.RoleDecode + metric.CountSuffix
	for name, c := range map[string]struct {
		roles map[string]float64
		known bool
	}{
		"those six":                  {map[string]float64{metric.RoleRequests: 6, decodeCount: 6}, true},
		"prefill and decode workers": {map[string]float64{metric.RoleRequests: 12, decodeCount: 12}, false},
		"one worker of two":          {map[string]float64{decodeCount: 3}, false},
		"their tokens":               {map[string]float64{metric.RoleOutputTokens: 6 * 15}, true},
		"another client's too":       {map[string]float64{metric.RoleOutputTokens: 6 * 40}, false},
	} {
		m := twiceAsFast(t, "gates: [{metric: decode_time, max_regression: 3%}]")
		c.roles[metric.RoleDecode] = 1
		m.finish = func(_ place, end *pb.PhaseEnd) { end.Counters = &pb.Counters{Roles: c.roles} }
		d := m.analyze(t)
		Equal(t, name+": known", d.Lanes["l0"].Arms["B"].Metrics["decode_time"].Mean.Known(), c.known)
		Equal(t, name+": passes", d.Verdict == document.Pass, c.known)
		Equal(t, name+": is said", effectsByCode(d)[finding.CountersMismatch] == finding.Note, !c.known)
	}
}

func TestARunStopsOnceNoBlockCouldMakeItPass(t *testing.T) {
	halfThePrompt := func(row *pb.Row) { row.PromptTokens = new(uint32(500)) }
	m := model{schedule: schedule(t, 1, 2, gate+"\nblocks: "+sequential, "requests: 6"), fill: streams(halfThePrompt)}
	d := m.result(t)
	Equal(t, "blocks", d.Blocks.Analyzed, 2)
	Equal(t, "why it stopped", d.Blocks.Stopped, document.CannotPass)
	Equal(t, "offers to extend", d.Extend != nil, false)
	Equal(t, "ways to a decision", len(d.Routes), 0)
}

func TestAnyGatedGainEarnsTheRecommendation(t *testing.T) {
	s := schedule(t, 1, 2, "gates: [{metric: ttft, max_regression: 3%}]", "requests: 6, primary_metric: tpot")
	d := model{schedule: s, fill: byArm(usual.write, answer{ttftMs: 100, tpotMs: 20, tokens: 16}.write)}.analyze(t)
	Equal(t, "recommended", d.RecommendCandidate, true)
	Equal(t, "the change in ttft", d.Lanes["l0"].Effects[1].Change, document.Better)
}
