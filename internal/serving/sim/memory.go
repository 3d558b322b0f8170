package sim

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"
)

const (
	cacheBlockTokens = 16
	// recentBlocks holds 320 contexts of 100,000 tokens.
	recentBlocks = 2_000_000
	// maxRemembered bounds the vocabulary.
	maxRemembered = 1 << 20
)

// vocabulary numbers words as it meets them. Its zero value is ready.
type vocabulary struct {
	mu     sync.Mutex
	words  []string
	byWord map[string]int32
}

func (v *vocabulary) ids(tokens []string) []int32 {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byWord == nil {
		v.byWord = map[string]int32{}
	}
	ids := make([]int32, len(tokens))
	for i, token := range tokens {
		if _, known := v.byWord[token]; !known && len(v.words) < maxRemembered {
			v.byWord[token] = int32(len(v.words))
			v.words = append(v.words, token)
		}
		ids[i] = v.byWord[token]
	}
	return ids
}

func (v *vocabulary) text(ids []int32) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	words := slices.Repeat([]string{"?"}, len(ids))
	for i, id := range ids {
		if id >= 0 && int(id) < len(v.words) {
			words[i] = v.words[id]
		}
	}
	return strings.Join(words, " ")
}

// prefixCache remembers prompts in whole blocks, each by a hash of all that leads up to it. When recent is full it
// takes the place of older, so the blocks of a session that goes on are never forgotten. Its zero value is ready.
type prefixCache struct {
	mu            sync.Mutex
	recent, older map[uint64]struct{}
}

var blockSeed = maphash.MakeSeed()

// admit remembers a prompt, and returns how many of its leading tokens were seen before.
func (c *prefixCache) admit(salt string, tokens []string) int {
	blocks := hashBlocks(salt, tokens)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recent == nil || len(c.recent) > recentBlocks {
		c.older = c.recent
		c.recent = map[uint64]struct{}{}
	}
	cached := 0
	for i, block := range blocks {
		_, isRecent := c.recent[block]
		if _, isOlder := c.older[block]; isRecent || isOlder {
			cached = (i + 1) * cacheBlockTokens
		}
		c.recent[block] = struct{}{}
	}
	return cached
}

func hashBlocks(salt string, tokens []string) []uint64 {
	var prefix maphash.Hash
	prefix.SetSeed(blockSeed)
	prefix.WriteString(salt + "\x00")
	blocks := make([]uint64, 0, len(tokens)/cacheBlockTokens)
	for i, token := range tokens {
		prefix.WriteString(token)
		prefix.WriteByte(' ')
		if (i+1)%cacheBlockTokens == 0 {
			blocks = append(blocks, prefix.Sum64())
		}
	}
	return blocks
}
