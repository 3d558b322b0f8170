package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// templateTokens is the most that a chat template and the nonce are taken to add to the start of every prompt.
	templateTokens = 96
	shortAnswer    = 20
	busyClient     = 0.85
	idleStreams    = 0.10
)

// warnings says each thing once, with the places where it holds.
type warnings struct {
	order  []string
	places map[string][]string
	kinds  map[string]string
}

func (w *warnings) add(kind, place, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if w.places == nil {
		w.places, w.kinds = map[string][]string{}, map[string]string{}
	}
	if _, seen := w.kinds[message]; !seen {
		w.order, w.kinds[message] = append(w.order, message), kind
	}
	if place != "" && !slices.Contains(w.places[message], place) {
		w.places[message] = append(w.places[message], place)
	}
}

func (w *warnings) general(format string, args ...any) { w.add("", "", format, args...) }

func (w *warnings) list() []string {
	lines := []string{}
	for _, message := range w.order {
		if places, kind := w.places[message], w.kinds[message]; len(places) > 0 {
			if len(places) > 1 {
				kind += "s"
			}
			if len(places) > 6 {
				places = append(places[:5:5], fmt.Sprintf("%d more", len(places)-5))
			}
			message = fmt.Sprintf("%s %s: %s", kind, strings.Join(places, ", "), message)
		}
		lines = append(lines, message)
	}
	return lines
}

func (c *collector) warnOfRuns(w *warnings) {
	for _, arm := range c.schedule.Arms {
		if arm.Url != "" {
			w.add("arm", arm.Name, "attached to a running server, so the results do not cover launch noise")
		}
	}
	for _, r := range c.runs {
		for _, feature := range r.ready.GetOmittedFeatures() {
			w.general("a server does not take the request field %s, so it was left out in every arm of a block", feature)
		}
		for _, warning := range r.stop.GetWarnings() {
			w.add("incarnation", r.Name, "%s", warning)
		}
	}
}

func (l *laneData) warn(w *warnings, d *Lane) {
	say := func(format string, args ...any) { w.add("lane", l.Name, format, args...) }
	for arm, spec := range l.c.schedule.Arms {
		l.warnOfArm(l.passesOf(uint32(arm)), func(format string, args ...any) { say("arm %s: %s", spec.Name, fmt.Sprintf(format, args...)) })
	}
	for _, p := range l.passes {
		for i := range p.phases {
			p.phases[i].warn(say)
		}
	}
	for _, gate := range l.c.schedule.Gates {
		if rank, ok := metric.Percentiles[gate.Stat]; ok && gate.Lane == l.Name && len(d.Incarnations) > 0 {
			if have, need := d.Incarnations[0].Metrics[gate.Metric].Count, int(100/(100-rank)); have < need {
				say("too few samples for %s of %s: a launch has %d, which makes it the maximum; use at least %d", gate.Stat, gate.Metric, have, need)
			}
		}
	}
	if !d.Valid {
		return
	}
	primary := metric.Find(l.PrimaryMetric)
	for _, arm := range l.c.candidates() {
		if pairs := l.pairsOf(arm); flattery(primary, pairs) > 1 {
			say("the output of %s differs in length by %+.1f%%, which flatters %s", l.c.schedule.Arms[arm].Name, lengthChange(pairs), primary.Name)
		}
	}
	for _, effect := range d.ByAgent {
		if effect.Odd {
			say("agent %s stands out from the others; its pairs are included, and by_agent gives its own effect", effect.Group)
		}
	}
	if first, percent := l.oddFirstLaunch(primary); first != nil && !l.c.schedule.DiscardFirstLaunch {
		say("the first launch of %s (%s) stands out by %+.0f%% on %s; set discard_first_launch: true",
			l.c.schedule.Arms[first.Arm].Name, first.Name, percent, primary.Name)
	}
}

func (phase *phaseData) warn(say func(string, ...any)) {
	if !phase.isMeasured() {
		if phase.counts.Failed > 0 {
			say("requests failed in the %s phase", phase.Name)
		}
		return
	}
	for _, gpu := range phase.end.GetGpus() {
		if len(gpu.ThrottleReasons) > 0 {
			say("a GPU was throttled while measuring (%s)", strings.Join(gpu.ThrottleReasons, ", "))
		}
	}
	if phase.end.GetClientCpuShare() > busyClient {
		say("the client may have been the limit, not the server: the agent kept over %.0f%% of its cores busy", 100*busyClient)
	}
	if phase.end.GetClientIdleShare() > idleStreams {
		say("the client was the limit, not the server: streams spent over %.0f%% of their time between requests, "+
			"connecting or waiting for the workload, which lowers throughput", 100*idleStreams)
	}
	if phase.end.GetCounters().GetUnsettled() {
		say("the server's counters had not settled when they were read")
	}
}

