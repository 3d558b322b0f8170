package export

import (
	"iter"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// VLLMResult is one arm in one lane, with the keys that `vllm bench serve --save-result` writes.
type VLLMResult struct {
	Lane    string `json:"lane"`
	Arm     string `json:"arm"`
	ArmName string `json:"arm_name"`

	Date           string          `json:"date"`
	EndpointType   string          `json:"endpoint_type"`
	Backend        string          `json:"backend"`
	Label          string          `json:"label"`
	ModelID        string          `json:"model_id"`
	TokenizerID    string          `json:"tokenizer_id"`
	NumPrompts     int             `json:"num_prompts"`
	RequestRate    arrivalRate     `json:"request_rate"`
	Burstiness     analysis.Number `json:"burstiness"`
	MaxConcurrency *uint32         `json:"max_concurrency"`

	Duration              analysis.Number `json:"duration"`
	Completed             int             `json:"completed"`
	Failed                int             `json:"failed"`
	TotalInputTokens      analysis.Number `json:"total_input_tokens"`
	TotalOutputTokens     analysis.Number `json:"total_output_tokens"`
	RequestThroughput     analysis.Number `json:"request_throughput"`
	RequestGoodput        analysis.Number `json:"request_goodput"`
	OutputThroughput      analysis.Number `json:"output_throughput"`
	TotalTokenThroughput  analysis.Number `json:"total_token_throughput"`
	MaxOutputTokensPerS   analysis.Number `json:"max_output_tokens_per_s"`
	MaxConcurrentRequests analysis.Number `json:"max_concurrent_requests"`

	MeanTTFT   analysis.Number `json:"mean_ttft_ms"`
	MedianTTFT analysis.Number `json:"median_ttft_ms"`
	StdTTFT    analysis.Number `json:"std_ttft_ms"`
	P99TTFT    analysis.Number `json:"p99_ttft_ms"`
	MeanTPOT   analysis.Number `json:"mean_tpot_ms"`
	MedianTPOT analysis.Number `json:"median_tpot_ms"`
	StdTPOT    analysis.Number `json:"std_tpot_ms"`
	P99TPOT    analysis.Number `json:"p99_tpot_ms"`
	MeanITL    analysis.Number `json:"mean_itl_ms"`
	MedianITL  analysis.Number `json:"median_itl_ms"`
	StdITL     analysis.Number `json:"std_itl_ms"`
	P99ITL     analysis.Number `json:"p99_itl_ms"`
	MeanE2E    analysis.Number `json:"mean_e2el_ms"`
	MedianE2E  analysis.Number `json:"median_e2el_ms"`
	StdE2E     analysis.Number `json:"std_e2el_ms"`
	P99E2E     analysis.Number `json:"p99_e2el_ms"`
}

// arrivalRate is zero for a closed loop, which vLLM writes as "inf".
type arrivalRate float64

func (r arrivalRate) MarshalJSON() ([]byte, error) {
	if r == 0 {
		return []byte(`"inf"`), nil
	}
	return analysis.Number(r).MarshalJSON()
}

// VLLM pools each arm's measured phases, lane by lane. The rows are those that count.
func VLLM(d *analysis.Document, schedule *pb.Schedule, rows iter.Seq2[Row, error]) (results []*VLLMResult, err error) {
	totals, err := total(rows)
	if err != nil {
		return nil, err
	}
	for _, lane := range schedule.Lanes {
		for arm := range uint32(len(schedule.Arms)) {
			if sums := totals[laneArm{lane.Name, arm}]; sums != nil {
				r := describeRun(d, lane, analysis.Letter(arm))
				r.addFigures(d.Lanes[lane.Name], lane, sums)
				results = append(results, r)
			}
		}
	}
	return results, nil
}

type laneArm struct {
	lane string
	arm  uint32
}

type totals struct {
	metric.Window
	// bySecond holds the tokens of each second of each phase.
	bySecond map[phaseSecond]float64
}

type phaseSecond struct {
	incarnation, phase string
	second             int64
}

func total(rows iter.Seq2[Row, error]) (map[laneArm]*totals, error) {
	all := map[laneArm]*totals{}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		key := laneArm{row.Lane, row.Arm}
		if all[key] == nil {
			all[key] = &totals{bySecond: map[phaseSecond]float64{}}
		}
		if row.Measured && row.Ok {
			all[key].Add(row.Request)
			times := ChunkTimes(row)
			for _, us := range times {
				all[key].bySecond[phaseSecond{row.Incarnation, row.Phase, us / 1e6}] += metric.CompletionTokens.Of(row.Request) / float64(len(times))
			}
		}
	}
	return all, nil
}

