package export

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

type request struct {
	Row
	origin *origin
}

// RowTable has a row for each request. Scripts may read a CSV file by position, so a new column goes after the others.
func RowTable(experiments ...Experiment) Table {
	columns := slices.Concat(placeColumns(), metricColumns(), detailColumns(),
		originColumns(experiments, func(r *request) *origin { return r.origin }))
	rows := func(yield func(*request, error) bool) {
		var current request
		for _, e := range experiments {
			origins := e.origins()
			for row, err := range e.Rows {
				current = request{Row: row, origin: origins[row.Arm]}
				if !yield(&current, err) {
					return
				}
			}
		}
	}
	return table[request]{columns: columns, rows: rows}
}

func placeColumns() []column[request] {
	return []column[request]{
		words("lane", func(r *request) string { return r.Lane }),
		words("incarnation", func(r *request) string { return r.Incarnation }),
		words("arm", func(r *request) string { return experiment.Letter(r.Arm) }),
		words("arm_name", func(r *request) string { return r.origin.armName }),
		words("agent", func(r *request) string { return r.Attempt.AgentName }),
		count("block", func(r *request) uint32 { return r.Attempt.Key.Block }),
		count("attempt", func(r *request) uint32 { return r.Attempt.Key.Attempt }),
		flag("counted", func(r *request) bool { return r.Counted }),
		words("phase", func(r *request) string { return r.Phase }),
		prose("case_id", func(r *request) string { return r.CaseId }),
		count("turn", func(r *request) uint32 { return r.Turn }),
		count("round", func(r *request) uint32 { return r.Round }),
		words("category", func(r *request) string { return r.Category }),
		flag("ok", func(r *request) bool { return r.Ok }),
		prose("error", func(r *request) string { return r.Error }),
		number("start", func(r *request) float64 { return float64(r.StartUs) / 1e6 }),
	}
}

func metricColumns() (columns []column[request]) {
	for _, m := range metric.All {
		of := func(r *request) float64 { return m.Of(r.Request) }
		switch {
		case m.Scope != metric.PerRequest || m.Share:
		case m.Unit == metric.CompletionTokens.Unit && m.Better == metric.Neither:
			columns = append(columns, count(m.Name, of))
		default:
			columns = append(columns, number(m.Name, of))
		}
	}
	return columns
}

func detailColumns() []column[request] {
	return []column[request]{
		holds("passed", metric.PassRate),
		prose("check_error", func(r *request) string { return r.CheckError }),
		holds("within_slo", metric.Attainment),
		numbersByName("scores", func(r *request) map[string]float64 { return r.Scores }),
		count("draft_tokens", func(r *request) document.Number { return document.Optional(r.DraftTokens) }),
		count("accepted_tokens", func(r *request) document.Number { return document.Optional(r.AcceptedTokens) }),
		count("chunks", func(r *request) int { return len(r.chunkTimes()) }),
		words("finish_reason", func(r *request) string { return r.FinishReason }),
		flag("done_marker", func(r *request) bool { return r.DoneMarker }),
		prose("request_id", func(r *request) string { return r.RequestId }),
		prose("request_sha256", func(r *request) string { return hex.EncodeToString(r.RequestSha256) }),
		prose("answer_sha256", func(r *request) string { return hex.EncodeToString(r.AnswerSha256) }),
		prose("reasoning_sha256", func(r *request) string { return hex.EncodeToString(r.ReasoningSha256) }),
		prose("output_sha256", func(r *request) string { return hex.EncodeToString(r.OutputSha256) }),
		count("answer_characters", func(r *request) uint32 { return r.AnswerCharacters }),
		count("reasoning_characters", func(r *request) uint32 { return r.ReasoningCharacters }),
		prose("answer", func(r *request) string { return strings.ToValidUTF8(string(r.Answer), "\uFFFD") }),
		list("token_ids", parquet.Int32Type, parquet.Int32Value, func(r *request) []int32 { return r.TokenIds }),
		numbersByName("counters", func(r *request) map[string]float64 { return r.Counters.GetChanges() }),
		list("itl", parquet.DoubleType, parquet.DoubleValue, gaps),
		flag("reused_connection", func(r *request) bool { return r.ReusedConnection }),
		words("replica", func(r *request) string { return r.Replica }),
		mapping("recorded", parquet.String(), textValue, func(r *request) map[string]string { return r.Recorded }),
		prose("root_case_id", func(r *request) string { return r.RootCaseId }),
		number("think_time", func(r *request) float64 { return float64(r.DelayUs) / 1e6 }),
		count("reusable_tokens", func(r *request) document.Number { return document.Optional(r.ReusableTokens) }),
		flag("measured", func(r *request) bool { return r.Measured }),
		instant("launched", func(r *request) int64 { return r.LaunchedUnixUs }),
		instant("sent", func(r *request) int64 { return r.SentUnixUs }),
	}
}

func holds(name string, share *metric.Metric) column[request] {
	return optionalFlag(name, func(r *request) (bool, bool) {
		value := share.Of(r.Request)
		return value == 1, document.Number(value).Known()
	})
}

func gaps(r *request) []float64 {
	seconds := make([]float64, len(r.GapsUs))
	for i, gap := range r.GapsUs {
		seconds[i] = float64(gap) / 1e6
	}
	return seconds
}
