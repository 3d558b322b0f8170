package report

import (
	"crypto/sha256"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var tags = regexp.MustCompile(`<[^>]*>`)

// pageText is what a page says, with what is marked in brackets.
func pageText(t *testing.T, d *document.Document) string {
	t.Helper()
	marks := strings.NewReplacer(`<mark class="first">`, "[[", "<mark>", "[", "</mark>", "]", "</td>", " ")
	content := resultstest.WithoutAssets(written(t, "html", d))
	return html.UnescapeString(tags.ReplaceAllString(marks.Replace(content), ""))
}

func rowsOf(t *page.Table) string {
	var lines []string
	for _, row := range append([][]string{t.Headers()}, t.Rows...) {
		lines = append(lines, strings.Join(row, " | "))
	}
	return strings.Join(lines, "\n")
}

type output struct{ answer, reasoning, tool string }

// fill records the output as an agent does.
func (o output) fill(row *pb.Row) {
	hash := func(s string) []byte { return new(sha256.Sum256([]byte(s)))[:] }
	row.Answer = []byte(o.answer[:min(len(o.answer), 4096)])
	row.AnswerSha256 = hash(o.answer)
	row.ReasoningSha256 = hash(o.reasoning)
	row.OutputSha256 = hash(fmt.Sprint(o))
	row.AnswerCharacters = uint32(utf8.RuneCountInString(o.answer))
	row.ReasoningCharacters = uint32(utf8.RuneCountInString(o.reasoning))
}

func TestThePageSaysWhereAnswersDiffer(t *testing.T) {
	var long string
	for i := range 1000 {
		long += fmt.Sprint("é", i, " ")
	}
	for name, c := range map[string]struct {
		a, b output
		want []string
	}{
		"one digit": {output{answer: "It is 1852 m."}, output{answer: "It is 1862 m."},
			[]string{"at character 9.", "main launch 2-a It is 18[[5]2 m.", "patched launch 1-b It is 18[[6]2 m."}},
		"a final newline": {output{answer: "yes"}, output{answer: "yes\n"}, []string{"yes[[]", "yes[[↵"}},
		"another space":   {output{answer: "a b"}, output{answer: "a\u00a0b"}, []string{"a[[␣]b", `a[[\u00a0]b`}},
		"half a rune":     {output{answer: "café"}, output{answer: "cafè"}, []string{"character 4.", "caf[[é]"}},
		"no answer": {output{answer: "yes"}, output{},
			[]string{"[[yes]", "main wrote 3 characters, and patched 0"}},
		"far in": {output{answer: long[:1200] + "x" + long}, output{answer: long[:1200] + "yyy" + long},
			[]string{"…", "[[x]é0", "[[yyy]é0"}},
		"past what is kept": {output{answer: long + "1"}, output{answer: long + "22"},
			[]string{"not kept: the first 3395 characters are the same", "4891 characters, and patched 4892"}},
		"reasoning": {output{answer: "yes", reasoning: "hm"}, output{answer: "yes", reasoning: "hmm"},
			[]string{"in the reasoning, whose text is not kept: main wrote 2 characters, and patched 3"}},
		"a tool call": {output{tool: "f(1)"}, output{tool: "f(2)"}, []string{"The difference is in tool calls"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := analysed(t, resultstest.Experiment{
				Slowdowns: []float64{1, 1}, Keys: "blocks: 1",
				Change: func(arm uint32, row *pb.Row) {
					if row.CaseId == "case-3" {
						[]output{c.a, c.b}[arm].fill(row)
					}
				},
			})
			_, cases, _ := strings.Cut(pageText(t, d), "Cases that differ")
			cases, _, _ = strings.Cut(cases, "Measurements")
			Says(t, cases, append(c.want, "main", "patched")...)
			Equal(t, "times that the case is shown", strings.Count(cases, "case-3"), 1)
			Equal(t, "marks besides the first", strings.Count(cases, "]"), strings.Count(cases, "[["))
		})
	}
}

func TestArmsDifferInWhatIsNotTheirCommand(t *testing.T) {
	d := analysed(t, resultstest.Experiment{
		Slowdowns: []float64{1, 1}, Keys: "blocks: 1\nserver: {dir: /old, model: m}",
	})
	d.Arms["B"].Command = d.Arms["A"].Command
	Equal(t, "alike", fmt.Sprint(result{d}.ownSettings()), "map[A:[] B:[]]")
	d.Arms["B"].Dir = "/new"
	d.Arms["B"].Model = ""
	for _, format := range []string{"html", "markdown"} {
		Says(t, written(t, format, d), "dir: /old", "dir: /new", "model: m", "model: tiny")
	}
}

func TestTheGPUTable(t *testing.T) {
	d := analysed(t, resultstest.Experiment{Slowdowns: []float64{1}, Keys: "blocks: 1", GPU: &pb.GpuUsage{
		Uuid: "GPU-0123456789abcdef", Samples: 9, MeanSmClockMhz: new(1852.4), MinSmClockMhz: new(1410.0),
		MaxTemperatureC: new(83.0), MeanPowerW: new(612.5), MaxMemoryMib: new(80123.0),
		MeanUtilizationPercent: new(97.25), ThrottleKnown: true, ThrottleReasons: []string{"power cap", "heat"},
	}})
	// The warm-up gives no row, and the power limit, which is not known, no column.
	SameText(t, "table", rowsOf(result{d}.gpuFigures()),
		`lane | launch | phase | GPU | SM MHz | lowest MHz | °C | W | MiB | busy % | throttled by
chat | 1-a | measured | GPU-01234567 | 1852 | 1410 | 83 | 612 | 80123 | 97.2 | power cap, heat`)
	Says(t, pageText(t, d), "GPU figures", "1852 1410", "SM MHz The mean clock")
}

func TestTheTablesByAgent(t *testing.T) {
	onTwoAgents := func(slowdowns ...float64) result {
		launches := 0
		return result{analysed(t, resultstest.Experiment{
			Slowdowns: slowdowns, Keys: "blocks: 2", Agents: 2,
			Change: func(arm uint32, row *pb.Row) {
				if row.Phase == "warmup" {
					launches++
				}
				// The last arm is slower in the second block, which is on node2.
				if launches > len(slowdowns)*len(slowdowns) && int(arm) == len(slowdowns)-1 {
					resultstest.Delay(row, 250_000)
				}
			},
		})}
	}
	lone, pair := onTwoAgents(1), onTwoAgents(1, 1)
	SameText(t, "of one arm", rowsOf(lone.figuresByAgent()),
		`lane | host | TTFT | p99 TTFT | TPOT | end-to-end | output
chat | node1 | 100 ms | 100 ms | 20 ms | 500 ms | 42 tok/s
chat | node2 | 350 ms | 350 ms | 20 ms | 750 ms | 28 tok/s`)
	SameText(t, "of two", rowsOf(pair.groups()), `lane | on | pairs | effect | note
chat | node1 | 2 | +0.0% (+0.0% to +0.0%) | unlike the others
chat | node2 | 2 | +50.0% (+50.0% to +50.0%) | unlike the others`)
	Says(t, pageText(t, lone.Document), "By host", "node2 350 ms")
	Says(t, pageText(t, pair.Document), "By host and GPU model", "node2 2 +50.0%")
}

func TestTheCurveOfThroughputAgainstSpeed(t *testing.T) {
	for keys, want := range map[string]struct{ title, top string }{
		"server: {gpus: 4}": {"throughput per GPU against speed per user", "output_tps_per_gpu 32.3 tok/s"},
		"":                  {"throughput against speed per user", "output_tps 129 tok/s"},
	} {
		c := newView(analysed(t, resultstest.Experiment{
			Slowdowns: []float64{1, 0.5}, Keys: "blocks: 1\n" + keys,
			Lanes: "[{name: chat, workload: {use: synthetic}, concurrency: [1, 4], requests: 4, warmup: 0}]",
		})).loadCharts()[0]
		Says(t, c.Title, want.title)
		// Four streams each get a token every 26 ms, and together 84 tokens in 650 ms.
		busiest := c.Series[0].Points[1]
		Says(t, busiest.Label, "decode_tps 38.5 tok/s", want.top)
		Equal(t, "level", busiest.Text, "4 streams")
		Equal(t, "markers differ", c.Series[0].Marker() != c.Series[1].Marker(), true)
	}
}

func TestWhatDecidesIsNeverCutFromALargeReport(t *testing.T) {
	slowdowns := slices.Repeat([]float64{1}, 26)
	var lanes []string
	for i := range 17 {
		lanes = append(lanes, fmt.Sprintf("{name: l%d, workload: {use: synthetic}, requests: 1, warmup: 0}", i))
	}
	e := resultstest.Experiment{
		Slowdowns: slowdowns, Keys: "blocks: 1\ngates: [{max_regression: 5%}]",
		Lanes: "[" + strings.Join(lanes, ",") + "]",
		Change: func(arm uint32, row *pb.Row) {
			if arm == 25 && row.Lane == "l16" {
				resultstest.Delay(row, 500_000)
			}
		},
	}
	v := newView(analysedInPlace(t, e))
	Equal(t, "decision", v.decision(), `Do not ship "variant-25"`)
	Says(t, v.page(short).KeyTables[0].Rows[0], "l16", "variant-25", "regress")
	Says(t, v.effects().Rows[0], "l16", "variant-25", "regress")
	Equal(t, "first effect", v.effectSection(v.judged).Forests[0].Rows[0].Lane, "l16")
	cards := v.laneCards()
	Equal(t, "lanes", fmt.Sprintln(len(cards), cards[0].Name, cards[0].Open, cards[1].Open), "17 l16 true false\n")
	Equal(t, "arms that are drawn", fmt.Sprint(v.drawn("l16")), "[A B C D E Z]")
}

func TestAnInconclusiveReportSaysWhyInEveryFormat(t *testing.T) {
	d := analysed(t, resultstest.Experiment{Slowdowns: []float64{1, 1.02}, Noise: 0.05, Keys: gated})
	for _, said := range []string{verbose(t, d), written(t, "markdown", d), pageText(t, d)} {
		Says(t, said, "so the truth may be on either side of it", "orchestrator extend 0123456789ab --blocks",
			"by being the later of its pair", "The smallest change that this run can tell", "97.5% confidence")
	}
}
