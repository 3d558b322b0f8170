package stream

import (
	"hash/fnv"
	"math"
	"slices"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/metric"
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
		r.keepToken(token)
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
		r.keepToken(token)
	}
	if len(listed)+len(texts) == 0 && out.toolBytes+len(out.visible)+len(out.reasoning) > 0 {
		r.keepToken(&pb.OutputToken{Text: hashOf(slices.Concat(out.reasoning, out.visible))})
	}
}

// keepToken drops alternatives that are no probabilities, as raw logits and NaN are not. It also drops a list that
// lacks its own token: at temperature 0, that is another token's list.
func (r *reader) keepToken(token *pb.OutputToken) {
	var total float32
	for _, probability := range token.Probabilities {
		total += probability
	}
	if !(total > 0 && total <= mostProbability) || !slices.Contains(token.Alternatives, token.Text) {
		token.Alternatives = nil
		token.Probabilities = nil
	}
	if len(r.row.Tokens) < metric.KeptTokens {
		r.row.Tokens = append(r.row.Tokens, token)
	}
}

// addAlternative adds up those that are spelled alike, as parts of characters and special tokens can be.
func addAlternative(token *pb.OutputToken, text uint64, logprob *fastjson.Value) {
	probability := float32(math.NaN())
	if logprob != nil && logprob.Type() == fastjson.TypeNumber {
		probability = float32(math.Exp(logprob.GetFloat64()))
	}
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
