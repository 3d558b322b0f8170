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

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/export"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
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
	}
	if r.CaseID == "" {
		return nil, errors.New("it has no case_id")
	}
	phaseName, err := r.measuredPhase(spec)
	if err != nil {
		return nil, err
	}
	figures, err := r.figures(fields, primaryField)
	if err != nil {
		return nil, err
	}
	failure := r.failure()
	return &pb.Row{
		Lane:             spec.Name,
		Phase:            phaseName,
		CaseId:           r.CaseID,
		Turn:             1,
		Ok:               failure == "",
		Error:            failure,
		RequestSha256:    digest(r.BodySHA256),
		OutputSha256:     digest(cmp.Or(r.OutputSHA256, r.answer())),
		Answer:           []byte(r.answer()),
		TokenIds:         r.TokenIDs,
		PromptTokens:     cmp.Or(r.Usage.PromptTokens, r.PromptTokens),
		CompletionTokens: r.Usage.CompletionTokens,
		CachedTokens:     r.Usage.Details.CachedTokens,
		ReasoningTokens:  r.ReasoningTokens,
		Counters:         r.counters(),
		Imported:         figures,
	}, nil
}

// measuredPhase finds the row's phase, whose name may or may not hold the iteration.
func (r *row) measuredPhase(spec *pb.Lane) (string, error) {
	for _, name := range []string{fmt.Sprintf("%s-%d", r.Phase, r.Iteration), cmp.Or(r.Phase, "measured")} {
		if slices.ContainsFunc(spec.Phases, func(p *pb.Phase) bool { return p.Name == name && isMeasured(p) }) {
			return name, nil
		}
	}
	return "", fmt.Errorf("%.60q is not among the measured phases", r.Phase)
}

func (r *row) answer() string {
	if r.Message == nil {
		return ""
	}
	return r.Message.Content
}

// failure says why the row cannot count, or nothing if it can.
func (r *row) failure() string {
	hasError := len(r.Error) > 0 && string(r.Error) != "null"
	hasOutput := len(r.TokenIDs) > 0 || r.OutputSHA256 != "" || r.answer() != ""
	switch {
	case !r.OK && hasError:
		return "the file marks it as failed: " + text.Clip(string(r.Error), 300)
	case !r.OK:
		return "the file marks it as failed"
	case r.BodySHA256 == "" || !hasOutput:
		// Two absences are not evidence of equal work.
		return "it has no body hash or no output to compare"
	}
	return ""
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
	figures := map[string]float64{"connect": metric.Null}
	wanted := map[string]string{metricOf(primaryField).Name: primaryField}
	for _, m := range metric.All {
		if isFigure(m) {
			wanted[m.Name] = fieldOf(m.Name)
		}
	}
	for name, field := range wanted {
		value := document.Number(metric.Null)
		if given := fields[field]; given != nil && json.Unmarshal(given, &value) != nil {
			return nil, fmt.Errorf("%s is not a number", field)
		}
		figures[name] = float64(value)
	}
	if len(r.TokenTimesNs) > 0 && r.Performance.IngressNs != nil {
		figures[serverTTFT] = float64(r.TokenTimesNs[0]-*r.Performance.IngressNs) / 1e9
	}
	return figures, nil
}

// iteration is 1 for the phase measured, and 2 for measured-2.
func iteration(phase string) int {
	number, err := strconv.Atoi(strings.TrimPrefix(phase, "measured-"))
	if err != nil {
		return 1
	}
	return max(1, number)
}

func caseID(id, phase string, turn uint32) string {
	if turn > 1 {
		id += fmt.Sprint("#", turn)
	}
	return fmt.Sprint(id, ":", iteration(phase))
}

// fileRow makes one of the file's rows of one of ours.
func fileRow(from export.Row) (jsonobject.Object, error) {
	r := row{
		CaseID:          caseID(from.CaseId, from.Phase, from.Turn),
		Iteration:       iteration(from.Phase),
		Phase:           "measured",
		OK:              from.Ok,
		BodySHA256:      hex.EncodeToString(from.RequestSha256),
		OutputSHA256:    hex.EncodeToString(from.OutputSha256),
		PromptTokens:    from.PromptTokens,
		ReasoningTokens: from.ReasoningTokens,
		StartNs:         from.StartUs * 1000,
		TokenIDs:        from.TokenIds,
		RequestIDs:      []string{from.RequestId},
		FinishReasons:   []string{from.FinishReason},
		Message:         &message{Content: string(from.Answer)},
		Done:            from.DoneMarker,
		Deltas:          map[string]float64{},
		SpeculativeWork: map[string]float64{},
	}
	maps.Copy(r.Deltas, from.Counters.GetWork())
	r.Usage.PromptTokens = from.PromptTokens
	r.Usage.CompletionTokens = from.CompletionTokens
	r.Usage.Details.CachedTokens = from.CachedTokens
	if !from.Ok {
		r.Error = jsonobject.Encode(from.Error)
	}
	encoded, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	fields, err := jsonobject.Parse(string(encoded))
	if err != nil {
		return nil, err
	}
	for _, m := range metric.All {
		if isFigure(m) {
			fields[fieldOf(m.Name)] = jsonobject.Encode(document.Number(m.Of(from.Request)))
		}
	}
	return fields, nil
}
