package plans

// The types below are the plan as it is written. A key's tags are all that it needs:
//
//	json     the key
//	doc      what editors show, from the JSON Schema
//	enum     its choices
//	decode   later for a key that is decoded apart, with an arm's own variables
//	range    the least and the greatest whole number
//	to       the field of the schedule that takes its value as it is; other keys are read where they are expanded
//	default  what that field gets when the plan gives nothing: a text, a choice or a duration

type planSpec struct {
	Version int `json:"version" doc:"The version of the plan format: 1."`

	Extends string `json:"extends" doc:"The path of a plan that gives whatever this one leaves out."`

	Name string `json:"name" doc:"Defaults to the file's name."`

	Seed int `json:"seed" range:"0,9007199254740992" doc:"Fixes prompts, arrivals and order. Drawn when absent."`

	Vars declarations `json:"vars" doc:"Values for ${name}; override with --set name=value."`

	Arms []armSpec `json:"arms" decode:"later" doc:"The ways to launch the server. The first is the baseline."`

	Server serverSpec `json:"server" decode:"later" doc:"Defaults for every arm."`

	Blocks blockCount `json:"blocks" doc:"How many blocks to run, or {min, max} to stop once the gates are decided."`

	BlocksPerAgent int `json:"blocks_per_agent" range:"1,5000" doc:"Run this many blocks on every matching agent."`

	Isolation string `json:"isolation" enum:"shared,lane" doc:"Whether lanes share a launch."`

	Launch string `json:"launch" enum:"separate,together" doc:"together keeps a pair up at once, to take turns."`

	Placement placementSpec `json:"placement" doc:"Which agents may run a block."`

	Lanes []laneSpec `json:"lanes" doc:"Workloads and their load."`

	Gates []gateSpec `json:"gates" doc:"What decides the verdict."`

	Accept []acceptance `json:"accept" doc:"Findings to take as notes: codes, or {code, lane, metric}."`

	Canary bool `json:"canary" doc:"false leaves out the untimed questions that check each launch's answers."`

	TuningCache string `json:"tuning_cache" enum:"fresh,keep" doc:"The default of every arm's tuning_cache."`

	OnArmFailure string `json:"on_arm_failure" enum:"stop,drop" doc:"drop goes on without a candidate that fails."`

	Files []string `json:"files" doc:"Globs of files that travel to the agents, into ${files}."`

	DiscardFirstLaunch bool `json:"discard_first_launch" to:"discard_first_launch" doc:"Launch once unmeasured first."`

	DiagnosticOnly bool `json:"diagnostic_only" to:"diagnostic_only" doc:"Never recommend the candidate."`

	AA bool `json:"aa" doc:"As --aa: run the baseline against itself."`

	Selection anything `json:"selection" doc:"In an exported plan: the part that flags or a study chose to run."`
}

type armSpec struct {
	Name string `json:"name" decode:"later"`

	Vars declarations `json:"vars" decode:"later" doc:"This arm's own values for the plan's variables."`

	Matrix sweepSpec `json:"matrix" decode:"later" doc:"Variables with a list of values; one arm for each combination."`

	Exclude []declarations `json:"exclude" decode:"later" doc:"Combinations of the matrix to leave out."`

	serverSpec
}

