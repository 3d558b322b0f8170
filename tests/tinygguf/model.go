package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// The kinds of token.
const (
	tokenNormal  = 1
	tokenUnknown = 2
	tokenControl = 3
	tokenByte    = 6
)

const (
	headWidth = 64
	// space is how SentencePiece writes one.
	space  = "\u2581"
	chatML = "{% for m in messages %}{{ '<|im_start|>' + m['role'] + '\n' + m['content'] + '<|im_end|>\n' }}" +
		"{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)

type vocabulary struct {
	texts []string
	kinds []int
}

func (v *vocabulary) add(kind int, text string) {
	v.texts = append(v.texts, text)
	v.kinds = append(v.kinds, kind)
}

// newVocabulary has special tokens, bytes, printable characters, and each letter after a space.
func newVocabulary() *vocabulary {
	v := &vocabulary{}
	v.add(tokenUnknown, "<unk>")
	for _, text := range []string{"<s>", "</s>", "<|im_start|>", "<|im_end|>"} {
		v.add(tokenControl, text)
	}
	for value := range 256 {
		v.add(tokenByte, fmt.Sprintf("<0x%02X>", value))
	}
	v.add(tokenNormal, space)
	for character := '!'; character <= '~'; character++ {
		v.add(tokenNormal, string(character))
	}
	for letter := 'a'; letter <= 'z'; letter++ {
		v.add(tokenNormal, space+string(letter))
	}
	return v
}

type model struct {
	width         int
	layers        int
	contextLength int
	seed          uint64
	mix           float64
	raw           bool
}

func (m model) feedForwardWidth() int { return 3 * m.width }

func (m model) metadata(words *vocabulary) *metadata {
	meta := &metadata{}
	meta.setString("general.architecture", "llama")
	meta.setString("general.name", "tinygguf")
	meta.setInt("general.file_type", tensorF32)
	meta.setInt("llama.context_length", m.contextLength)
	meta.setInt("llama.embedding_length", m.width)
	meta.setInt("llama.block_count", m.layers)
	meta.setInt("llama.feed_forward_length", m.feedForwardWidth())
	meta.setInt("llama.attention.head_count", m.width/headWidth)
	meta.setInt("llama.attention.head_count_kv", m.width/headWidth)
	meta.setFloat("llama.attention.layer_norm_rms_epsilon", 1e-5)
	meta.setInt("llama.rope.dimension_count", headWidth)
	meta.setString("tokenizer.ggml.model", "llama")
	meta.setStrings("tokenizer.ggml.tokens", words.texts)
	meta.setFloats("tokenizer.ggml.scores", make([]float32, len(words.texts)))
	meta.setInts("tokenizer.ggml.token_type", words.kinds)
	meta.setInt("tokenizer.ggml.unknown_token_id", 0)
	meta.setInt("tokenizer.ggml.bos_token_id", 1)
	meta.setInt("tokenizer.ggml.eos_token_id", 2)
	meta.setBool("tokenizer.ggml.add_bos_token", true)
	// Without the prefix, text comes back from its tokens exactly.
	meta.setBool("tokenizer.ggml.add_space_prefix", false)
	meta.setString("tokenizer.chat_template", chatML)
	return meta
}

func (m model) tensors(words *vocabulary) []tensor {
	random := rand.New(rand.NewPCG(m.seed, 0))
	all := []tensor{matrix(random, "token_embd", m.width, len(words.texts), math.Sqrt(float64(m.width)))}
	for layer := range m.layers {
		prefix := fmt.Sprintf("blk.%d.", layer)
		all = append(all,
			norm(prefix+"attn_norm", m.width),
			matrix(random, prefix+"attn_q", m.width, m.width, 1.5),
			matrix(random, prefix+"attn_k", m.width, m.width, 1.5),
			matrix(random, prefix+"attn_v", m.width, m.width, 1),
			matrix(random, prefix+"attn_output", m.width, m.width, m.mix),
			norm(prefix+"ffn_norm", m.width),
			matrix(random, prefix+"ffn_gate", m.width, m.feedForwardWidth(), 1),
			matrix(random, prefix+"ffn_up", m.width, m.feedForwardWidth(), 1),
			matrix(random, prefix+"ffn_down", m.feedForwardWidth(), m.width, m.mix),
		)
	}
	output := matrix(random, "output", m.width, len(words.texts), 8)
	// The best of the printable tokens has a logit near 20, so one at 0 is never picked.
	for id, kind := range words.kinds {
		if kind != tokenNormal && !m.raw {
			clear(output.weights[id*m.width : (id+1)*m.width])
		}
	}
	return append(all, norm("output_norm", m.width), output)
}

// matrix has uniform weights, with a standard deviation of gain / sqrt(inputs).
func matrix(random *rand.Rand, name string, inputs, outputs int, gain float64) tensor {
	bound := float32(gain * math.Sqrt(3/float64(inputs)))
	weights := make([]float32, inputs*outputs)
	for i := range weights {
		weights[i] = (random.Float32() - 0.5) * 2 * bound
	}
	return tensor{name: name + ".weight", shape: []int{inputs, outputs}, weights: weights}
}

func norm(name string, width int) tensor {
	return tensor{name: name + ".weight", shape: []int{width}, weights: slices.Repeat([]float32{1}, width)}
}
