package sim

import (
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
)

const (
	cacheBlockTokens = 16
	// maxRemembered bounds the prefix cache and the vocabulary.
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

// prefixCache remembers prompts in whole blocks, each by a hash of all that leads up to it. Its zero value is ready.
type prefixCache struct {
	mu   sync.Mutex
	seen map[[sha256.Size]byte]bool
}

// admit remembers a prompt, and returns how many of its leading tokens were seen before.
func (c *prefixCache) admit(salt string, tokens []string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen == nil || len(c.seen) > maxRemembered {
		c.seen = map[[sha256.Size]byte]bool{}
	}
	cached := 0
	prefix := sha256.Sum256([]byte(salt))
	for end := cacheBlockTokens; end <= len(tokens); end += cacheBlockTokens {
		block := strings.Join(tokens[end-cacheBlockTokens:end], " ")
		prefix = sha256.Sum256(append(prefix[:], block...))
		if c.seen[prefix] {
			cached = end
		}
		c.seen[prefix] = true
	}
	return cached
}
