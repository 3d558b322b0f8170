package kineto

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// The stages of a step, besides those that SGLang names, such as draft and verify. A step that mixes prefill with
// decoding is one of Prefill.
const (
	Prefill = "prefill"
	Decode  = "decode"
	// Unlabelled is for steps that a trace only counts, and WholeTrace for a trace that does not even do that.
	Unlabelled = document.UnlabelledStage
	WholeTrace = document.WholeTraceStage
)

// Shape is what makes steps alike. Its sizes are rounded, to within 9% of each other.
type Shape struct {
	Stage string
	// Tokens counts those that are prefilled, and Batch the requests that are decoded.
	Tokens, Batch int
}

func (s Shape) String() string {
	switch {
	case s.Tokens == 0:
		return fmt.Sprintf("batch %d", s.Batch)
	case s.Batch == 0:
		return fmt.Sprintf("%d tokens", s.Tokens)
	}
	return fmt.Sprintf("%d tokens with batch %d", s.Tokens, s.Batch)
}

// style is a way to annotate steps. Where a trace has several, one encloses the other, and the first here counts.
type style int

const (
	vllmStyle style = iota
	sglangStyle
	profilerStyle
)

// mark is the annotation of a step.
type mark struct {
	style      style
	shape      Shape
	start, end int64
	process    uint64
}

const profilerStep = "ProfilerStep#"

var (
	// execute_context_1(512)_generation_3(3), or in detail execute_515_context_1(sq512sk…)_generation_3(sq3sk…)
	vllmStep = regexp.MustCompile(`^execute_(?:\d+_)?context_\d+\((?:sq)?(\d+)\w*\)_generation_(\d+)\(`)
	// step[DECODE bs=32], or step[EXTEND bs=1 toks=512]
	sglangStep = regexp.MustCompile(`^step\[([A-Z_0-9]{1,24}) bs=(\d+)(?: toks=(\d+))?`)
)

func markOf(name []byte) (m mark, isStep bool) {
	if match := vllmStep.FindSubmatch(name); match != nil {
		shape := Shape{Stage: Decode, Tokens: rounded(match[1]), Batch: rounded(match[2])}
		if shape.Tokens > 0 {
			shape.Stage = Prefill
		}
		// The scheduler also makes steps that only tell of finished requests.
		return mark{style: vllmStyle, shape: shape}, shape.Tokens+shape.Batch > 0
	}
	if match := sglangStep.FindSubmatch(name); match != nil {
		shape := Shape{Stage: strings.ToLower(string(match[1])), Batch: rounded(match[2])}
		if shape.Stage == "extend" {
			shape = Shape{Stage: Prefill, Tokens: rounded(match[3])}
		}
		return mark{style: sglangStyle, shape: shape}, true
	}
	return mark{style: profilerStyle, shape: Shape{Stage: Unlabelled}}, strings.HasPrefix(string(name), profilerStep)
}

// rounded takes a size to the nearest of eight in each doubling, which leaves those up to 14 as they are.
func rounded(digits []byte) int {
	size, err := strconv.ParseUint(string(digits), 10, 31)
	if err != nil || size == 0 {
		return 0
	}
	return int(math.Round(math.Exp2(math.Round(8*math.Log2(float64(size))) / 8)))
}

// stepsAmong returns the marks of one style and one process, in order, and how many processes have such marks. There
// are several only where the traces of ranks were merged.
func stepsAmong(marks []mark) (steps []mark, processes int) {
	if len(marks) == 0 {
		return []mark{{shape: Shape{Stage: WholeTrace}, start: math.MinInt64, end: math.MaxInt64}}, 1
	}
	slices.SortStableFunc(marks, func(a, b mark) int {
		return cmp.Or(cmp.Compare(a.style, b.style), cmp.Compare(a.start, b.start))
	})
	first := marks[0]
	seen := map[uint64]bool{}
	steps = slices.DeleteFunc(marks, func(m mark) bool {
		if m.style == first.style {
			seen[m.process] = true
		}
		return m.style != first.style || m.process != first.process
	})
	return steps, len(seen)
}
