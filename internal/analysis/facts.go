package analysis

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const unknownCount = -1

// rowFacts is what pairing needs of a row. There may be millions, so it is kept small.
type rowFacts struct {
	id int32
	ok bool
	// The counts of tokens may be unknownCount.
	prompt, completion, cached int32
	// fixedLength and maxTokens are zero where the request set none.
	fixedLength, maxTokens    int32
	request, output, tokenIDs uint64
	gaps                      uint32
	outputUs, e2eUs           int64
	delivery
}

// delivery is how an answer reached the user. Times are in seconds.
type delivery struct {
	// streamed is unset for a response of one document, and for a row from another tool.
	streamed bool
	// An empty answer had no output on any channel, and a blank one none that prints.
	empty, blank bool
	// blankText is set where white space was all that followed the reasoning, and hasText where something prints.
	blankText, hasText bool
	// atLimit is set where the server stopped for length, and cutOff where it ended an answer before max_tokens.
	atLimit, cutOff bool
	paced           bool
	// size is the printed bytes of the output, or else its characters.
	size uint32
	// spacedGaps counts the gaps between chunks that were not written together.
	spacedGaps uint32

	connect, ttft, visibleTTFT, decode float32
	// blankLead and blankTextLead run from the first output, and the first of the answer, to the first that prints.
	blankLead, blankTextLead float32
	// openingStall is how much longer than usual the stream paused after its first chunks.
	openingStall float32
	// afterBurst and coveredByPace are shares of the tokens that the decode interval is divided by. See coverage.
	afterBurst, coveredByPace float32
	// answerShare is the part of the output that is not reasoning, and that a later turn quotes.
	answerShare float32
}

func factsOf(id int32, request metric.Request) rowFacts {
	row := request.Row
	facts := rowFacts{
		id: id, ok: row.Ok,
		prompt: countOf(row.PromptTokens), completion: countOf(row.CompletionTokens), cached: countOf(row.CachedTokens),
		fixedLength: int32(row.AskedCompletionTokens),
		maxTokens:   int32(cmp.Or(row.MaxTokens, row.AskedCompletionTokens)),
		request:     shortHash(row.RequestSha256), output: shortHash(row.OutputSha256),
		gaps: uint32(len(row.GapsUs)), outputUs: int64(request.OutputUs()), e2eUs: row.EndUs + row.GetLatenessUs(),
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
		return unknownCount
	}
	return int32(*n)
}

func shortHash(hash []byte) uint64 {
	var start [8]byte
	copy(start[:], hash)
	return binary.LittleEndian.Uint64(start[:])
}

func (f *rowFacts) e2e() float64 { return float64(f.e2eUs) / 1e6 }

// claimedTokens is the server's count. Where it gave none, stopping for length says as much.
func (f *rowFacts) claimedTokens() int32 {
	if f.completion == unknownCount && f.atLimit {
		return f.maxTokens
	}
	return f.completion
}

// quotedTokens is about what the answer adds to the prompts of later turns.
func (f *rowFacts) quotedTokens() float64 {
	return float64(max(0, f.completion)) * float64(f.answerShare) / f.silentStretch()
}

// outputSeconds runs from the first chunk with output to the last.
func (f *rowFacts) outputSeconds() float64 { return float64(f.outputUs) / 1e6 }

// naturalEnds are the finish reasons of an answer that the model itself ended. One that is not known is a cut.
var naturalEnds = []string{
	"stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence", "tool_use",
}

// wasCutOff reports whether neither the model nor max_tokens ended an answer.
func wasCutOff(row *pb.Row) bool {
	if row.FinishReason == "length" {
		return row.CompletionTokens != nil && *row.CompletionTokens < row.MaxTokens
	}
	return !slices.Contains(naturalEnds, strings.ToLower(row.FinishReason))
}

func deliveryOf(request metric.Request) delivery {
	row := request.Row
	d := delivery{
		streamed: row.FinishReason != "" && len(row.Imported) == 0,
		size:     row.AnswerCharacters + row.ReasoningCharacters,
	}
	if !d.streamed {
		return d
	}
	d.empty = row.FirstOutputUs == nil
	d.atLimit = row.FinishReason == "length"
	d.cutOff = wasCutOff(row)
	d.answerShare = float32(row.AnswerCharacters) / float32(max(1, d.size))
	d.paced = request.Paced()
	d.connect = float32(row.ConnectUs) / 1e6
	d.ttft = float32(metric.TTFT.Of(request))
	d.visibleTTFT = float32(metric.VisibleTTFT.Of(request))
	d.decode = float32(request.DecodeSeconds())
	d.openingStall = openingStall(row.GapsUs)
	for _, gap := range row.GapsUs {
		if gap >= metric.AtOnceUs {
			d.spacedGaps++
		}
	}
	if len(row.ChunkBytes) == len(row.GapsUs)+1 {
		d.measureChunks(row)
	} else {
		// The first release kept no sizes of chunks, but the start of the answer.
		d.blank = row.AnswerCharacters > 0 && row.ReasoningCharacters == 0 && len(row.Answer) > 0 &&
			len(bytes.TrimSpace(row.Answer)) == 0 && row.FinishReason != "tool_calls"
	}
	// A single token may well be a space.
	d.blank = d.empty || d.blank && row.MaxTokens != 1
	if d.paced {
		d.afterBurst, d.coveredByPace = coverage(request)
	}
	return d
}