func (l *laneData) warnOfArm(passes []*pass, say func(string, ...any)) {
	var sum signs
	var counts Counts
	sharedShare, cachedByCounters := 0.0, 0.0
	for _, p := range passes {
		sum.merge(p.signs)
		counts.add(p.measured)
		for i := range p.phases {
			if phase := &p.phases[i]; phase.isMeasured() {
				cached, counted := phase.end.GetCounters().GetRoles()[metric.RoleCachedTokens]
				sharedShare, cachedByCounters = max(sharedShare, phase.start.GetSharedPrefixShare()), cachedByCounters+cached
				sum.cacheReported = sum.cacheReported || counted
			}
		}
		if last := &p.phases[len(p.phases)-1]; l.Concurrency > 1 && last.end != nil && last.counts.Attempted < int(l.Concurrency) {
			say("%s cannot fill %d streams", text.Count(last.counts.Attempted, "request"), l.Concurrency)
		}
	}
	of := func(count int) string { return fmt.Sprintf("%d of %s", count, text.Count(counts.Completed, "request")) }
	if sum.noUsage > 0 {
		say("the server sent no usage, so token counts and what is derived from them are null")
	}
	if sum.noTokenIDs > 0 {
		say("the server sent no output token ids, so outputs are compared as text")
	}
	if sum.promptOff > 0 {
		say("the prompt had another length than asked in %s, such as %d tokens for %d", of(sum.promptOff), sum.worstPrompt[1], sum.worstPrompt[0])
	}
	if sum.outputOff > 0 {
		say("the output had another length than asked in %s, such as %d tokens for %d", of(sum.outputOff), sum.worstOutput[1], sum.worstOutput[0])
	}
	if perChunk := float64(sum.chunkedTokens) / float64(sum.chunks); perChunk > 1.5 && sum.chunks < shortAnswer*sum.chunkedAnswers {
		say("chunks hold %.1f tokens and answers are short, so tpot flatters the server; itl is per chunk", perChunk)
	}
	if sum.late*100 > counts.Completed {
		say("the client was the limit, not the server: %s were sent over %d ms late, and latencies include that", of(sum.late), lateUs/1000)
	}
	if sum.unsettled > 0 {
		say("the server's counters had not settled after %s", of(sum.unsettled))
	}
	if counts.Misses > 0 {
		say("%d of %s timed out or were rejected; they count as slo misses, and latencies leave them out",
			counts.Misses, text.Count(counts.Attempted, "request"))
	}
	if !l.talks {
		sum.cached = max(sum.cached, cachedByCounters)
	}
	l.warnOfCache(sum, sharedShare, say)
}

func (l *laneData) warnOfCache(sum signs, sharedShare float64, say func(string, ...any)) {
	hitShare, excess := sum.cached/sum.prompt, (sum.cached-sharedShare*sum.prompt)/sum.openings
	switch {
	case sum.prompt == 0:
	case l.Cache == pb.Cache_CACHE_WARM && !sum.cacheReported:
		say("the server does not report cached tokens, so nothing shows that this warm lane hit its cache")
	case l.Cache == pb.Cache_CACHE_WARM && sum.cached == 0:
		say("this warm lane hit no cache: the server reports 0 cached tokens")
	case l.Cache == pb.Cache_CACHE_WARM && hitShare < 0.5:
		say("this warm lane hit little cache: %.0f%% of its prompt tokens", 100*hitShare)
	case l.Cache == pb.Cache_CACHE_COLD && hitShare-sharedShare > 0.05 && (excess > templateTokens || excess > 32 && hitShare-sharedShare > 0.7):
		say("this cold lane hit the cache: %.0f%% of its prompt tokens, where its cases share %.0f%%", 100*hitShare, 100*sharedShare)
	}
}

func (s *signs) merge(more signs) {
	if s.promptOff == 0 {
		s.worstPrompt = more.worstPrompt
	}
	if s.outputOff == 0 {
		s.worstOutput = more.worstOutput
	}
	s.noUsage, s.noTokenIDs, s.late, s.unsettled = s.noUsage+more.noUsage, s.noTokenIDs+more.noTokenIDs, s.late+more.late, s.unsettled+more.unsettled
	s.promptOff, s.outputOff = s.promptOff+more.promptOff, s.outputOff+more.outputOff
	s.chunks, s.chunkedTokens, s.chunkedAnswers = s.chunks+more.chunks, s.chunkedTokens+more.chunkedTokens, s.chunkedAnswers+more.chunkedAnswers
	s.openings, s.prompt, s.cached = s.openings+more.openings, s.prompt+more.prompt, s.cached+more.cached
	s.cacheReported = s.cacheReported || more.cacheReported
}
