package kineto

import (
	"regexp"
	"slices"
	"strings"
)

// IdleKind is the kind of Idle.
const IdleKind = "idle"

const (
	communicationKind = "communication"
	waitingKind       = "waiting for the slowest rank"
)

type kind struct {
	name    string
	pattern *regexp.Regexp
}

// kinds is in order: a fused kernel goes to the first that its name mentions.
var kinds = []kind{
	{communicationKind, regexp.MustCompile(`nccl|rccl|all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|` +
		`cross_device_reduce|deep_?ep|nvshmem|c10d|gloo`)},
	{"moe", regexp.MustCompile(`moe|expert|matmul_ogs|grouped_?(gemm|mm|topk)|topk_?(softmax|gating)|routing|` +
		`finalize_matmul`)},
	{"kv cache", regexp.MustCompile(`(reshape|concat)_and_cache|store_kv|set_(mla_)?kv|copy_blocks|swap_blocks`)},
	{"attention", regexp.MustCompile(`attention|attn|flash_fwd|flash::|fmha|sdpa|(\b|_)mla(\b|_)|` +
		`batch(prefill|decode)|merge_?states|^_fwd_(grouped_)?kernel`)},
	{"matmul", regexp.MustCompile(`gemm|gemv|matmul|cijk_|nvjet|cublas|cutlass|marlin|machete|wvsplitk|splitkreduce|` +
		`(::|_)(add|b|badd?b)?mm(\b|_)|linear`)},
	{"norm", regexp.MustCompile(`(rms|layer|group|batch)_?norm|(\b|_)norm(\b|_)`)},
	{"rope", regexp.MustCompile(`rotary|rope(\b|_|kernel)`)},
	{"activation", regexp.MustCompile(`silu|gelu|relu|swiglu|act_and_mul|sigmoid`)},
	{"quantization", regexp.MustCompile(`quant`)},
	{"sampling", regexp.MustCompile(`sampl|top_?[kp]|argmax|multinomial|gumbel|penalt|softmax|exponential`)},
	{"copy", regexp.MustCompile(`memcpy|memset|copy|::(cat|clone|to|contiguous)$`)},
	{"elementwise", regexp.MustCompile(`elementwise|triton_(poi|per|red)|` +
		`^aten::(add|sub|mul|div|pow|neg|rsqrt|fill|where)_?$`)},
}

// typeNames are those in a kernel's signature that would be taken for what it does.
var typeNames = strings.NewReplacer("cutlass::bfloat16_t", "", "cutlass::half_t", "", "cutlass::float_e4m3_t", "")

// KindCache remembers each operation's kind, since every shape of step has much the same operations.
type KindCache map[string]string

// Of is KindOf.
func (c KindCache) Of(operation string) string {
	if c[operation] == "" {
		c[operation] = KindOf(operation)
	}
	return c[operation]
}

// KindOf guesses from an operation's name what it does.
func KindOf(operation string) string {
	switch operation {
	case Idle:
		return IdleKind
	case Waiting:
		return waitingKind
	}
	name := typeNames.Replace(strings.ToLower(operation))
	if at := slices.IndexFunc(kinds, func(k kind) bool { return k.pattern.MatchString(name) }); at >= 0 {
		return kinds[at].name
	}
	return "other"
}
