package export

import (
	"bufio"
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// cell is text, or else JSON. An empty one is null.
type cell struct {
	content string
	isText  bool
}

func words(s string) cell { return cell{s, true} }
func flag(b bool) cell    { return cell{content: strconv.FormatBool(b)} }
func hash(h []byte) cell  { return words(hex.EncodeToString(h)) }

func number[N float64 | uint32](n N) cell {
	if !analysis.Number(n).Known() {
		return cell{}
	}
	return cell{content: strconv.FormatFloat(float64(n), 'f', -1, 64)}
}

func structure[S []float64 | []int32 | map[string]float64](s S) cell {
	if len(s) == 0 {
		return cell{}
	}
	encoded, _ := json.Marshal(s)
	return cell{content: string(encoded)}
}

type column struct {
	name string
	of   func(Row) cell
}

func columns(schedule *pb.Schedule) []column {
	all := []column{
		{"lane", func(r Row) cell { return words(r.Lane) }},
		{"incarnation", func(r Row) cell { return words(r.Incarnation) }},
		{"arm", func(r Row) cell { return words(analysis.Letter(r.Arm)) }},
		{"arm_name", func(r Row) cell { return words(schedule.Arms[r.Arm].Name) }},
		{"agent", func(r Row) cell { return words(r.Attempt.AgentName) }},
		{"block", func(r Row) cell { return number(r.Attempt.Key.Block) }},
		{"attempt", func(r Row) cell { return number(r.Attempt.Key.Attempt) }},
		{"counted", func(r Row) cell { return flag(r.Counted) }},
		{"phase", func(r Row) cell { return words(r.Phase) }},
		{"case_id", func(r Row) cell { return words(r.CaseId) }},
		{"turn", func(r Row) cell { return number(r.Turn) }},
		{"round", func(r Row) cell { return number(r.Round) }},
		{"category", func(r Row) cell { return words(r.Category) }},
		{"ok", func(r Row) cell { return flag(r.Ok) }},
		{"error", func(r Row) cell { return words(r.Error) }},
		{"start", func(r Row) cell { return number(float64(r.StartUs) / 1e6) }},
	}
	for _, m := range metric.All {
		if m.Scope == metric.PerRequest && !m.Share {
			all = append(all, column{m.Name, func(r Row) cell { return number(m.Of(r.Request)) }})
		}
	}
	return append(all, []column{
		{"passed", func(r Row) cell { return holds(metric.PassRate, r) }},
		{"check_error", func(r Row) cell { return words(r.CheckError) }},
		{"within_slo", func(r Row) cell { return holds(metric.Attainment, r) }},
		{"scores", func(r Row) cell { return structure(r.Scores) }},
		{"draft_tokens", func(r Row) cell { return number(float64(analysis.Optional(r.DraftTokens))) }},
		{"accepted_tokens", func(r Row) cell { return number(float64(analysis.Optional(r.AcceptedTokens))) }},
		{"chunks", func(r Row) cell { return number(float64(len(ChunkTimes(r)))) }},
		{"finish_reason", func(r Row) cell { return words(r.FinishReason) }},
		{"done_marker", func(r Row) cell { return flag(r.DoneMarker) }},
		{"request_id", func(r Row) cell { return words(r.RequestId) }},
		{"request_sha256", func(r Row) cell { return hash(r.RequestSha256) }},
		{"answer_sha256", func(r Row) cell { return hash(r.AnswerSha256) }},
		{"reasoning_sha256", func(r Row) cell { return hash(r.ReasoningSha256) }},
		{"output_sha256", func(r Row) cell { return hash(r.OutputSha256) }},
		{"answer_characters", func(r Row) cell { return number(r.AnswerCharacters) }},
		{"reasoning_characters", func(r Row) cell { return number(r.ReasoningCharacters) }},
		{"answer", func(r Row) cell { return words(strings.ToValidUTF8(string(r.Answer), "\uFFFD")) }},
		{"token_ids", func(r Row) cell { return structure(r.TokenIds) }},
		{"counters", func(r Row) cell { return structure(r.Counters.GetChanges()) }},
		{"itl", func(r Row) cell { return structure(gaps(r)) }},
	}...)
}

func holds(share *metric.Metric, r Row) cell {
	if value := share.Of(r.Request); analysis.Number(value).Known() {
		return flag(value == 1)
	}
	return cell{}
}

func gaps(r Row) (seconds []float64) {
	for _, gap := range r.GapsUs {
		seconds = append(seconds, float64(gap)/1e6)
	}
	return seconds
}

// ChunkTimes returns when each output chunk came, in microseconds from the start of the phase.
func ChunkTimes(r Row) []int64 {
	if r.FirstOutputUs == nil {
		return nil
	}
	times := append(make([]int64, 0, len(r.GapsUs)+1), r.StartUs+*r.FirstOutputUs)
	for i, gap := range r.GapsUs {
		times = append(times, times[i]+int64(gap))
	}
	return times
}

// JSONLines writes one object for each row.
func JSONLines(to io.Writer, schedule *pb.Schedule, rows iter.Seq2[Row, error]) error {
	out, all := bufio.NewWriter(to), columns(schedule)
	var line []byte
	for row, err := range rows {
		if err != nil {
			return err
		}
		line = append(line[:0], '{')
		for _, c := range all {
			line = append(strconv.AppendQuote(line, c.name), ':')
			switch value := c.of(row); {
			case value.content == "":
				line = append(line, "null,"...)
			case value.isText:
				quoted, _ := json.Marshal(value.content)
				line = append(append(line, quoted...), ',')
			default:
				line = append(append(line, value.content...), ',')
			}
		}
		if _, err := out.Write(append(line[:len(line)-1], "}\n"...)); err != nil {
			return err
		}
	}
	return out.Flush()
}

// CSV writes the same columns for a spreadsheet.
func CSV(to io.Writer, schedule *pb.Schedule, rows iter.Seq2[Row, error]) error {
	out, all := csv.NewWriter(to), columns(schedule)
	fields := make([]string, len(all))
	for i, c := range all {
		fields[i] = c.name
	}
	if err := out.Write(fields); err != nil {
		return err
	}
	for row, err := range rows {
		if err != nil {
			return err
		}
		for i, c := range all {
			value := c.of(row)
			if fields[i] = value.content; value.isText {
				fields[i] = notFormula(text.Lines(value.content))
			}
		}
		if err := out.Write(fields); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func notFormula(s string) string {
	if start := strings.TrimSpace(s); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + s
	}
	return s
}