func describeRun(d *analysis.Document, lane *pb.Lane, arm string) *VLLMResult {
	r := &VLLMResult{
		Lane: lane.Name, Arm: arm, ArmName: d.Arms[arm].Name, Label: d.Arms[arm].Name, Date: d.Provenance.Submitted.Format("20060102-150405"),
		Backend: "openai-chat", RequestRate: arrivalRate(lane.Rate), Burstiness: 1, MaxConcurrency: new(max(1, lane.Concurrency)),
	}
	if lane.Endpoint == pb.Endpoint_ENDPOINT_COMPLETIONS {
		r.Backend = "openai"
	}
	if r.EndpointType = r.Backend; lane.Rate > 0 {
		r.Burstiness, r.MaxConcurrency = analysis.Number(1/(lane.ArrivalCv*lane.ArrivalCv)), nil
	}
	if lane.MaxInFlight > 0 {
		r.MaxConcurrency = &lane.MaxInFlight
	}
	if at := slices.IndexFunc(d.Provenance.Incarnations, func(l *analysis.Launch) bool { return l.Arm == arm }); at >= 0 {
		r.ModelID, r.TokenizerID = d.Provenance.Incarnations[at].Model, d.Provenance.Incarnations[at].Model
	}
	return r
}

func (r *VLLMResult) addFigures(lane *analysis.Lane, spec *pb.Lane, sums *totals) {
	for _, incarnation := range lane.Incarnations {
		for i, phase := range incarnation.Phases {
			if incarnation.Arm == r.Arm && spec.Phases[i].Kind == pb.PhaseKind_PHASE_KIND_MEASURED {
				r.Duration, r.MaxConcurrentRequests = r.Duration+phase.Seconds, max(r.MaxConcurrentRequests, phase.PeakInFlight)
			}
		}
	}
	for _, tokens := range sums.bySecond {
		r.MaxOutputTokensPerS = max(r.MaxOutputTokensPerS, analysis.Number(math.Round(tokens)))
	}
	arm := lane.Arms[r.Arm]
	r.NumPrompts, r.Completed, r.Failed = arm.Requests.Expected, arm.Requests.Completed, arm.Requests.Failed
	r.TotalInputTokens, r.TotalOutputTokens = analysis.Number(sums.PromptTokens), analysis.Number(sums.CompletionTokens)
	r.RequestThroughput, r.RequestGoodput = analysis.Number(sums.Requests)/r.Duration, analysis.Number(sums.WithinSLO)/r.Duration
	r.OutputThroughput, r.TotalTokenThroughput = r.TotalOutputTokens/r.Duration, (r.TotalInputTokens+r.TotalOutputTokens)/r.Duration
	r.MeanTTFT, r.MedianTTFT, r.StdTTFT, r.P99TTFT = milliseconds(arm.Metrics[metric.TTFT.Name])
	r.MeanTPOT, r.MedianTPOT, r.StdTPOT, r.P99TPOT = milliseconds(arm.Metrics[metric.TPOT.Name])
	r.MeanITL, r.MedianITL, r.StdITL, r.P99ITL = milliseconds(arm.Metrics[metric.ITL.Name])
	r.MeanE2E, r.MedianE2E, r.StdE2E, r.P99E2E = milliseconds(arm.Metrics[metric.E2E.Name])
}

// milliseconds gives the deviation of the population, as vLLM does.
func milliseconds(s analysis.Summary) (mean, median, std, p99 analysis.Number) {
	population := analysis.Number(math.Sqrt(float64(s.Count-1) / float64(s.Count)))
	return 1000 * s.Mean, 1000 * s.Median, 1000 * s.Stddev * population, 1000 * s.P99
}
