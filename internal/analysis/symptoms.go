package analysis

import (
	"cmp"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// lateUs is how late a send must be to count as the client's doing.
const lateUs = 10_000

// symptoms counts, over completed rows, what the notes on a lane are worked out from.
type symptoms struct {
	noUsage, noTokenIDs, late, unsettled int
	promptOff, outputOff                 wrongLengths
	// atContext counts the prompts that look cut, and context is the longest of them.
	atContext int
	context   uint32
	// These total the answers that came in several chunks and with a count.
	chunks, chunkedTokens, chunkedAnswers int
	// These total the openings of conversations, whose cache hits no earlier turn explains.
	openings, prompt, cached float64
	cacheReported            bool
}

// wrongLengths counts the rows that had another length than asked, and keeps the worst.
type wrongLengths struct {
	count      int
	asked, got uint32
}

func (w *wrongLengths) distance() uint32 { return max(w.asked, w.got) - min(w.asked, w.got) }

func (w *wrongLengths) add(asked uint32, got *uint32) {
	if asked > 0 && got != nil && *got != asked {
		w.merge(wrongLengths{count: 1, asked: asked, got: *got})
	}
}

// merge breaks ties by value, so that the order of rows does not show.
func (w *wrongLengths) merge(more wrongLengths) {
	count := w.count + more.count
	order := cmp.Or(
		cmp.Compare(more.distance(), w.distance()),
		cmp.Compare(w.asked, more.asked),
		cmp.Compare(w.got, more.got),
	)
	if order > 0 {
		*w = more
	}
	w.count = count
}

func (s *symptoms) add(row *pb.Row, wantsTokenIDs bool) {
	s.promptOff.add(row.AskedPromptTokens, row.PromptTokens)
	if looksCut(row.AskedPromptTokens, row.GetPromptTokens()) {
		s.atContext++
		s.context = max(s.context, row.GetPromptTokens())
	}
	s.outputOff.add(row.AskedCompletionTokens, row.CompletionTokens)
	if row.PromptTokens == nil && row.CompletionTokens == nil {
		s.noUsage++
	}
	if wantsTokenIDs && len(row.TokenIds) == 0 && row.FirstOutputUs != nil {
		s.noTokenIDs++
	}
	if row.GetLatenessUs() > lateUs && !row.Capped {
		s.late++
	}
	if row.Counters.GetUnsettled() {
		s.unsettled++
	}
	if len(row.GapsUs) > 0 && row.CompletionTokens != nil {
		s.chunks += len(row.GapsUs) + 1
		s.chunkedTokens += int(*row.CompletionTokens)
		s.chunkedAnswers++
	}
	if row.Turn <= 1 && row.PromptTokens != nil {
		s.openings++
		s.prompt += float64(*row.PromptTokens)
		s.cached += float64(row.GetCachedTokens())
		s.cacheReported = s.cacheReported || row.CachedTokens != nil
	}
}

func (s *symptoms) merge(more symptoms) {
	s.noUsage += more.noUsage
	s.noTokenIDs += more.noTokenIDs
	s.late += more.late
	s.unsettled += more.unsettled
	s.promptOff.merge(more.promptOff)
	s.outputOff.merge(more.outputOff)
	s.chunks += more.chunks
	s.chunkedTokens += more.chunkedTokens
	s.chunkedAnswers += more.chunkedAnswers
	s.openings += more.openings
	s.prompt += more.prompt
	s.cached += more.cached
	s.cacheReported = s.cacheReported || more.cacheReported
}
