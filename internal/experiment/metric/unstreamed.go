package metric

// Some servers count tokens that they never stream: reasoning that they hide, or send a summary of. Those tokens were
// made before the stream showed anything, so the time between chunks must not be divided by them.

// fewTokens is the length up to which special tokens, which have no text, may be most of an answer.
const fewTokens = 64

// HidesReasoning reports whether usage counts more reasoning than the stream can have held: a token has a character at
// the least, and about as many in reasoning as in the answer.
func (r Request) HidesReasoning() bool {
	reasoning := float64(r.GetReasoningTokens())
	if reasoning == 0 || !r.Streamed() {
		return false
	}
	perToken := float64(r.ReasoningCharacters) / reasoning
	perAnswerToken := over(float64(r.AnswerCharacters), known(r.CompletionTokens)-reasoning)
	return perToken == 0 || reasoning > fewTokens && (perToken < 1 || perToken < perAnswerToken/2)
}

// HidesTokens reports whether usage counts more tokens than the stream had bytes for, and does not say that the others
// were reasoning. The time from the last output to the finish is allowed for: tokens past an ignored end have no text.
func (r Request) HidesTokens() bool {
	tokens := float64(r.GetCompletionTokens())
	characters := float64(r.AnswerCharacters + r.ReasoningCharacters)
	if tokens <= max(fewTokens, characters) || len(r.ChunkBytes) == 0 || len(r.GapsUs) == 0 || r.HidesReasoning() {
		return false
	}
	var printed float64
	for _, size := range r.ChunkBytes {
		printed += float64(size)
	}
	const slack = 1.1
	return tokens > slack*max(characters, printed)*r.DecodeSeconds()/r.OutputSeconds()
}

// pacedPart gives the tokens whose pace the stream shows, and the seconds from the first of them to the finish.
func (r Request) pacedPart() (tokens, seconds float64) {
	tokens, seconds = known(r.CompletionTokens), r.DecodeSeconds()
	switch {
	case r.HidesTokens():
		return Null, Null
	case !r.HidesReasoning():
		return tokens, seconds
	case r.FirstReasoningUs != nil:
		seconds -= (known(r.FirstVisibleUs) - known(r.FirstOutputUs)) / 1e6
	}
	return tokens - float64(r.GetReasoningTokens()), seconds
}

func pacedSeconds(r Request) float64 {
	_, seconds := r.pacedPart()
	return seconds
}
