package plans

// The types below are the plan as it is written. Their tags also make its JSON Schema.

type planSpec struct {
	Version            int           `json:"version" doc:"The version of the plan format: 1."`
	Name               string        `json:"name" doc:"Defaults to the file's name."`
	Seed               int           `json:"seed" doc:"Fixes prompts, arrivals and the first order. Drawn when absent."`
	Vars               declarations  `json:"vars" doc:"Values for ${name}; override with --set name=value."`
	Arms               []armSpec     `json:"arms" doc:"The ways to launch the server. The first is the baseline."`
	Server             serverSpec    `json:"server" doc:"Defaults for every arm."`
	Blocks             blockCount    `json:"blocks" doc:"How many blocks to run, or {min, max} to stop once the gates are decided."`
	BlocksPerAgent     int           `json:"blocks_per_agent" doc:"Run this many blocks on every matching agent."`
	Isolation          string        `json:"isolation" doc:"Whether lanes share a launch." enum:"shared,lane"`
	Placement          placementSpec `json:"placement" doc:"Which agents may run a block."`
	Lanes              []laneSpec    `json:"lanes" doc:"Workloads and their load."`
	Gates              []gateSpec    `json:"gates" doc:"What decides the verdict."`
	Accept             []acceptance  `json:"accept" doc:"Findings to take as notes: codes, or {code, lane, metric}."`
	OnArmFailure       string        `json:"on_arm_failure" doc:"drop goes on without a candidate that fails." enum:"stop,drop"`
	Files              []string      `json:"files" doc:"Globs of files that travel to the agents, into ${files}."`
	DiscardFirstLaunch bool          `json:"discard_first_launch" doc:"Launch each arm once unmeasured on each agent."`
	DiagnosticOnly     bool          `json:"diagnostic_only" doc:"Never recommend the candidate."`
}

type armSpec struct {
	Name string `json:"name"`
	serverSpec
}

type serverSpec struct {
	Command        command             `json:"command" doc:"Starts the server on ${port}. No shell runs it."`
	URL            template            `json:"url" doc:"A running server, in place of command."`
	Env            map[string]template `json:"env"`
	Dir            template            `json:"dir" doc:"The working folder."`
	Setup          command             `json:"setup" doc:"Runs untimed before each launch."`
	Teardown       command             `json:"teardown" doc:"Runs after each launch, even when the agent was killed."`
	Metadata       map[string]string   `json:"metadata" doc:"Kept with the results."`
	Engine         string              `json:"engine" enum:"auto,vllm,sglang,llamacpp,trtllm,ollama,openai"`
	Model          string              `json:"model" doc:"auto takes the first that the server lists."`
	APIKey         template            `json:"api_key" doc:"Sent as a bearer token. Write ${secret:NAME}."`
	Ready          template            `json:"ready" doc:"A path or URL that answers 200 once the server is ready."`
	Metrics        several[template]   `json:"metrics" doc:"Paths or URLs of Prometheus metrics."`
	ReadyTimeout   duration            `json:"ready_timeout" doc:"Default 15m."`
	RequestTimeout duration            `json:"request_timeout" doc:"Default 10m."`
	StopTimeout    duration            `json:"stop_timeout" doc:"From SIGTERM to SIGKILL. Default 20s."`
	Request        object              `json:"request" doc:"Merged into every request body."`
	Counters       map[string]string   `json:"counters" doc:"Prometheus names by role, for an engine that is not built in."`
	WorkCounters   several[string]     `json:"work_counters" doc:"Patterns of the counters that must match for equal work."`
	ServerTTFT     responseTimeSpec    `json:"server_ttft" doc:"Where a response gives the server's own time to first token."`
}

type responseTimeSpec struct {
	Field string `json:"field" doc:"A dotted path; a number indexes a list."`
	Minus string `json:"minus" doc:"A field to subtract."`
	Unit  string `json:"unit" enum:"s,ms,us,ns"`
}

type placementSpec struct {
	GPUs          int               `json:"gpus" doc:"The number of GPUs that the agent must own."`
	Labels        map[string]string `json:"labels"`
	ExclusiveHost bool              `json:"exclusive_host" doc:"Keep the host's other agents idle during a block."`
}

type laneSpec struct {
	Name          string                `json:"name"`
	Workload      workloadSpec          `json:"workload"`
	Sweep         map[string][]anything `json:"sweep" doc:"Workload settings with a list of values; one lane for each."`
	Endpoint      string                `json:"endpoint" enum:"chat,completions"`
	Concurrency   several[int]          `json:"concurrency" doc:"Streams in a closed loop. Default 1."`
	Rate          several[float64]      `json:"rate" doc:"Arrivals per second in an open loop."`
	Arrivals      string                `json:"arrivals" enum:"poisson,gamma,constant"`
	Burstiness    float64               `json:"burstiness" doc:"The shape of gamma arrivals: 1 is Poisson, less is burstier."`
	MaxInFlight   int                   `json:"max_in_flight" doc:"A cap for an open loop."`
	Rounds        int                   `json:"rounds" doc:"Release each group of concurrency requests together."`
	Requests      requestCount          `json:"requests" doc:"Per measured phase. Defaults to a finite workload's cases."`
	Duration      duration              `json:"duration" doc:"In place of requests."`
	Warmup        requestCount          `json:"warmup" doc:"Unmeasured requests before the first phase."`
	Iterations    int                   `json:"iterations" doc:"How many measured phases."`
	Cache         several[string]       `json:"cache" enum:"cold,warm,replay,as_is"`
	Request       object                `json:"request" doc:"Merged into every request body, over the arm's."`
	TokenIDs      bool                  `json:"token_ids" doc:"Record and compare output token ids."`
	Scrape        string                `json:"scrape" doc:"How often to read the server's counters." enum:"phase,request"`
	Expect        anything              `json:"expect" doc:"The answer check for cases that bring none."`
	SLO           sloSpec               `json:"slo"`
	Equal         several[string]       `json:"equal" doc:"What must match within a pair." enum:"output,work"`
	PrimaryMetric string                `json:"primary_metric" doc:"Default e2e."`
	MaxFailures   quantity              `json:"max_failures" doc:"Failed or missing measured rows to tolerate: a count or a percentage."`
}

type workloadSpec struct {
	Use     string   `json:"use" doc:"A built-in workload."`
	Plugin  command  `json:"plugin" doc:"A plugin's path or command."`
	Timeout duration `json:"timeout" doc:"How long a plugin may stay silent in one call. Default 1m."`
	With    object   `json:"with" doc:"The workload's settings."`
}

type sloSpec struct {
	TTFT        duration `json:"ttft"`
	VisibleTTFT duration `json:"visible_ttft"`
	TPOT        duration `json:"tpot"`
	E2E         duration `json:"e2e"`
	Attainment  percent  `json:"attainment" doc:"The share of requests that must be within the limits. Default 99%."`
}

type gateSpec struct {
	Lane          string   `json:"lane" doc:"Leading segments of lane names. Default: every lane."`
	Metric        string   `json:"metric" doc:"Defaults to each lane's primary metric."`
	Stat          string   `json:"stat" enum:"mean,median,p90,p95,p99,pooled"`
	MaxRegression percent  `json:"max_regression"`
	Min           quantity `json:"min"`
	Max           quantity `json:"max"`
	By            string   `json:"by" doc:"An agent label; each of its values is judged apart."`
	Severity      string   `json:"severity" doc:"warn keeps the gate out of the verdict." enum:"error,fail,warn"`
}
