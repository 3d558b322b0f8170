package export

import (
	"iter"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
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
	Burstiness     document.Number `json:"burstiness"`
	MaxConcurrency *uint32         `json:"max_concurrency"`

	Duration              document.Number `json:"duration"`
	Completed             int             `json:"completed"`
	Failed                int             `json:"failed"`
	TotalInputTokens      document.Number `json:"total_input_tokens"`
	TotalOutputTokens     document.Number `json:"total_output_tokens"`
	RequestThroughput     document.Number `json:"request_throughput"`
	RequestGoodput        document.Number `json:"request_goodput"`
	OutputThroughput      document.Number `json:"output_throughput"`
	TotalTokenThroughput  document.Number `json:"total_token_throughput"`
	MaxOutputTokensPerS   document.Number `json:"max_output_tokens_per_s"`
	MaxConcurrentRequests document.Number `json:"max_concurrent_requests"`

	MeanTTFT   document.Number `json:"mean_ttft_ms"`
	MedianTTFT document.Number `json:"median_ttft_ms"`
	StdTTFT    document.Number `json:"std_ttft_ms"`
	P99TTFT    document.Number `json:"p99_ttft_ms"`
	MeanTPOT   document.Number `json:"mean_tpot_ms"`
	MedianTPOT document.Number `json:"median_tpot_ms"`
	StdTPOT    document.Number `json:"std_tpot_ms"`
	P99TPOT    document.Number `json:"p99_tpot_ms"`
	MeanITL    document.Number `json:"mean_itl_ms"`
	MedianITL  document.Number `json:"median_itl_ms"`
	StdITL     document.Number `json:"std_itl_ms"`
	P99ITL     document.Number `json:"p99_itl_ms"`
	MeanE2E    document.Number `json:"mean_e2el_ms"`
	MedianE2E  document.Number `json:"median_e2el_ms"`
	StdE2E     document.Number `json:"std_e2el_ms"`
	P99E2E     document.Number `json:"p99_e2el_ms"`
}

// arrivalRate is zero for a closed loop, which vLLM writes as "inf".
type arrivalRate float64

func (r arrivalRate) MarshalJSON() ([]byte, error) {
	if r == 0 {
		return []byte(`"inf"`), nil
	}
	return document.Number(r).MarshalJSON()
}

