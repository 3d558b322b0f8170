package analysis

import (
	"fmt"
	"strings"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// templateTokens is the most that a chat template and the nonce are taken to add to the start of every prompt.
	templateTokens = 96
	// shortAnswerChunks is the length under which the tokens of the first chunk skew tpot.
	shortAnswerChunks = 20
	busyClient        = 0.85
	idleStreams       = 0.10
)

// noteList gathers the notes whose conditions hold.
type noteList []found

func (n *noteList) addIf(holds bool, code finding.Code, format string, args ...any) {
	if holds {
		*n = append(*n, newFinding(code, format, args...))
	}
}

func (p *phaseData) notes() (notes noteList) {
	for _, notice := range p.end.GetNotices() {
		notes = append(notes, newFinding(finding.Code(notice.Code), "%s", notice.Message))
	}
	if !isMeasured(p.Phase) {
		notes.addIf(p.counts.Failed > 0, finding.UnmeasuredFailures, "requests failed in the %s phase", p.Name)
		return notes
	}
	for _, gpu := range p.end.GetGpus() {
		notes.addIf(len(gpu.ThrottleReasons) > 0, finding.Throttled,
			"a GPU was throttled while measuring (%s)", strings.Join(gpu.ThrottleReasons, ", "))
	}
	notes.addIf(p.end.GetClientCpuShare() > busyClient, finding.ClientLimited,
		"the client may have been the limit, not the server: the agent kept over %.0f%% of its cores busy",
		100*busyClient)
	notes.addIf(p.end.GetClientIdleShare() > idleStreams, finding.ClientLimited,
		"the client was the limit, not the server: streams spent over %.0f%% of their time between requests, "+
			"connecting or waiting for the workload, which lowers throughput", 100*idleStreams)
	notes.addIf(p.end.GetCounters().GetUnsettled(), finding.CountersUnsettled,
		"the server's counters had not settled when they were read")
	return notes
}

func notesOnArm(lane *laneData, arm uint32) (notes noteList) {
	var sum symptoms
	var counts document.Counts
	runs := lane.runsOf(arm)
	for _, run := range runs {
		sum.merge(run.symptoms)
		counts.Add(run.measured)
		last := &run.phases[len(run.phases)-1]
		underfilled := lane.Concurrency > 1 && last.end != nil && last.counts.Attempted < int(lane.Concurrency)
		notes.addIf(underfilled, finding.TooFewRequests,
			"%s cannot fill %d streams", text.Count(last.counts.Attempted, "request"), lane.Concurrency)
	}
	inRequests := func(count int) string {
		return fmt.Sprintf("%d of %s", count, text.Count(counts.Completed, "request"))
	}
	notes.addIf(sum.noUsage > 0, finding.NoUsage,
		"the server sent no usage, so token counts and what is derived from them are null")
	notes.addIf(sum.noTokenIDs > 0, finding.NoTokenIDs,
		"the server sent no output token ids, so outputs are compared as text")
	notes.addIf(sum.promptOff.count > 0, finding.PromptLengthOff,
		"the prompt had another length than asked in %s, such as %d tokens for %d",
		inRequests(sum.promptOff.count), sum.promptOff.got, sum.promptOff.asked)
	notes = append(notes, cutPrompts(runs)...)
	notes.addIf(sum.outputOff.count > 0, finding.OutputLengthOff,
		"the output had another length than asked in %s, such as %d tokens for %d",
		inRequests(sum.outputOff.count), sum.outputOff.got, sum.outputOff.asked)
	tokensPerChunk := float64(sum.chunkedTokens) / float64(sum.chunks)
	notes.addIf(tokensPerChunk > 1.5 && sum.chunks < shortAnswerChunks*sum.chunkedAnswers, finding.CoarseChunks,
		"chunks hold %.1f tokens and answers are short, so tpot flatters the server; itl is per chunk", tokensPerChunk)
	notes.addIf(sum.late*100 > counts.Completed, finding.ClientLimited,
		"the client was the limit, not the server: %s were sent over %d ms late, and latencies include that",
		inRequests(sum.late), lateUs/1000)
	notes.addIf(sum.unsettled > 0, finding.CountersUnsettled,
		"the server's counters had not settled after %s", inRequests(sum.unsettled))
	notes.addIf(counts.Misses > 0, finding.SLOMisses,
		"%d of %s timed out or were rejected; they count as slo misses, and latencies leave them out",
		counts.Misses, text.Count(counts.Attempted, "request"))
	return append(notes, cacheUseOf(lane, runs, sum).notes(lane.Cache)...)
}

// cacheUse is how much of an arm's opening prompts came from its cache.
type cacheUse struct {
	openings, prompt, cached float64
	reported                 bool
	// sharedShare is the share of the prompts that repeats another by design.
	sharedShare float64
}

func cacheUseOf(lane *laneData, runs []*laneRun, sum symptoms) cacheUse {
	use := cacheUse{openings: sum.openings, prompt: sum.prompt, cached: sum.cached, reported: sum.cacheReported}
	cachedByCounters := 0.0
	for _, run := range runs {
		for phase := range run.measuredPhases() {
			cached, counted := phase.end.GetCounters().GetRoles()[metric.RoleCachedTokens]
			// A counter that gives more than was sent counts something else, such as each look at a waiting request.
			if cached > phase.whole.PromptTokens {
				continue
			}
			cachedByCounters += cached
			use.reported = use.reported || counted
			use.sharedShare = max(use.sharedShare, phase.start.GetSharedPrefixShare())
		}
	}
	// Counters cannot tell an opening from a later turn.
	if !lane.multiTurn {
		use.cached = max(use.cached, cachedByCounters)
	}
	return use
}

func (u cacheUse) notes(cache pb.Cache) (notes noteList) {
	hitShare := u.cached / u.prompt
	switch {
	case u.prompt == 0:
	case cache == pb.Cache_CACHE_COLD:
		notes.addIf(u.hitsMoreThanItShares(), finding.CacheHit,
			"this cold lane hit the cache: %.0f%% of its prompt tokens, where its cases share %.0f%%",
			100*hitShare, 100*u.sharedShare)
	case cache != pb.Cache_CACHE_WARM:
	case !u.reported:
		notes = append(notes, newFinding(finding.CacheUnreported,
			"the server does not report cached tokens, so nothing shows that this warm lane hit its cache"))
	case u.cached == 0:
		notes = append(notes, newFinding(finding.CacheMissed,
			"this warm lane hit no cache: the server reports 0 cached tokens"))
	default:
		notes.addIf(hitShare < 0.5, finding.CacheMissed,
			"this warm lane hit little cache: %.0f%% of its prompt tokens", 100*hitShare)
	}
	return notes
}

// hitsMoreThanItShares allows for the template, unless the prompts are so short that it is nearly all of them.
func (u cacheUse) hitsMoreThanItShares() bool {
	excessShare := u.cached/u.prompt - u.sharedShare
	excessTokens := (u.cached - u.sharedShare*u.prompt) / u.openings
	return excessShare > 0.05 && (excessTokens > templateTokens || excessTokens > 32 && excessShare > 0.7)
}