type serverSpec struct {
	Command command `json:"command" to:"command" doc:"Starts the server on ${port}. No shell runs it."`

	URL template `json:"url" doc:"A running server, in place of command."`

	Roles map[string]roleSpec `json:"roles" decode:"later" doc:"The processes of a deployment, in place of command."`

	Env map[string]template `json:"env" to:"env"`

	Dir template `json:"dir" to:"dir" doc:"The working folder."`

	Build command `json:"build" to:"build" doc:"Runs untimed in the empty folder ${build}, once on each host."`

	BuildKey string `json:"build_key" doc:"Lets later experiments with the same key reuse the build."`

	BuildTimeout duration `json:"build_timeout" doc:"Default 1h."`

	Setup command `json:"setup" to:"setup" doc:"Runs untimed before each launch."`

	Teardown command `json:"teardown" to:"teardown" doc:"Runs after each launch, even when the agent was killed."`

	BeforePhase command `json:"before_phase" to:"before_phase" doc:"Runs untimed before each measured phase."`

	AfterPhase command `json:"after_phase" to:"after_phase" doc:"Runs untimed after each measured phase."`

	Artifacts several[template] `json:"artifacts" to:"artifacts" doc:"Globs of files to collect after each launch."`

	Metadata map[string]string `json:"metadata" to:"metadata" doc:"Kept with the results."`

	Engine engineName `json:"engine"`

	Model string `json:"model" doc:"auto takes the first that the server lists."`

	GPUs int `json:"gpus" to:"gpus" range:"1,1024" doc:"How many GPUs of one host it gets. Default: its agent's."`

	CostPerHour float64 `json:"cost_per_hour" to:"cost_per_hour" doc:"What the whole arm costs, in any currency."`

	APIKey template `json:"api_key" to:"api_key" doc:"Sent as a bearer token. Write ${secret:NAME}."`

	Headers map[string]template `json:"headers" to:"headers" doc:"For every request. Write a key as ${secret:NAME}."`

	BasePath string `json:"base_path" doc:"What stands in place of /v1."`

	CAFile string `json:"ca_file" doc:"The certificate of a private authority to trust. It travels with the plan."`

	Connections string `json:"connections" enum:"auto,fresh,reuse" doc:"Whether a connection serves further requests."`

	TuningCache string `json:"tuning_cache" enum:"fresh,keep" doc:"keep lets launches reuse tuned kernel choices."`

	Ready template `json:"ready" to:"ready" doc:"A path or URL that answers 200 once the server is ready."`

	Metrics several[template] `json:"metrics" to:"metrics" doc:"Paths or URLs of Prometheus metrics."`

	ReadyTimeout duration `json:"ready_timeout" to:"ready_timeout_us" default:"15m"`

	RequestTimeout duration `json:"request_timeout" to:"request_timeout_us" default:"10m"`

	StopTimeout duration `json:"stop_timeout" to:"stop_timeout_us" default:"20s" doc:"From SIGTERM to SIGKILL."`

	Request object `json:"request" to:"request_json" doc:"Merged into every request body."`

	Counters map[string]string `json:"counters" to:"counters" doc:"Prometheus names by role, for an in-house engine."`

	WorkCounters several[string] `json:"work_counters" to:"work_counters" doc:"What must match for equal work."`

	ServerTTFT responseTimeSpec `json:"server_ttft" doc:"Where a response gives the server's own time to first token."`

	Record recordSpec `json:"record" doc:"What to keep of each response, in its row."`
}

type roleSpec struct {
	Replicas int `json:"replicas" to:"replicas" range:"1,512" doc:"Independent copies. Default 1."`

	Nodes int `json:"nodes" to:"nodes" range:"1,512" doc:"Hosts that each replica spans, a process on each. Default 1."`

	GPUs int `json:"gpus" to:"gpus" range:"0,1024" doc:"For each process. Default: none."`

	Command command `json:"command" to:"command" doc:"Starts one process. No shell runs it."`

	FollowerCommand command `json:"follower_command" to:"follower_command" doc:"For ranks above 0."`

	Env map[string]template `json:"env" to:"env" doc:"Over the arm's."`

	Dir template `json:"dir" to:"dir" doc:"The working folder. Default: the arm's."`

	Labels map[string]string `json:"labels" to:"labels" doc:"What its agents must have, besides the placement's."`

	After several[string] `json:"after" to:"after" doc:"The roles that must be ready before it starts."`

	Ready readiness `json:"ready" doc:"A path or URL, tcp, none, {log: PATTERN} or {page, counts}."`

	Metrics several[template] `json:"metrics" to:"metrics" doc:"Paths or URLs of each replica's Prometheus metrics."`

	Engine engineName `json:"engine"`

	Counters map[string]string `json:"counters" to:"counters" doc:"Prometheus names, as an arm's."`

	Serves bool `json:"serves" to:"serves" doc:"It takes the load. Exactly one role does."`

	Ports map[string]int `json:"ports" to:"port_runs" doc:"How many ports in a row begin at port or port.NAME."`
}

type recordSpec struct {
	Headers several[string] `json:"headers" doc:"Names of response headers."`

	Fields several[string] `json:"fields" doc:"Dotted paths in a stream's chunks."`
}

type responseTimeSpec struct {
	Field string `json:"field" doc:"A dotted path; a number indexes a list."`

	Minus string `json:"minus" doc:"A field to subtract."`

	Unit string `json:"unit" enum:"s,ms,us,ns"`
}