// VLLM pools each arm's measured phases, lane by lane. The rows are those that count. Of a search, it pools the
// probes that give the figures.
func VLLM(d *document.Document, schedule *pb.Schedule, rows iter.Seq2[Row, error]) ([]*VLLMResult, error) {
	sums, err := sumRows(rows, probesWithFigures(d, schedule))
	if err != nil {
		return nil, err
	}
	var results []*VLLMResult
	for _, lane := range schedule.Lanes {
		for arm := range uint32(len(schedule.Arms)) {
			armSums := sums[laneArm{lane: lane.Name, arm: arm}]
			if armSums == nil {
				continue
			}
			r := describeRun(d, lane, experiment.Letter(arm))
			r.addPhases(d.Lanes[lane.Name], lane)
			r.addSearchedLoad(d.Lanes[lane.Name], lane)
			r.addThroughput(armSums)
			r.addRequests(d.Lanes[lane.Name])
			results = append(results, r)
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
	tokensBySecond map[phaseSecond]float64
}

type phaseSecond struct {
	incarnation, phase string
	second             int64
}

func sumRows(rows iter.Seq2[Row, error], probes map[laneLaunch][]figureSource) (map[laneArm]*totals, error) {
	all := map[laneArm]*totals{}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		sources, searched := probes[laneLaunch{lane: row.Lane, launch: row.Incarnation}]
		if !searched {
			sources = []figureSource{{lane: row.Lane, probe: row.Phase}}
		}
		for _, source := range sources {
			key := laneArm{lane: source.lane, arm: row.Arm}
			if all[key] == nil {
				all[key] = &totals{tokensBySecond: map[phaseSecond]float64{}}
			}
			if row.Measured && row.Ok && row.Phase == source.probe {
				all[key].addRow(row)
			}
		}
	}
	return all, nil
}

func (t *totals) addRow(row Row) {
	t.Add(row.Request)
	times := row.chunkTimes()
	tokensPerChunk := metric.CompletionTokens.Of(row.Request) / float64(len(times))
	for _, us := range times {
		second := phaseSecond{incarnation: row.Incarnation, phase: row.Phase, second: us / 1e6}
		t.tokensBySecond[second] += tokensPerChunk
	}
}

func describeRun(d *document.Document, lane *pb.Lane, arm string) *VLLMResult {
	backend := "openai-chat"
	switch lane.Endpoint {
	case pb.Endpoint_ENDPOINT_COMPLETIONS:
		backend = "openai"
	case pb.Endpoint_ENDPOINT_EMBEDDINGS:
		backend = "openai-embeddings"
	case pb.Endpoint_ENDPOINT_MESSAGES:
		backend = "anthropic-messages"
	case pb.Endpoint_ENDPOINT_RESPONSES:
		backend = "openai-responses"
	}
	r := &VLLMResult{
		Lane:           lane.Name,
		Arm:            arm,
		ArmName:        d.Arms[arm].Name,
		Label:          d.Arms[arm].Name,
		Date:           d.Provenance.Submitted.Format("20060102-150405"),
		Backend:        backend,
		EndpointType:   backend,
		RequestRate:    arrivalRate(lane.Rate),
		Burstiness:     1,
		MaxConcurrency: new(max(1, lane.Concurrency)),
	}
	if lane.Rate > 0 {
		r.Burstiness = document.Number(1 / (lane.ArrivalCv * lane.ArrivalCv))
		r.MaxConcurrency = nil
	}
	if lane.MaxInFlight > 0 {
		r.MaxConcurrency = &lane.MaxInFlight
	}
	launches := d.Provenance.Incarnations
	if first := slices.IndexFunc(launches, func(l *document.Launch) bool { return l.Arm == arm }); first >= 0 {
		r.ModelID = launches[first].Model
		r.TokenizerID = r.ModelID
	}
	return r
}

func (r *VLLMResult) addPhases(lane *document.Lane, spec *pb.Lane) {
	for _, incarnation := range lane.Incarnations {
		for _, phase := range incarnation.Phases {
			isOtherProbe := incarnation.Search != nil && phase.Phase != incarnation.Search.FiguresFrom
			if incarnation.Arm == r.Arm && isMeasured(spec, phase.Phase) && !isOtherProbe {
				r.Duration += phase.Seconds
				r.MaxConcurrentRequests = max(r.MaxConcurrentRequests, phase.PeakInFlight)
			}
		}
	}
}

// addThroughput needs the duration.
func (r *VLLMResult) addThroughput(sums *totals) {
	for _, tokens := range sums.tokensBySecond {
		r.MaxOutputTokensPerS = max(r.MaxOutputTokensPerS, document.Number(math.Round(tokens)))
	}
	r.TotalInputTokens = document.Number(sums.PromptTokens)
	r.TotalOutputTokens = document.Number(sums.CompletionTokens)
	r.RequestThroughput = document.Number(sums.Requests) / r.Duration
	r.RequestGoodput = document.Number(sums.WithinSLO) / r.Duration
	r.OutputThroughput = r.TotalOutputTokens / r.Duration
	r.TotalTokenThroughput = (r.TotalInputTokens + r.TotalOutputTokens) / r.Duration
}

func (r *VLLMResult) addRequests(lane *document.Lane) {
	arm := lane.Arms[r.Arm]
	r.NumPrompts = arm.Requests.Expected
	r.Completed = arm.Requests.Completed
	r.Failed = arm.Requests.Failed
	r.MeanTTFT, r.MedianTTFT, r.StdTTFT, r.P99TTFT = milliseconds(arm.Metrics[metric.TTFT.Name])
	r.MeanTPOT, r.MedianTPOT, r.StdTPOT, r.P99TPOT = milliseconds(arm.Metrics[metric.TPOT.Name])
	r.MeanITL, r.MedianITL, r.StdITL, r.P99ITL = milliseconds(arm.Metrics[metric.ITL.Name])
	r.MeanE2E, r.MedianE2E, r.StdE2E, r.P99E2E = milliseconds(arm.Metrics[metric.E2E.Name])
}

// milliseconds gives the deviation of the population, as vLLM does: s × √((n − 1) / n).
func milliseconds(s document.Summary) (mean, median, std, p99 document.Number) {
	population := document.Number(math.Sqrt(float64(s.Count-1) / float64(s.Count)))
	return 1000 * s.Mean, 1000 * s.Median, 1000 * s.Stddev * population, 1000 * s.P99
}