func (d *delivery) measureChunks(row *pb.Row) {
	var printed uint32
	for i, size := range row.ChunkBytes {
		if printed == 0 && i > 0 {
			d.blankLead += float32(row.GapsUs[i-1]) / 1e6
		}
		printed += size
	}
	d.size = printed
	d.blank = d.size == 0
	d.hasText = row.FirstTextUs != nil
	d.blankText = !d.blank && !d.hasText && row.FirstVisibleUs != nil && row.FinishReason != "tool_calls"
	if row.FirstVisibleUs != nil {
		// White space with no text after it was no first text at all.
		firstTextUs := row.EndUs
		if row.FirstTextUs != nil {
			firstTextUs = *row.FirstTextUs
		}
		d.blankTextLead = float32(firstTextUs-*row.FirstVisibleUs) / 1e6
	}
}

func sum[N uint32 | uint64](counts []N) (total uint64) {
	for _, count := range counts {
		total += uint64(count)
	}
	return total
}

// burstSpeedup is how many times faster than the later ones the first chunks must come to be a burst.
const burstSpeedup = 8

// lateSpread is the standard deviation of the later half of the sizes, which no catching up has swollen.
func lateSpread(sizes []uint32) float64 {
	var late []float64
	for _, size := range sizes[len(sizes)/2:] {
		late = append(late, float64(size))
	}
	if len(late) < 2 {
		return 0
	}
	return math.Sqrt(stats.Variance(late))
}

// coverage says how many of its tokens a stream can have made between its first output and its last, as a share of
// all but the first. Text stands in for tokens, since chunks carry no count.
//
// afterBurst leaves out what came at once with the first output. coveredByPace is what the interval would hold at the
// slowest pace that the stream kept up from any point in its first half to its end; that also sees a gentle catching
// up, but an honest stall looks the same.
func coverage(request metric.Request) (afterBurst, coveredByPace float32) {
	row := request.Row
	chunks := len(row.GapsUs) + 1
	sizeOf := func(chunk int) float64 {
		if len(row.ChunkBytes) != chunks {
			return 1
		}
		return float64(row.ChunkBytes[chunk])
	}
	wholeUs := float64(request.OutputUs())
	total := float64(chunks)
	if len(row.ChunkBytes) == chunks {
		total = float64(sum(row.ChunkBytes))
	}
	tokens := float64(max(chunks, int(row.GetCompletionTokens())))
	pastFirstToken := total * (tokens - 1) / tokens
	if total == 0 {
		return 1, 1
	}

	// Steps that yield several tokens vary in their yield, so some stretch is slow by luck: allow a standard error.
	var spread float64
	if float64(chunks) < tokens {
		spread = lateSpread(row.ChunkBytes)
	}
	slowest, restUs, restGaps := math.Inf(1), 0.0, 1
	for chunk, left, elapsedUs := 0, total, 0.0; chunk < chunks-1 && elapsedUs <= wholeUs/2; chunk++ {
		left -= sizeOf(chunk)
		var luck float64
		if spread > 0 {
			luck = spread * math.Sqrt(float64(chunk*(chunks-1-chunk))/float64(chunks-1))
		}
		restUs, restGaps = wholeUs-elapsedUs, chunks-1-chunk
		slowest = min(slowest, (left+luck)/restUs)
		elapsedUs += float64(row.GapsUs[chunk])
	}

	lateGapUs := restUs / float64(restGaps)
	burstChunks, burstSize := 1, sizeOf(0)
	for burstChunks < chunks && float64(row.GapsUs[burstChunks-1]) < max(metric.AtOnceUs, lateGapUs/burstSpeedup) {
		burstSize += sizeOf(burstChunks)
		burstChunks++
	}
	// With a chunk for every token, the burst can be counted.
	burstShare := burstSize / total
	if float64(chunks) == tokens {
		burstShare = float64(burstChunks) / tokens
	}
	least := 1 / tokens
	// A short first word gives more than one, which makes up for the long ones of other cases.
	afterBurst = float32(max(least, (1-burstShare)*tokens/(tokens-1)))
	coveredByPace = float32(min(1, max(least, slowest*wholeUs/pastFirstToken)))
	return afterBurst, coveredByPace
}
