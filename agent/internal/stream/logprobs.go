package stream

import (
	"hash/fnv"
	"math"
	"slices"
	"strconv"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	keptAlternatives = 20
	// mostProbability allows for a server that rounds.
	mostProbability = 1.02
)

// readTokens keeps a chunk's tokens with their alternatives. Output that comes without any stands as one token, so
// that it is seen to lack them.
func (r *reader) readTokens(logprobs *fastjson.Value, out output) {
	listed := logprobs.GetArray("content")
	for _, entry := range listed {
		token := &pb.OutputToken{Text: spellingOf(entry)}
		for _, alternative := range entry.GetArray("top_logprobs") {
			addAlternative(token, spellingOf(alternative), alternative.Get("logprob"))
		}
		r.keepListed(token, entry.Get("logprob"))
	}
	// The completions endpoint has its own form: parallel lists, with each token's alternatives in an object.
	texts := logprobs.GetArray("tokens")
	tops := logprobs.GetArray("top_logprobs")
	for i := 0; len(listed) == 0 && i < len(texts); i++ {
		token := &pb.OutputToken{Text: hashOf(texts[i].GetStringBytes())}
		if i < len(tops) {
			tops[i].GetObject().Visit(func(text []byte, logprob *fastjson.Value) {
				addAlternative(token, hashOf(text), logprob)
			})
		}
		r.keepListed(token, logprobs.Get("token_logprobs", strconv.Itoa(i)))
	}
	if len(listed)+len(texts) == 0 && out.size() > 0 && len(r.row.Tokens) < metric.KeptTokens {
		r.standIns = append(r.standIns, len(r.row.Tokens))
		r.row.Tokens = append(r.row.Tokens, &pb.OutputToken{Text: hashOf(slices.Concat(out.reasoning, out.visible))})
	}
}

// keepListed drops alternatives that are no probabilities, as raw logits and NaN are not, and another token's list.
func (r *reader) keepListed(token *pb.OutputToken, ownLogprob *fastjson.Value) {
	var total float32
	for _, probability := range token.Probabilities {
		total += probability
	}
	if !(total > 0 && total <= mostProbability) || !listsItself(token, ownLogprob) {
		token.Alternatives = nil
		token.Probabilities = nil
	}
	r.row.ListedTokens++
	if len(r.row.Tokens) < metric.KeptTokens {
		r.row.Tokens = append(r.row.Tokens, token)
	}
}

// listsItself holds where a token is among its alternatives, as it must be at temperature 0, and no less likely there
// than the server says that it was. It may be more likely, since others can be spelled alike.
func listsItself(token *pb.OutputToken, ownLogprob *fastjson.Value) bool {
	at := slices.Index(token.Alternatives, token.Text)
	return at >= 0 && !(token.Probabilities[at]*mostProbability < probabilityOf(ownLogprob))
}

// dropNeedlessStandIns is for a parser that holds text back, and sends it after the logprobs of its tokens. The end
// token may be counted and not listed.
func (r *reader) dropNeedlessStandIns() {
	listed := r.row.ListedTokens
	if listed == 0 || r.row.CompletionTokens == nil || listed+1 < *r.row.CompletionTokens {
		return
	}
	for _, at := range slices.Backward(r.standIns) {
		r.row.Tokens = slices.Delete(r.row.Tokens, at, at+1)
	}
}

// probabilityOf is NaN for what is no number.
func probabilityOf(logprob *fastjson.Value) float32 {
	if logprob == nil || logprob.Type() != fastjson.TypeNumber {
		return float32(math.NaN())
	}
	return float32(math.Exp(logprob.GetFloat64()))
}

// addAlternative adds up those that are spelled alike, as parts of characters and special tokens can be.
func addAlternative(token *pb.OutputToken, text uint64, logprob *fastjson.Value) {
	probability := probabilityOf(logprob)
	if at := slices.Index(token.Alternatives, text); at >= 0 {
		token.Probabilities[at] += probability
	} else if len(token.Alternatives) < keptAlternatives {
		token.Alternatives = append(token.Alternatives, text)
		token.Probabilities = append(token.Probabilities, probability)
	}
}

// spellingOf prefers a token's bytes, since its text cannot hold part of a character.
func spellingOf(entry *fastjson.Value) uint64 {
	var spelling []byte
	for _, value := range entry.GetArray("bytes") {
		spelling = append(spelling, byte(value.GetInt()))
	}
	if spelling == nil {
		spelling = entry.GetStringBytes("token")
	}
	return hashOf(spelling)
}

func hashOf(spelling []byte) uint64 {
	digest := fnv.New64a()
	digest.Write(spelling)
	return digest.Sum64()
}
