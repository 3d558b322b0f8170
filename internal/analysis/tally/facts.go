package tally

import (
	"cmp"
	"encoding/binary"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// UnknownCount stands for a count of tokens that the server did not give.
const UnknownCount = -1

// Row is what pairing needs of a row. There may be millions, so it is kept small.
type Row struct {
	ID int32
	Ok bool
	// checked is set where the answer had a check, and right where it passed.
	checked, right bool
	// The counts of tokens may be UnknownCount.
	Prompt, Completion, cached int32
	// FixedLength and MaxTokens are zero where the request set none.
	FixedLength, MaxTokens    int32
	request, output, tokenIDs uint64
	Gaps                      uint32
	// listed counts the tokens that came with logprobs. It is zero in a row that was stored without.
	listed          int32
	outputUs, e2eUs int64
	// startUs is when it was due, which is where e2eUs counts from.
	startUs            int64
	delayUs, followUps uint32
	delivery
}

// delivery is how an answer reached the user. Times are in seconds.
type delivery struct {
	// Streamed is unset for a response of one document, and for a row from another tool.
	Streamed, Blank bool
	// atLimit is set where the server stopped for length, and CutOff where it ended an answer before max_tokens.
	atLimit, CutOff bool
	// Paced is set where the output came over time, and AtOnce where it came in one chunk or one write.
	Paced, AtOnce bool
	// Multibyte is set for text that is mostly outside ASCII, on which tokenizers differ most.
	Multibyte bool
	// Size is the printed bytes of the output, or else its characters.
	Size uint32

	Connect, Ttft, VisibleTTFT, Decode, LongestGap float32
	// BlankLead and BlankTextLead run from the first output, and the first of the answer, to the first that prints.
	BlankLead, BlankTextLead float32
	// AfterFirstChunk is the share of the tokens that tpot is divided by which came after the first output.
	AfterFirstChunk float32
	// answerShare is the part of the output that is not reasoning, and that a later turn quotes.
	answerShare float32
}

func factsOf(id int32, request metric.Request) Row {
	row := request.Row
	facts := Row{
		ID: id, Ok: row.Ok, checked: row.Passed != nil, right: row.GetPassed(),
		Prompt: countOf(row.PromptTokens), Completion: countOf(row.CompletionTokens), cached: countOf(row.CachedTokens),
		FixedLength: int32(row.AskedCompletionTokens),
		MaxTokens:   int32(cmp.Or(row.MaxTokens, row.AskedCompletionTokens)),
		request:     shortHash(row.RequestSha256), output: shortHash(row.OutputSha256),
		listed: int32(row.ListedTokens),
		Gaps:   uint32(len(row.GapsUs)), outputUs: int64(request.OutputUs()), e2eUs: row.EndUs + row.GetLatenessUs(),
		startUs: row.StartUs - row.GetLatenessUs(), delayUs: uint32(row.DelayUs), followUps: row.FollowUps,
	}
	for _, token := range row.TokenIds {
		// FNV-1a, a token at a time.
		facts.tokenIDs = (facts.tokenIDs ^ (uint64(token) + 1)) * 0x100000001b3
	}
	if row.Ok {
		facts.delivery = deliveryOf(request)
	}
	return facts
}

func countOf(n *uint32) int32 {
	if n == nil {
		return UnknownCount
	}
	return int32(*n)
}

func shortHash(hash []byte) uint64 {
	var start [8]byte
	copy(start[:], hash)
	return binary.LittleEndian.Uint64(start[:])
}

// E2e is in seconds.
func (f *Row) E2e() float64 { return float64(f.e2eUs) / 1e6 }

// ClaimedTokens is the server's count. Where it gave none, stopping for length says as much.
func (f *Row) ClaimedTokens() int32 {
	if f.Completion == UnknownCount && f.atLimit {
		return f.MaxTokens
	}
	return f.Completion
}

// quotedTokens is about what the answer adds to the prompts of later turns.
func (f *Row) quotedTokens() float64 {
	return float64(max(0, f.Completion)) * float64(f.answerShare) / f.SilentStretch()
}

// OutputSeconds runs from the first chunk with output to the last.
func (f *Row) OutputSeconds() float64 { return float64(f.outputUs) / 1e6 }

// wasCutOff reports whether neither the model nor max_tokens ended an answer.
func wasCutOff(row *pb.Row) bool {
	if row.FinishReason == metric.FinishLength {
		return row.CompletionTokens != nil && *row.CompletionTokens < row.MaxTokens
	}
	return !metric.EndsNaturally(row.FinishReason)
}

func deliveryOf(request metric.Request) delivery {
	row := request.Row
	characters := row.AnswerCharacters + row.ReasoningCharacters
	d := delivery{Streamed: request.Streamed(), Size: characters}
	if !d.Streamed {
		return d
	}
	d.Blank = request.Blank()
	d.atLimit = row.FinishReason == metric.FinishLength
	d.CutOff = wasCutOff(row)
	d.answerShare = float32(row.AnswerCharacters) / float32(max(1, characters))
	d.Paced = request.Paced()
	d.AtOnce = !d.Paced && row.FirstOutputUs != nil
	d.Connect = float32(row.ConnectUs) / 1e6
	d.Ttft = float32(metric.TTFT.Of(request))
	d.VisibleTTFT = float32(metric.VisibleTTFT.Of(request))
	d.Decode = float32(request.DecodeSeconds())
	d.LongestGap = float32(request.LongestGapSeconds())
	d.BlankLead = float32(request.BlankLeadSeconds())
	d.AfterFirstChunk = 1
	if row.FirstTextUs != nil {
		d.BlankTextLead = float32(*row.FirstTextUs-row.GetFirstVisibleUs()) / 1e6
	}
	// Format 1 has no sizes of chunks.
	if len(row.ChunkBytes) == len(row.GapsUs)+1 {
		d.Size = sum(row.ChunkBytes)
		d.Multibyte = characters > 0 && 2*d.Size > 3*characters
		d.AfterFirstChunk = afterFirstChunk(row, d.Size)
	}
	return d
}

func sum(counts []uint32) (total uint32) {
	for _, count := range counts {
		total += count
	}
	return total
}

// afterFirstChunk takes chunks that were written together for one. Text stands in for tokens, since a chunk carries no
// count. For 32 tokens of which the first chunk holds 8, it gives 24/31.
func afterFirstChunk(row *pb.Row, size uint32) float32 {
	chunks := len(row.ChunkBytes)
	tokens := float64(max(chunks, int(row.GetCompletionTokens())))
	if size == 0 || chunks < 2 {
		return 1
	}
	together := 1
	for together < chunks && row.GapsUs[together-1] < metric.AtOnceUs {
		together++
	}
	firstShare := float64(sum(row.ChunkBytes[:together])) / float64(size)
	if float64(chunks) == tokens {
		firstShare = float64(together) / tokens
	}
	// A short first word gives more than one, which makes up for the long ones of other cases.
	return float32(max(1/tokens, (1-firstShare)*tokens/(tokens-1)))
}

// Intake is the prompt's tokens, cached ones included: some servers count only those that they computed.
func (f *Row) Intake(other *Row) int32 {
	addsUp := f.cached > 0 && f.cached < f.Prompt && f.Prompt+f.cached == other.Prompt
	if f.Prompt != UnknownCount && (f.cached > f.Prompt || addsUp) {
		return f.Prompt + f.cached
	}
	return f.Prompt
}

// SilentStretch is how many times more tokens the stream had time for than its chunks show, going by their pace. A
// server that ignores the end token goes on making tokens that carry no text, up to its limit.
func (f *Row) SilentStretch() float64 {
	if !f.Paced || !f.atLimit {
		return 1
	}
	chunks := float64(f.Gaps + 1)
	silentChunks := max(0, float64(f.Decode)-f.OutputSeconds()) / (f.OutputSeconds() / float64(f.Gaps))
	return max(1, min(chunks+silentChunks, float64(f.ClaimedTokens()))/chunks)
}
