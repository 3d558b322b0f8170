package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// shortAnswerChunks is the length under which the tokens of the first chunk skew tpot.
	shortAnswerChunks = 20
)

// noteList gathers the notes whose conditions hold.
type noteList []found

func (n *noteList) addIf(holds bool, code finding.Code, format string, args ...any) {
	if holds {
		*n = append(*n, newFinding(code, format, args...).as(finding.Note))
	}
}

func notesOnPhase(p *tally.Phase) (notes noteList) {
	for _, notice := range p.End.GetNotices() {
		notes = append(notes, newFinding(finding.Code(notice.Code), "%s", notice.Message))
	}
	if !tally.IsMeasured(p.Phase) {
		notes.addIf(p.Counts.Failed > 0, finding.UnmeasuredFailures,
			"untimed requests failed while warming up (the %s phase)", p.Name)
		return notes
	}
	for _, gpu := range p.End.GetGpus() {
		notes.addIf(len(gpu.ThrottleReasons) > 0, finding.Throttled,
			"%s was throttled while measuring (%s)", gpuName(gpu), strings.Join(gpu.ThrottleReasons, ", "))
	}
	notes.addIf(!mostlyFailed(p) && p.End.GetClientCpuShare() > tally.BusyClient, finding.ClientLimited,
		"the client may have been the limit, not the server: the load generator kept over %.0f%% of its cores busy",
		100*tally.BusyClient)
	notes.addIf(!mostlyFailed(p) && p.End.GetClientIdleShare() > idleStreams, finding.ClientLimited,
		"the client was the limit, not the server: streams spent over %.0f%% of their time between requests, "+
			"connecting or waiting for the workload, which lowers throughput", 100*idleStreams)
	mismatch := p.CounterMismatch()
	notes.addIf(mismatch != "", finding.CountersMismatch, "%s, so its counters give no figures", mismatch)
	notes.addIf(mismatch == "" && p.End.GetCounters().GetUnsettled(), finding.CountersUnsettled,
		"the server's counters had not settled when they were read")
	return notes
}

func gpuName(usage *pb.GpuUsage) string {
	if usage.Process == "" {
		return "a GPU"
	}
	return "a GPU of " + usage.Process
}

func notesOnArm(lane *tally.Lane, arm uint32) (notes noteList) {
	var counts document.Counts
	runs := lane.RunsOf(arm)
	sum := tally.SymptomsOf(runs)
	for _, run := range runs {
		counts.Add(run.Measured)
		last := &run.Phases[len(run.Phases)-1]
		underfilled := lane.Concurrency > 1 && last.End != nil && last.CasesSent() < int(lane.Concurrency)
		notes.addIf(underfilled, finding.TooFewRequests,
			"%s cannot fill %d streams", text.Count(last.CasesSent(), unitOfLoad(lane)), lane.Concurrency)
	}
	inRequests := func(count int) string {
		return fmt.Sprintf("%d of %s", count, text.Count(counts.Completed, "request"))
	}
	notes.addIf(sum.NoUsage > 0, finding.NoUsage,
		"the server sent no usage, so token counts and what is derived from them are unknown")
	notes.addIf(sum.HiddenReasoning > 0, finding.UnstreamedTokens,
		"usage counts reasoning that was not streamed in %s; TPOT is that of the answer alone, and TTFT includes "+
			"the time of the hidden reasoning", inRequests(sum.HiddenReasoning))
	notes.addIf(sum.HiddenTokens > 0, finding.UnstreamedTokens,
		"usage counts more tokens than the stream can have held in %s, so they have no TPOT",
		inRequests(sum.HiddenTokens))
	notes.addIf(sum.Unread.Count > 0, finding.UnreadOutput,
		"text in a field that is not read, %s, was left out of the answer in %s",
		sum.Unread.Path, inRequests(sum.Unread.Count))
	notes.addIf(sum.NoTokenIDs > 0, finding.NoTokenIDs,
		"the server sent no output token ids, so outputs are compared as text")
	notes.addIf(sum.PromptOff.Count > 0, finding.PromptLengthOff,
		"the prompt had another length than asked in %s, such as %d tokens for %d",
		inRequests(sum.PromptOff.Count), sum.PromptOff.Got, sum.PromptOff.Asked)
	notes = append(notes, cutPrompts(runs)...)
	notes = append(notes, idleReplicas(lane, arm, runs)...)
	notes.addIf(sum.OutputOff.Count > 0, finding.OutputLengthOff,
		"the output had another length than asked in %s, such as %d tokens for %d",
		inRequests(sum.OutputOff.Count), sum.OutputOff.Got, sum.OutputOff.Asked)
	tokensPerChunk := float64(sum.ChunkedTokens) / float64(sum.Chunks)
	notes.addIf(tokensPerChunk > 1.5 && sum.Chunks < shortAnswerChunks*sum.ChunkedAnswers, finding.CoarseChunks,
		"chunks hold %.1f tokens and answers are short, so TPOT reads low; inter-token latency is per chunk",
		tokensPerChunk)
	notes.addIf(sum.Late*100 > counts.Completed, finding.ClientLimited,
		"the client was the limit, not the server: %s were sent over %d ms late, and latencies include that",
		inRequests(sum.Late), tally.LateUs/1000)
	notes.addIf(sum.Unsettled > 0, finding.CountersUnsettled,
		"the server's counters had not settled after %s", inRequests(sum.Unsettled))
	notes.addIf(counts.Misses > 0, finding.SLOMisses,
		"%d of %s timed out or were rejected; they count as SLO misses, and latencies leave them out",
		counts.Misses, text.Count(counts.Attempted, "request"))
	if ceiling, known := tally.CacheCeilingOf(runs); known && lane.Cache != pb.Cache_CACHE_WARM {
		notes.addIf(ceiling.IsExceeded(), finding.CacheHit, "this lane %s", aboveIdeal(ceiling))
		return notes
	}
	return append(notes, cacheNotes(tally.CacheUseOf(lane, runs), lane.Cache)...)
}

func unitOfLoad(lane *tally.Lane) string {
	if lane.MultiTurn {
		return "session"
	}
	return "request"
}

// aboutTiming lists the notes that say nothing of an untimed lane.
var aboutTiming = []finding.Code{
	finding.Throttled, finding.ClientLimited, finding.CountersUnsettled, finding.CoarseChunks, finding.CacheHit,
}

func relevantTo(lane *tally.Lane, notes noteList) noteList {
	return slices.DeleteFunc(notes, func(note found) bool {
		return lane.Divergence && slices.Contains(aboutTiming, note.Code)
	})
}

func cacheNotes(u tally.CacheUse, cache pb.Cache) (notes noteList) {
	hitShare := u.Cached / u.Prompt
	switch {
	case u.Prompt == 0:
	case cache == pb.Cache_CACHE_COLD:
		notes.addIf(u.HitsMoreThanItShares(), finding.CacheHit,
			"this cold lane hit the cache: %.0f%% of its prompt tokens, where its cases share %.0f%%",
			100*hitShare, 100*u.SharedShare)
	case cache != pb.Cache_CACHE_WARM:
	case !u.Reported:
		notes = append(notes, newFinding(finding.CacheUnreported,
			"the server does not report cached tokens, so nothing shows that repeated prompts hit its cache"))
	case u.Cached == 0:
		notes = append(notes, newFinding(finding.CacheMissed,
			"prompts that were sent before never hit the prefix cache"))
	default:
		notes.addIf(hitShare < 0.5, finding.CacheMissed,
			"prompts that were sent before hit the prefix cache for only %.0f%% of their tokens", 100*hitShare)
	}
	return notes
}
