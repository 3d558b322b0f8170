package abba

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/export"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func digest(s string) []byte {
	sum := sha256.Sum256([]byte(s))
	return sum[:]
}

// convertRow makes one of our rows of one of the file's.
func convertRow(fields jsonobject.Object, spec *pb.Lane, primaryField string) (*pb.Row, error) {
	var r row
	if err := json.Unmarshal(jsonobject.Encode(fields), &r); err != nil {
		return nil, plainly(err)
	} else if r.CaseID == "" {
		return nil, errors.New("it has no case_id")
	}
	converted := &pb.Row{
		Lane: spec.Name, CaseId: r.CaseID, Turn: 1, Ok: r.OK, RequestSha256: digest(r.BodySHA256), TokenIds: r.TokenIDs,
		PromptTokens: cmp.Or(r.Usage.PromptTokens, r.PromptTokens), CompletionTokens: r.Usage.CompletionTokens,
		CachedTokens: r.Usage.Details.CachedTokens, ReasoningTokens: r.ReasoningTokens, Counters: r.counters(),
	}
	for _, name := range []string{fmt.Sprintf("%s-%d", r.Phase, r.Iteration), cmp.Or(r.Phase, "measured")} {
		if slices.ContainsFunc(spec.Phases, func(p *pb.Phase) bool { return p.Name == name && isMeasured(p) }) {
			converted.Phase = cmp.Or(converted.Phase, name)
		}
	}
	if converted.Phase == "" {
		return nil, fmt.Errorf("%.60q is not among the measured phases", r.Phase)
	}
	content := cmp.Or(r.Message, &message{}).Content
	converted.Answer, converted.OutputSha256 = []byte(content), digest(cmp.Or(r.OutputSHA256, content))
	switch {
	case !r.OK:
		converted.Error = "the file marks it as failed"
		if len(r.Error) > 0 && string(r.Error) != "null" {
			converted.Error += ": " + text.Clip(string(r.Error), 300)
		}
	case r.BodySHA256 == "" || len(r.TokenIDs) == 0 && r.OutputSHA256+content == "":
		// Two absences are not evidence of equal work.
		converted.Ok, converted.Error = false, "it has no body hash or no output to compare"
	}
	var err error
	converted.Imported, err = r.figures(fields, primaryField)
	return converted, err
}

func (r *row) counters() *pb.Counters {
	work := map[string]float64{}
	maps.Copy(work, r.Deltas)
	maps.Copy(work, r.SpeculativeWork)
	// A row gives this count twice, and either may differ.
	if r.PromptTokens != nil && r.Usage.PromptTokens != nil {
		work["prompt_tokens less usage.prompt_tokens"] = float64(*r.PromptTokens) - float64(*r.Usage.PromptTokens)
	}
	maps.DeleteFunc(work, func(_ string, change float64) bool { return change == 0 })
	return &pb.Counters{Work: work}
}

// figures keeps the file's own precision, and nulls what would be derived from times that it lacks.
func (r *row) figures(fields jsonobject.Object, primaryField string) (map[string]float64, error) {
	figures, wanted := map[string]float64{"connect": metric.Null}, map[string]string{metricOf(primaryField).Name: primaryField}
	for _, m := range metric.All {
		if isFigure(m) {
			wanted[m.Name] = cmp.Or(fieldOf[m.Name], m.Name)
		}
	}
	for name, field := range wanted {
		value := analysis.Number(metric.Null)
		if given := fields[field]; given != nil && json.Unmarshal(given, &value) != nil {
			return nil, fmt.Errorf("%s is not a number", field)
		}
		figures[name] = float64(value)
	}
	if len(r.TokenTimesNs) > 0 && r.Performance.IngressNs != nil {
		figures["server_ttft"] = float64(r.TokenTimesNs[0]-*r.Performance.IngressNs) / 1e9
	}
	return figures, nil
}

func iteration(phase string) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(phase, "measured-"))
	return max(1, number)
}

func caseID(id, phase string, turn uint32) string {
	if turn > 1 {
		id += fmt.Sprint("#", turn)
	}
	return fmt.Sprint(id, ":", iteration(phase))
}

// fileRow makes one of the file's rows of one of ours.
func fileRow(from export.Row, primary *metric.Metric) (jsonobject.Object, error) {
	r := row{
		CaseID: caseID(from.CaseId, from.Phase, from.Turn), Iteration: iteration(from.Phase), Phase: "measured", OK: from.Ok,
		BodySHA256: hex.EncodeToString(from.RequestSha256), OutputSHA256: hex.EncodeToString(from.OutputSha256),
		PromptTokens: from.PromptTokens, ReasoningTokens: from.ReasoningTokens, StartNs: from.StartUs * 1000, TokenIDs: from.TokenIds,
		RequestIDs: []string{from.RequestId}, FinishReasons: []string{from.FinishReason}, Message: &message{string(from.Answer)},
		Done: from.DoneMarker, Deltas: map[string]float64{}, SpeculativeWork: map[string]float64{},
	}
	maps.Copy(r.Deltas, from.Counters.GetWork())
	r.Usage.PromptTokens, r.Usage.CompletionTokens, r.Usage.Details.CachedTokens = from.PromptTokens, from.CompletionTokens, from.CachedTokens
	if !from.Ok {
		r.Error, _ = json.Marshal(from.Error)
	}
	encoded, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	fields, err := jsonobject.Parse(string(encoded))
	for _, m := range append(slices.Clip(metric.All), primary) {
		if err == nil && isFigure(m) {
			fields[cmp.Or(fieldOf[m.Name], m.Name)], err = analysis.Number(m.Of(from.Request)).MarshalJSON()
		}
	}
	return fields, err
}
