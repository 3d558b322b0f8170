package trace

import (
	"cmp"
	"math"
	"math/bits"
)

// usualBlockTokens is what a hash id stands for in Mooncake's own files.
const usualBlockTokens = 512

// sizes is a range of block sizes, ends included.
type sizes struct{ least, most int }

func (s sizes) holds(size int) bool { return s.least <= size && size <= s.most }

func (s *sizes) narrow(least, most int) {
	s.least = max(s.least, least)
	s.most = min(s.most, most)
}

// likeliest returns the least power of two in the range, as engines use, or else its only size, or else 0.
func (s sizes) likeliest() int {
	if power := 1 << bits.Len(uint(s.least-1)); s.holds(power) {
		return power
	}
	if s.least == s.most {
		return s.least
	}
	return 0
}

// blocks works out how many tokens a hash id stands for. With blocks of B, a prompt of p tokens has n ids, where
//
//	(n−1)·B < p ≤ n·B   if a last, partial block has an id
//	n·B ≤ p < (n+1)·B   if it has none
type blocks struct {
	// given is the user's size, or 0.
	given          int
	withPartial    sizes
	withoutPartial sizes
	// The first records whose ids are too many, and too few, for the given or usual size.
	tooMany, tooFew *arrival
}

func newBlocks(given int) blocks {
	all := sizes{least: 1, most: math.MaxInt}
	return blocks{given: given, withPartial: all, withoutPartial: all}
}

func (b *blocks) assumed() int { return cmp.Or(b.given, usualBlockTokens) }

func (b *blocks) add(a arrival) {
	ids := len(a.hashIDs)
	tokens := a.promptTokens
	if ids == 0 || tokens == 0 {
		return
	}
	largest := math.MaxInt
	if ids > 1 {
		largest = (tokens - 1) / (ids - 1)
	}
	b.withPartial.narrow((tokens+ids-1)/ids, largest)
	b.withoutPartial.narrow(tokens/(ids+1)+1, tokens/ids)
	if b.tooMany == nil && b.assumed() > largest {
		b.tooMany = new(a)
	}
	if b.tooFew == nil && tokens/(ids+1) >= b.assumed() {
		b.tooFew = new(a)
	}
}

// size returns the size to use. Too many ids for it would make prompts equal that were not, so that is refused.
func (b *blocks) size() (int, doubt) {
	misfit := cmp.Or(b.tooMany, b.tooFew)
	if misfit == nil {
		return b.assumed(), doubt{}
	}
	fitting := cmp.Or(b.withPartial.likeliest(), b.withoutPartial.likeliest())
	if b.given == 0 && fitting > 0 {
		const message = "the lengths show that a hash id stands for %d tokens, not the usual %d; block_tokens sets it"
		return fitting, noted(message, fitting, usualBlockTokens)
	}
	ids := len(misfit.hashIDs)
	if b.tooMany != nil {
		return 0, refused("line %d has %d hash ids for %d tokens, so an id cannot stand for %d; set block_tokens",
			misfit.line, ids, misfit.promptTokens, b.assumed())
	}
	return b.assumed(), noted("at %d tokens each, the hash ids cover only the start of some prompts, such as line %d; "+
		"the rest is never shared. Set block_tokens if an id stands for more", b.assumed(), misfit.line)
}
