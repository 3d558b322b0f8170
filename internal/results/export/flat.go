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

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// cell is text, or else JSON. An empty one is null.
type cell struct {
	content string
	isText  bool
}

func words(s string) cell { return cell{content: s, isText: true} }
func flag(b bool) cell    { return cell{content: strconv.FormatBool(b)} }
func hash(h []byte) cell  { return words(hex.EncodeToString(h)) }

func number[N float64 | uint32](n N) cell {
	if !document.Number(n).Known() {
		return cell{}
	}
	return cell{content: strconv.FormatFloat(float64(n), 'f', -1, 64)}
}

func structure[S []float64 | []int32 | map[string]float64 | map[string]string](s S) cell {
	if len(s) == 0 {
		return cell{}
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		// JSON has no NaN.
		return cell{}
	}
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
		{"arm", func(r Row) cell { return words(experiment.Letter(r.Arm)) }},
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
		{"draft_tokens", func(r Row) cell { return number(float64(document.Optional(r.DraftTokens))) }},
		{"accepted_tokens", func(r Row) cell { return number(float64(document.Optional(r.AcceptedTokens))) }},
		{"chunks", func(r Row) cell { return number(float64(len(r.chunkTimes()))) }},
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
		{"reused_connection", func(r Row) cell { return flag(r.ReusedConnection) }},
		{"replica", func(r Row) cell { return words(r.Replica) }},
		{"recorded", func(r Row) cell { return structure(r.Recorded) }},
		{"root_case_id", func(r Row) cell { return words(r.RootCaseId) }},
		{"think_time", func(r Row) cell { return number(float64(r.DelayUs) / 1e6) }},
		{"reusable_tokens", func(r Row) cell { return number(float64(document.Optional(r.ReusableTokens))) }},
	}...)
}

func holds(share *metric.Metric, r Row) cell {
	if value := share.Of(r.Request); document.Number(value).Known() {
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

// JSONLines writes one object for each row.
func JSONLines(to io.Writer, schedule *pb.Schedule, rows iter.Seq2[Row, error]) error {
	out := bufio.NewWriter(to)
	all := columns(schedule)
	var line []byte
	for row, err := range rows {
		if err != nil {
			return err
		}
		line = append(line[:0], '{')
		for i, c := range all {
			if i > 0 {
				line = append(line, ',')
			}
			line = strconv.AppendQuote(line, c.name)
			line = append(line, ':')
			line = c.of(row).appendJSON(line)
		}
		line = append(line, "}\n"...)
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (c cell) appendJSON(line []byte) []byte {
	switch {
	case c.content == "":
		return append(line, "null"...)
	case c.isText:
		return append(line, jsonobject.Encode(c.content)...)
	}
	return append(line, c.content...)
}

// CSV writes the same columns for a spreadsheet.
func CSV(to io.Writer, schedule *pb.Schedule, rows iter.Seq2[Row, error]) error {
	out := csv.NewWriter(to)
	all := columns(schedule)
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
			fields[i] = c.of(row).forSpreadsheet()
		}
		if err := out.Write(fields); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func (c cell) forSpreadsheet() string {
	if c.isText {
		return notFormula(text.Lines(c.content))
	}
	return c.content
}

func notFormula(s string) string {
	if start := strings.TrimSpace(s); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + s
	}
	return s
}
