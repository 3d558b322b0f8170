package kineto

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func complete(category, name string, thread, start, duration, correlation int) string {
	return fmt.Sprintf(`{"ph":"X","cat":%q,"name":%q,"pid":1,"tid":%d,"ts":%d.5,"dur":%d,"args":{"correlation":%d}}`,
		category, name, thread, 6_520_618_861_901+start, duration, correlation)
}

func step(name string, start, duration int) string {
	return complete("user_annotation", name, 1, start, duration, 0)
}

func op(name string, start, duration int) string {
	return complete("cpu_op", name, 1, start, duration, 0)
}

func kernel(name string, start, duration, correlation int) string {
	return complete("kernel", name, 7, start, duration, correlation)
}

func launch(start, correlation int) string {
	return complete("cuda_runtime", "cudaGraphLaunch", 1, start, 1, correlation)
}

func file(events ...string) string {
	return `{"schemaVersion":1,"traceEvents":[` + strings.Join(events, ",") + `],"displayTimeUnit":"ms"}`
}

func gzipped(content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, content)
	w.Close()
	return packed.String()
}

// outline gives each shape's steps, and its operations with their calls and microseconds.
func outline(t *testing.T, content string) string {
	t.Helper()
	trace, err := Read(strings.NewReader(content))
	Must(t, err)
	var lines []string
	for shape, steps := range trace.Steps {
		line := fmt.Sprintf("%s %d %s of %s:", trace.Device, steps.Count, shape.Stage, shape)
		for _, name := range slices.Sorted(maps.Keys(steps.Operations)) {
			line += fmt.Sprintf(" %s %d×%.0f", name, steps.Operations[name].Calls, steps.Operations[name].Seconds*1e6)
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

const (
	decodeTwo = "execute_context_0(0)_generation_2(2)"
	mixed     = "execute_514_context_1(sq512sk512sqsq1sqsk1)_generation_2(sq2sk9sqsq2sqsk9)"
)

func TestOperationsGoToTheirSteps(t *testing.T) {
	for _, c := range []struct {
		name, want string
		events     []string
	}{
		{
			"a caller keeps only its own time", "cpu 1 trace of batch 0: linear 1×10 matmul 1×20 mm 2×100",
			[]string{
				op("linear", 0, 100), op("matmul", 0, 90), op("mm", 10, 70), complete("cpu_op", "mm", 2, 20, 30, 0),
				complete("python_function", "forward", 1, 0, 500, 0),
			},
		},
		{
			"sampling belongs to the step before, and waiting for requests is not idle time",
			"cpu 1 prefill of 512 tokens with batch 2: mm 1×50; " +
				"cpu 2 decode of batch 2: (between operations) 0×5 argmax 1×3 mm 4×40",
			[]string{
				op("early", -50, 10), step(decodeTwo, 0, 100), op("mm", 0, 10), op("mm", 80, 10),
				step(decodeTwo, 200, 100), op("mm", 200, 10), op("mm", 215, 10), op("argmax", 900, 3),
				step("execute_context_0(0)_generation_0(0)", 950, 1), step(mixed, 1000, 100), op("mm", 1000, 50),
			},
		},
		{
			"a kernel belongs to the step that launched it",
			"gpu 1 decode of batch 32: a 1×10; gpu 1 prefill of 128 tokens: a 1×400 b 1×100",
			[]string{
				step("ProfilerStep#1", 0, 999), step("step[EXTEND bs=1 toks=128]", 0, 20), launch(5, 11),
				step("step[DECODE bs=32]", 30, 20), launch(35, 12), op("aten::mm", 1, 5),
				kernel("earlier", 1, 39, 10), kernel("a", 40, 400, 11), kernel("b", 440, 100, 11),
				kernel("a", 540, 10, 12),
			},
		},
		{
			"merged ranks count their steps together", "gpu 2 step of batch 0: a 2×30",
			[]string{
				step("ProfilerStep#1", 0, 99),
				strings.Replace(step("ProfilerStep#1", 0, 99), `"pid":1`, `"pid":"TP1"`, 1),
				kernel("a", 1, 10, 1), kernel("a", 1, 20, 900),
			},
		},
	} {
		random := rand.New(rand.NewPCG(1, 1))
		for range 5 {
			Equal(t, c.name, outline(t, file(c.events...)), c.want)
			random.Shuffle(len(c.events), func(i, j int) { c.events[i], c.events[j] = c.events[j], c.events[i] })
		}
		Equal(t, c.name+", gzipped", outline(t, gzipped(file(c.events...))), c.want)
		Equal(t, c.name+", as a bare list", outline(t, "\uFEFF["+strings.Join(c.events, ",\r\n")+"]\n"), c.want)
	}
}

func TestCallsThatAreFarApartInTheFileStillNest(t *testing.T) {
	var events []string
	for i := range runLength + 5 {
		events = append(events, op("inner", 10*i+1, 3))
	}
	for i := range runLength + 5 {
		events = append(events, op("outer", 10*i, 5))
	}
	Equal(t, "sums", outline(t, file(events...)), "cpu 1 trace of batch 0: inner 32773×98319 outer 32773×65546")
}

func TestATraceThatIsCutAnywhereSaysSo(t *testing.T) {
	whole := file(step(decodeTwo, 0, 9), kernel(`a"é`, 1, 2, 3), `{"ph":"M","args":{"a":[true,null,-1e3]}}`)
	for _, content := range []string{whole, gzipped(whole)} {
		for end := 2; end < len(content); end++ {
			if _, err := Read(strings.NewReader(content[:end])); !errors.Is(err, ErrCut) {
				t.Errorf("%q: %v", content[:end], err)
			}
		}
	}
}

func TestOtherFilesAreRefusedWithTheCause(t *testing.T) {
	var names []string
	for i := range maxNames + 1 {
		names = append(names, op(fmt.Sprint(i), i, 1))
	}
	flipped := []byte(gzipped(file(op("a", 0, 1))))
	flipped[len(flipped)-6]++
	for _, c := range []struct{ content, want string }{
		{"", "it is empty"},
		{"SQLite format 3\x00", "not a trace of PyTorch's"},
		{`{"results": [1]}`, "not a trace of PyTorch's"},
		{`[1, 2]`, "not a trace of PyTorch's"},
		{file(`{"ph":"X","cat":"v8","name":"gc","ts":1,"dur":1}`), "no kernels and no operators"},
		{file(op("a", 0, 1), `{"ph":"X","cat":"cpu_op","ts":"noon"}`), "damaged after 2 events: the ts or dur"},
		{file(op("a", 0, 1), `{"ph":"X","cat":"cpu_op","name":"a","dur":1}`), "the ts or dur"},
		{file(op("a", 0, 1)) + file(), "more follows its end"},
		{string(flipped), "checksum"},
		{file(`{"args":{"a":` + strings.Repeat("[", 20_000)), "depth"},
		{file(op(strings.Repeat("a", 9<<20), 0, 1)), "limit of 8 MiB for one event"},
		{file(names...), "limit of 20000 names"},
	} {
		_, err := Read(strings.NewReader(c.content))
		Says(t, fmt.Sprint(err), c.want)
	}
	_, err := Read(iotest.ErrReader(errors.New("the disk failed")))
	Says(t, fmt.Sprint(err), "the disk failed")
}

func TestAGzipBombIsRefused(t *testing.T) {
	Slow(t)
	padding := gzipped(strings.Repeat(" ", 1<<20) + "{},")
	_, err := Read(strings.NewReader(gzipped(`{"traceEvents":[`) + strings.Repeat(padding, 4000)))
	Says(t, fmt.Sprint(err), "500 times its packed size")
}

func TestKinds(t *testing.T) {
	for name, want := range map[string]string{
		"ncclDevKernel_AllReduce_Sum_bf16_RING_LL":                      "communication",
		"fused_moe_kernel":                                              "moe",
		"void vllm::reshape_and_cache_flash_kernel<float>":              "kv cache",
		"void cutlass::device_kernel<flash::FlashAttnFwdSm90<float>>":   "attention",
		"void flashinfer::norm::RMSNormKernel<8u, cutlass::bfloat16_t>": "norm",
		"nvjet_tst_128x8_64x12_2x1_v_bz_TNT":                            "matmul",
		"aten::addmm":                                                   "matmul",
		"void at::native::elementwise_kernel<direct_copy_kernel_cuda>":  "copy",
		"aten::multinomial":                                             "sampling",
		"aten::mul":                                                     "elementwise",
		"get_device_properties":                                         "other",
	} {
		Equal(t, name, KindOf(name), want)
	}
}

func FuzzAnyFileGivesATraceOrAnError(f *testing.F) {
	f.Add(file(step(mixed, 0, 9), op("a", 0, 5), op("b", 1, 2)))
	f.Add(file(step("step[DECODE bs=1]", 0, 9), launch(1, 3), kernel("a", 1, 2, 3)))
	f.Fuzz(func(t *testing.T, content string) {
		trace, err := Read(strings.NewReader(content))
		Equal(t, "one or the other", trace == nil, err != nil)
	})
}

func BenchmarkRead(b *testing.B) {
	events := []string{step(decodeTwo, 0, 1e7)}
	for i := range 100_000 {
		events = append(events, launch(10*i, i+1), kernel(fmt.Sprint("gemm_", i%100), 10*i+5, 8, i+1))
	}
	content := file(events...)
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		_, err := Read(strings.NewReader(content))
		Must(b, err)
	}
}
