package sim

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/jsonobject"
)

const (
	cacheBlock = 16
	// maxRemembered bounds the prefix cache and the vocabulary.
	maxRemembered = 1 << 20
)

type request struct {
	Messages []struct {
		Role    string          `json:"role"`
		Content json.RawMessage `json:"content"`
	} `json:"messages"`
	Prompt              json.RawMessage `json:"prompt"`
	Input               json.RawMessage `json:"input"`
	Tokens              []int32         `json:"tokens"`
	MaxTokens           int             `json:"max_tokens"`
	MaxCompletionTokens int             `json:"max_completion_tokens"`
	Stream              bool            `json:"stream"`
	IgnoreEOS           bool            `json:"ignore_eos"`
	ReturnTokenIDs      bool            `json:"return_token_ids"`
	CacheSalt           string          `json:"cache_salt"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools []struct {
		Function struct {
			Name string `json:"name"`
		} `json:"function"`
	} `json:"tools"`
}

func encode[T any](value T) []byte { return jsonobject.Encode(value) }

// tokens applies a chat template of one token a message and one to start the answer.
func (r *request) tokens() (tokens []string) {
	for _, message := range r.Messages {
		tokens = append(append(tokens, "<"+message.Role+">"), split(message.Content)...)
	}
	if tokens != nil {
		return append(tokens, "<assistant>")
	}
	return split(r.Prompt)
}

func split(content json.RawMessage) (tokens []string) {
	var ids []int
	if json.Unmarshal(content, &ids) == nil {
		for _, id := range ids {
			tokens = append(tokens, "#"+strconv.Itoa(id))
		}
		return tokens
	}
	text := string(content)
	_ = json.Unmarshal(content, &text)
	return strings.Fields(text)
}

func (s *Server) ids(tokens []string) []int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := make([]int32, len(tokens))
	for i, token := range tokens {
		if _, ok := s.wordIDs[token]; !ok && len(s.words) < maxRemembered {
			s.wordIDs[token], s.words = int32(len(s.words)), append(s.words, token)
		}
		ids[i] = s.wordIDs[token]
	}
	return ids
}

func (s *Server) text(ids []int32) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	words := slices.Repeat([]string{"?"}, len(ids))
	for i, id := range ids {
		if id >= 0 && int(id) < len(s.words) {
			words[i] = s.words[id]
		}
	}
	return strings.Join(words, " ")
}

// cached returns how many leading tokens were seen before, in whole blocks, and remembers these.
func (s *Server) cached(salt string, tokens []string) (count int) {
	if !s.PrefixCache {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.prefixes) > maxRemembered {
		clear(s.prefixes)
	}
	prefix := sha256.Sum256([]byte(salt))
	for end := cacheBlock; end <= len(tokens); end += cacheBlock {
		if prefix = sha256.Sum256(append(prefix[:], strings.Join(tokens[end-cacheBlock:end], " ")...)); s.prefixes[prefix] {
			count = end
		}
		s.prefixes[prefix] = true
	}
	return count
}
