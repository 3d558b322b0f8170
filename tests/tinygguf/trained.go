package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// trained is what a SmolLM2 model's JSON files say of it. Their keys do not overlap, so one struct takes them all.
type trained struct {
	Context     int     `json:"max_position_embeddings"`
	Width       int     `json:"hidden_size"`
	FeedForward int     `json:"intermediate_size"`
	Layers      int     `json:"num_hidden_layers"`
	Heads       int     `json:"num_attention_heads"`
	KVHeads     int     `json:"num_key_value_heads"`
	RopeBase    float32 `json:"rope_theta"`
	Epsilon     float32 `json:"rms_norm_eps"`
	BOS         int     `json:"bos_token_id"`
	EOS         int     `json:"eos_token_id"`
	Template    string  `json:"chat_template"`
	Tokenizer   struct {
		IDs    map[string]int `json:"vocab"`
		Merges []string       `json:"merges"`
	} `json:"model"`
	ControlTokens []struct {
		ID int `json:"id"`
	} `json:"added_tokens"`
}

var ggufNames = strings.NewReplacer(
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm",
	"self_attn.q_proj", "attn_q", "self_attn.k_proj", "attn_k", "self_attn.v_proj", "attn_v",
	"self_attn.o_proj", "attn_output",
	"mlp.gate_proj", "ffn_gate", "mlp.up_proj", "ffn_up", "mlp.down_proj", "ffn_down",
)

// convert reads a model in the layout of the Hugging Face hub.
func convert(folder string) (*metadata, []tensor, error) {
	var model trained
	for _, name := range []string{"config.json", "tokenizer.json", "tokenizer_config.json"} {
		content, err := os.ReadFile(filepath.Join(folder, name))
		if err = errors.Join(err, json.Unmarshal(content, &model)); err != nil {
			return nil, nil, err
		}
	}
	tensors, err := readSafetensors(filepath.Join(folder, "model.safetensors"))
	for i := range tensors {
		t := &tensors[i]
		t.name = ggufNames.Replace(t.name)
		if strings.Contains(t.name, ".attn_q.") || strings.Contains(t.name, ".attn_k.") {
			t.weights = model.interleaved(t.weights)
		}
	}
	return model.metadata(), tensors, err
}

// interleaved reorders each head's rows. The hub rotates row i with row i + half, and llama.cpp with its neighbour.
func (t trained) interleaved(weights []float32) (reordered []float32) {
	rowsInHead := t.Width / t.Heads
	for head := range slices.Chunk(weights, rowsInHead*t.Width) {
		rows := slices.Collect(slices.Chunk(head, t.Width))
		for i := range rowsInHead / 2 {
			reordered = append(reordered, rows[i]...)
			reordered = append(reordered, rows[i+rowsInHead/2]...)
		}
	}
	return reordered
}

func (t trained) metadata() *metadata {
	texts := make([]string, len(t.Tokenizer.IDs))
	for text, id := range t.Tokenizer.IDs {
		texts[id] = text
	}
	kinds := slices.Repeat([]int{tokenNormal}, len(texts))
	for _, token := range t.ControlTokens {
		kinds[token.ID] = tokenControl
	}
	meta := &metadata{}
	meta.setString("general.architecture", "llama")
	meta.setInt("llama.context_length", t.Context)
	meta.setInt("llama.embedding_length", t.Width)
	meta.setInt("llama.block_count", t.Layers)
	meta.setInt("llama.feed_forward_length", t.FeedForward)
	meta.setInt("llama.attention.head_count", t.Heads)
	meta.setInt("llama.attention.head_count_kv", t.KVHeads)
	meta.setFloat("llama.attention.layer_norm_rms_epsilon", t.Epsilon)
	meta.setFloat("llama.rope.freq_base", t.RopeBase)
	meta.setString("tokenizer.ggml.model", "gpt2")
	meta.setString("tokenizer.ggml.pre", "smollm")
	meta.setStrings("tokenizer.ggml.tokens", texts)
	meta.setStrings("tokenizer.ggml.merges", t.Tokenizer.Merges)
	meta.setInts("tokenizer.ggml.token_type", kinds)
	meta.setInt("tokenizer.ggml.bos_token_id", t.BOS)
	meta.setInt("tokenizer.ggml.eos_token_id", t.EOS)
	meta.setBool("tokenizer.ggml.add_bos_token", false)
	meta.setString("tokenizer.chat_template", t.Template)
	return meta
}
