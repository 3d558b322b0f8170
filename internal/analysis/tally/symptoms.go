package tally

import (
	"cmp"
	"math/bits"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// LateUs is how late a send must be to count as the client's doing.
const LateUs = 10_000

// symptoms counts, over completed rows, what the notes on a lane are worked out from.
type symptoms struct {
	NoUsage, NoTokenIDs, Late, Unsettled int
	// LateUs totals the lateness of the late rows.
	LateUs int64
	// OtherModels counts the answers that named another model than their requests.
	OtherModels          map[ModelNames]int
	PromptOff, OutputOff wrongLengths
	// HiddenReasoning and HiddenTokens count the answers whose usage has tokens that were not streamed.
	HiddenReasoning, HiddenTokens int
	// Untimed and Unread count the answers with text in an unknown field: in its own chunks, and beside other output.
	Untimed, Unread unreadFields
	// AtContext counts the prompts that look cut, and context is the longest of them.
	AtContext int
	Context   uint32
	// These total the answers that came in several chunks and with a count.
	Chunks, ChunkedTokens, ChunkedAnswers int
	// These total the openings of conversations, whose cache hits no earlier turn explains.
	openings, prompt, cached float64
	cacheReported            bool
}

// unreadFields counts rows, and keeps the first of their paths in the alphabet.
type unreadFields struct {
	Count int
	Path  string
}

func (u *unreadFields) merge(more unreadFields) {
	if u.Count == 0 || more.Count > 0 && more.Path < u.Path {
		u.Path = more.Path
	}
	u.Count += more.Count
}

// wrongLengths counts the rows that had another length than asked, and keeps the worst.
type wrongLengths struct {
	Count      int
	Asked, Got uint32
}

func (w *wrongLengths) distance() uint32 { return max(w.Asked, w.Got) - min(w.Asked, w.Got) }

func (w *wrongLengths) add(asked uint32, got *uint32) {
	if asked > 0 && got != nil && *got != asked {
		w.merge(wrongLengths{Count: 1, Asked: asked, Got: *got})
	}
}

// merge breaks ties by value, so that the order of rows does not show.
func (w *wrongLengths) merge(more wrongLengths) {
	count := w.Count + more.Count
	order := cmp.Or(
		cmp.Compare(more.distance(), w.distance()),
		cmp.Compare(w.Asked, more.Asked),
		cmp.Compare(w.Got, more.Got),
	)
	if order > 0 {
		*w = more
	}
	w.Count = count
}

func (s *symptoms) add(row *pb.Row, wantsTokenIDs bool) {
	s.addLengths(row)
	s.addDelivery(row, wantsTokenIDs)
	s.addUnseenOutput(metric.Request{Row: row})
}

func (s *symptoms) addUnseenOutput(request metric.Request) {
	if request.HidesReasoning() {
		s.HiddenReasoning++
	}
	if request.HidesTokens() {
		s.HiddenTokens++
	}
	if field := request.UnreadField; field.GetUntimed() {
		s.Untimed.merge(unreadFields{Count: 1, Path: field.Path})
	} else if field != nil {
		s.Unread.merge(unreadFields{Count: 1, Path: field.Path})
	}
}

func (s *symptoms) addLengths(row *pb.Row) {
	s.PromptOff.add(row.AskedPromptTokens, row.PromptTokens)
	if looksCut(row.AskedPromptTokens, row.GetPromptTokens()) {
		s.AtContext++
		s.Context = max(s.Context, row.GetPromptTokens())
	}
	s.OutputOff.add(row.AskedCompletionTokens, row.CompletionTokens)
	if row.PromptTokens == nil && row.CompletionTokens == nil {
		s.NoUsage++
	}
	if experiment.OpensCase(row) && row.PromptTokens != nil {
		s.openings++
		s.prompt += float64(*row.PromptTokens)
		if row.GetCachedTokens() > *row.PromptTokens {
			// This server counts only the tokens that it computed.
			s.prompt += float64(*row.CachedTokens)
		}
		s.cached += float64(row.GetCachedTokens())
		s.cacheReported = s.cacheReported || row.CachedTokens != nil
	}
}

func (s *symptoms) addDelivery(row *pb.Row, wantsTokenIDs bool) {
	if wantsTokenIDs && len(row.TokenIds) == 0 && row.FirstOutputUs != nil {
		s.NoTokenIDs++
	}
	if row.GetLatenessUs() > LateUs && !row.Capped {
		s.Late++
		s.LateUs += row.GetLatenessUs()
	}
	if other := row.OtherModel; other != nil {
		s.countOtherModel(ModelNames{Asked: other.Asked, Answered: other.Answered}, 1)
	}
	if row.Counters.GetUnsettled() {
		s.Unsettled++
	}
	if len(row.GapsUs) > 0 && row.CompletionTokens != nil {
		s.Chunks += len(row.GapsUs) + 1
		s.ChunkedTokens += int(*row.CompletionTokens)
		if (metric.Request{Row: row}).HidesReasoning() {
			s.ChunkedTokens -= int(*row.ReasoningTokens)
		}
		s.ChunkedAnswers++
	}
}

// ModelNames holds the model that a request named, and the one that its response did.
type ModelNames struct{ Asked, Answered string }

func (s *symptoms) countOtherModel(names ModelNames, count int) {
	if s.OtherModels == nil {
		s.OtherModels = map[ModelNames]int{}
	}
	s.OtherModels[names] += count
}

// SymptomsOf totals those of some runs.
func SymptomsOf(runs []*Run) (total symptoms) {
	for _, run := range runs {
		total.merge(run.Symptoms)
	}
	return total
}

func (s *symptoms) merge(more symptoms) {
	s.NoUsage += more.NoUsage
	s.NoTokenIDs += more.NoTokenIDs
	s.Late += more.Late
	s.LateUs += more.LateUs
	for names, count := range more.OtherModels {
		s.countOtherModel(names, count)
	}
	s.Unsettled += more.Unsettled
	s.HiddenReasoning += more.HiddenReasoning
	s.HiddenTokens += more.HiddenTokens
	s.Untimed.merge(more.Untimed)
	s.Unread.merge(more.Unread)
	s.PromptOff.merge(more.PromptOff)
	s.OutputOff.merge(more.OutputOff)
	s.Chunks += more.Chunks
	s.ChunkedTokens += more.ChunkedTokens
	s.ChunkedAnswers += more.ChunkedAnswers
	s.openings += more.openings
	s.prompt += more.prompt
	s.cached += more.cached
	s.cacheReported = s.cacheReported || more.cacheReported
}

// templateTokens is the most that a chat template and the nonce are taken to add to the start of every prompt.
const templateTokens = 96

const (
	smallestContext = 2048
	// contextSlack is the room that a server may leave at the end of its context.
	contextSlack = 8
)

// looksCut holds for a prompt far shorter than asked, or, where no length was asked, one that just fills a usual
// context.
func looksCut(asked, got uint32) bool {
	if got == 0 {
		return false
	}
	context := uint32(1) << bits.Len32(got-1)
	fills := context >= smallestContext && context-got <= contextSlack
	if asked == 0 {
		return fills
	}
	return got < asked && (fills || asked-got > max(templateTokens, asked/10))
}