type placementSpec struct {
	GPUs int `json:"gpus" range:"0,1024" doc:"The number of GPUs that the agent must own."`

	Labels map[string]string `json:"labels" to:"labels"`

	ExclusiveHost bool `json:"exclusive_host" to:"exclusive_host" doc:"Keep the host's other agents idle in a block."`

	Client string `json:"client" enum:"anywhere,apart" doc:"apart sends the load from a host that runs no server."`
}

type laneSpec struct {
	Name string `json:"name"`

	Workload workloadSpec `json:"workload"`

	Sweep sweepSpec `json:"sweep" doc:"Workload settings with a list of values; one lane for each."`

	Endpoint string `json:"endpoint" to:"endpoint" enum:"chat,completions,messages,responses,embeddings" default:"chat"`

	Concurrency loadLevels[int] `json:"concurrency" doc:"Streams in a closed loop, or search. Default 1."`

	Rate loadLevels[float64] `json:"rate" doc:"Arrivals per second in an open loop, or search."`

	Frontier several[float64] `json:"frontier" doc:"Speeds in tokens/s a user; finds the throughput at each."`

	Alongside string `json:"alongside" doc:"Another lane that runs at the same time."`

	SessionHeader string `json:"session_header" to:"session_header" doc:"A header that is the same through a session."`

	Arrivals string `json:"arrivals" enum:"poisson,gamma,constant"`

	Burstiness float64 `json:"burstiness" doc:"The shape of gamma arrivals: 1 is Poisson, less is burstier."`

	ExactRate bool `json:"exact_rate" to:"exact_rate" doc:"Stretch the arrivals so that their own mean is the rate."`

	MaxInFlight int `json:"max_in_flight" to:"max_in_flight" range:"1,16384" doc:"A cap for an open loop."`

	Rounds int `json:"rounds" to:"rounds" range:"1,1000000" doc:"Release each group of concurrency requests together."`

	Requests requestCount `json:"requests" doc:"Per measured phase. Defaults to a finite workload's cases."`

	Duration duration `json:"duration" to:"duration_us" doc:"In place of requests."`

	Warmup requestCount `json:"warmup" doc:"Unmeasured requests before the first phase."`

	Iterations int `json:"iterations" range:"1,100" doc:"How many measured phases."`

	Cache several[string] `json:"cache" enum:"cold,warm,replay,as_is"`

	Request object `json:"request" to:"request_json" doc:"Merged into every request body, over the arm's."`

	TokenIDs bool `json:"token_ids" to:"token_ids" doc:"Record and compare output token ids."`

	Divergence bool `json:"divergence" to:"divergence" doc:"Untimed: gives kl, same_output and first_difference."`

	Scrape string `json:"scrape" enum:"phase,request" doc:"How often to read the server's counters."`

	Expect anything `json:"expect" to:"expect_json" doc:"The answer check for cases that bring none."`

	SLO sloSpec `json:"slo"`

	Equal several[string] `json:"equal" enum:"output,work" doc:"What must match within a pair."`

	PrimaryMetric string `json:"primary_metric" to:"primary_metric" default:"e2e"`

	MaxFailures quantity `json:"max_failures" doc:"Failed or missing rows to tolerate: a count or a percentage."`
}

type workloadSpec struct {
	Use string `json:"use" to:"use" doc:"A built-in workload."`

	Plugin command `json:"plugin" to:"plugin" doc:"A plugin's path or command."`

	Timeout duration `json:"timeout" to:"timeout_us" default:"1m" doc:"How long a plugin may stay silent in one call."`

	With object `json:"with" doc:"The workload's settings."`
}

type sloSpec struct {
	TTFT duration `json:"ttft"`

	VisibleTTFT duration `json:"visible_ttft"`

	TPOT duration `json:"tpot"`

	E2E duration `json:"e2e"`

	Attainment percent `json:"attainment" doc:"The share of requests that must be within the limits. Default 99%."`
}

type gateSpec struct {
	Lane string `json:"lane" doc:"Leading segments of lane names. Default: every lane."`

	Metric string `json:"metric" doc:"Defaults to each lane's primary metric."`

	Stat string `json:"stat" to:"stat" enum:"mean,median,p10,p90,p95,p99,pooled" default:"mean"`

	MaxRegression percent `json:"max_regression"`

	Min quantity `json:"min"`

	Max quantity `json:"max"`

	By string `json:"by" to:"by" doc:"An agent label; each of its values is judged apart."`

	Severity string `json:"severity" enum:"error,fail,warn" doc:"warn keeps the gate out of the verdict."`
}
