package finding

// The data cannot support a verdict.
var (
	LaunchFailed = defineFinal("launch_failed", Invalid,
		"Read the error, and the launch's log with `logs` if one started. Fix the arm, the workload or the host.")
	RequestsFailed = defineFinal("requests_failed", Invalid,
		"Fix the cause of the errors. If a few are expected, allow them with `max_failures` in the plan.")
	RowsUnaccounted = defineFinal("rows_unaccounted", Invalid,
		"Submit the plan again: some requests were not recorded, or were recorded twice.")
	DifferentCases = defineFinal("different_cases", Invalid,
		"Make the workload give the same cases for the same seed.")
	OutputDiffers = defineFinal("output_differs", Invalid,
		"Compare the answers in the HTML report. If they may differ, remove `equal: output` from the plan.")
	WorkDiffers = defineFinal("work_differs", Invalid,
		"Compare the requests in the HTML report. If token counts may differ, remove `equal: work` from the plan.")
	NoPoint = defineFinal("no_point", Invalid,
		"Read that experiment's report. The history says nothing about it.")
	NoArmLeft = defineFinal("no_arm_left", Invalid,
		"Read why each arm of the study was removed, and fix the plan.")
)

// A gate cannot pass.
var (
	Unfinished = defineFinal("unfinished", NoPass,
		"Let the experiment finish, or `resume` it.")
	LaunchBound = defineFinal("launch_bound", NoPass,
		"Run the study with a higher `--max-launches`. It is a note where there was an answer all the same.")
	Untestable = defineFinal("untestable", NoPass,
		"Name the candidate's version in the plan, so that an earlier one can be launched again.")
	NotReproduced = defineFinal("not_reproduced", NoPass,
		"Check the two ends and their order, and that the gate which regressed is the plan's first.")
	NotConfirmed = defineFinal("not_confirmed", NoPass,
		"Bisect the range again, with more requests or on quieter hosts. It may hold several small changes.")
	ValuesSkipped = defineFinal("values_skipped", NoPass,
		"Make the skipped values run, such as by a patch in `build`, and bisect the range again.")
	GateRegressed = defineFinal("gate_regressed", NoPass,
		"Do not ship the candidate as it is.")
	GateUndecided = defineFinal("gate_undecided", NoPass,
		"Run more blocks with `extend`, or widen the limit.")
	LostRequests = define("lost_requests", NoPass,
		"Find out why the candidate fails more requests. Its latencies cover only those that succeeded.")
	LessInput = define("less_input", NoPass,
		"Check the candidate's context length and chat template: it may be truncating prompts.")
	MiscountedOutput = define("miscounted_output", NoPass,
		"Check how the candidate counts tokens: its `usage` does not match the request or its own text.")
	OutputLength = define("output_length", NoPass,
		"If the candidate stopped short, check its context length and that it honours `ignore_eos`. If the answers "+
			"ended by themselves, fix their length with `ignore_eos`, or gate on `ttft` and `tpot`.")
	OtherModel = define("other_model", NoPass,
		"Turn off the gateway's fallback, or put the name that answers in the arm's `model`.")
	CacheHit = define("cache_hit", NoPass,
		"Turn off the cache that hits despite each prompt's unique prefix, to measure a cold cache.")
	KVTransferFailed = define("kv_transfer_failed", NoPass,
		"Read the workers' logs, and check the network between prefill and decode.")
	ClientLimited = define("client_limited", NoPass,
		"Give the load generator's host more cores, lower the load, or set `connections: reuse`.")
	ProgramChanged = define("program_changed", NoPass,
		"Submit the plan again, and do not rebuild or replace its servers while it runs.")
	BlankAnswers = define("blank_answers", NoPass,
		"Check the server's template, parsers and sampling.")
	CoarseChunks = define("coarse_chunks", NoPass,
		"Ask for longer answers, or gate on `e2e`.")
	UnreadOutput = define("unread_output", NoPass,
		"Make the server send one choice, in `content`, `reasoning` or `tool_calls`, or gate on `e2e`.")
	GuardWorse = define("guard_worse", NoPass,
		"If you accept that trade-off, add a gate that allows the change in the metric that got worse.")
	GuardNull = define("guard_null", NoPass,
		"Check that the candidate reports `usage` and reaches its answer: it lacks a metric that the baseline has.")
	SlowConnect = define("slow_connect", NoPass,
		"Raise the candidate's listen backlog, or check its TLS: no latency includes the time to connect.")
	ShortTrials = define("short_trials", NoPass,
		"Raise the lane's `requests`, or confirm the rate in a long lane at that rate.")
	FigureNotFound = define("figure_not_found", NoPass,
		"Change the lane's `slo` or its loads, so that some load meets the SLO and a heavier one misses it.")
	NotMeasured = define("not_measured", NoPass,
		"Give it what it lacks: more output tokens, the server's `usage` or metrics, or for sessions `requests` in "+
			"place of `duration`.")
	NoLogprobs = defineFinal("no_logprobs", NoPass,
		"Make both servers send `top_logprobs` for every token, which speculative decoding can prevent. Fix the "+
			"length with `ignore_eos`, or gate on `same_output`.")
	UnknownLabel = define("unknown_label", NoPass,
		"Correct the gate's `by`, or give the agents that label.")
	SharedSetup = define("shared_setup", NoPass,
		"Use `launch: separate`: what one arm's `setup` changes on the host affects every arm that is running.")
	IdleServerBusy = define("idle_server_busy", NoPass,
		"A server that spins while idle can slow the other. Turn that off, give each its own cores, or use "+
			"`launch: separate`.")
	TeardownFailed = define("teardown_failed", NoPass,
		"What the arm's `setup` changed may have reached later launches. Fix the `teardown`, and restore the host.")
)

// The candidate is not recommended.
var (
	SlowsDown = define("slows_down", NoRecommendation,
		"Look for a leak or a filling cache, and measure for longer to see where it settles.")
	AnswersChanged = define("answers_changed", NoRecommendation,
		"Compare the answers in the HTML report. To check them, leave `canary` on, add `expect`, or gate on `kl`.")
	RunningServer = define("running_server", NoRecommendation,
		"Give the arm a `command` in place of its `url`, so that the result covers restarts of the server.")
	DidNotFit = define("did_not_fit", NoRecommendation,
		"Read the failed launch's log. If it did not run out of room, its arm has a crash that comes and goes.")
	DiagnosticOnly = defineFinal("diagnostic_only", NoRecommendation,
		"Submit without `diagnostic_only`, `--aa`, `--smoke`, `--lane` or `--arm` for a recommendation.")
	GatesChosenAfterwards = defineFinal("gates_chosen_afterwards", NoRecommendation,
		"Confirm the gates with a new experiment.")
	StoppingRuleLost = defineFinal("stopping_rule_lost", NoRecommendation,
		"Analyse the experiment's bundle: this file gives confidence intervals that are too narrow.")
	ExportedObjection = defineFinal("exported_objection", NoRecommendation,
		"Analyse the experiment's bundle, which has all its gates and checks.")
)

// Notes on the experiment.
var (
	Simulated = define("simulated", Note,
		"Measure a real server before you decide.")
	IdenticalArms = define("identical_arms", Note,
		"None: `--aa` measures the noise of the setup.")
	RunBefore = define("run_before", Note,
		"Weigh the earlier verdicts too; a plan that is retried until it passes proves nothing.")
	Extended = define("extended", Note,
		"None: the bounds allow for it. `report --before-extension` gives an earlier result.")
	GaveUp = define("gave_up", Note,
		"Widen the limit, lower the noise, or `extend` it.")
	Imprecise = define("imprecise", Note,
		"Raise `max` in `blocks`, or lower the noise.")
	AttemptLost = define("attempt_lost", Note,
		"Look at the agent if it happens often.")
	GateWarning = define("gate_warning", Note,
		"A gate with `severity: warn` did not pass. Decide whether that matters.")
	TuningKept = define("tuning_kept", Note,
		"Remove `tuning_cache: keep` for a result that holds for any tuning.")
	DifferentModels = define("different_models", Note,
		"Name each arm's `model` if they should be the same.")
	FieldLeftOut = define("field_left_out", Note,
		"None, unless the field matters to the measurement.")
	StoppingRuleUnknown = define("stopping_rule_unknown", Note,
		"Analyse the experiment's bundle, or export it again.")
	FileIssue = define("file_issue", Note,
		"See the message; it comes from the tool that wrote the ABBA file.")
	PartlyExplained = define("partly_explained", Note,
		"Bisect the values before it and those after it.")
	OddAgent = define("odd_agent", Note,
		"Compare the figures by agent, and `agents drain` one that is faulty.")
	OddFirstLaunch = define("odd_first_launch", Note,
		"Set `discard_first_launch: true`.")
)

// Notes on a lane.
var (
	RecordsSkipped = define("records_skipped", Note,
		"None, unless those records should have been sent.")
	WorkloadNote = define("workload_note", Note,
		"Check what the message says of the input, and change the setting that it names if it is wrong.")
	NoNonce = define("no_nonce", Note,
		"Send more distinct cases, or turn the server's caches off, for cold figures.")
	TooFewSamples = define("too_few_samples", Note,
		"Send more requests, or gate on a lower percentile.")
	TooFewRequests = define("too_few_requests", Note,
		"Send at least as many requests as there are streams.")
	UnmeasuredFailures = define("unmeasured_failures", Note,
		"Read the errors of the warm-up or priming rows in `export`.")
	SLOMisses = define("slo_misses", Note,
		"Judge the lane by `attainment` or `goodput`, which count them.")
	NoUsage = define("no_usage", Note,
		"Make the server send usage with `stream_options`.")
	UnstreamedTokens = define("unstreamed_tokens", Note,
		"Make the server stream its reasoning, or count it in `reasoning_tokens`. `e2e` is right either way.")
	NoTokenIDs = define("no_token_ids", Note,
		"None: outputs are compared as text.")
	PromptLengthOff = define("prompt_length_off", Note,
		"Give the server a tokenizer route, or check its context length.")
	PromptCut = define("prompt_cut", Note,
		"Raise the server's context length as the message says.")
	OutputLengthOff = define("output_length_off", Note,
		"Use a server that honours `ignore_eos`, or check its context length.")
	CountersMismatch = define("counters_mismatch", Note,
		"Keep other clients off the server. Under `metrics`, list pages that together count each request once: "+
			"behind a router, the workers'.")
	IdleReplica = define("idle_replica", Note,
		"None, if the routing policy means it. Otherwise check that the router knows of the replica.")
	CacheUnreported = define("cache_unreported", Note,
		"Make the server report cached tokens.")
	CacheMissed = define("cache_missed", Note,
		"Turn on prefix caching, or make the cache hold the lane's prompts.")
)

// Notes on a history.
var (
	UnlikeSeries = define("unlike_series", Note,
		"Pin the baseline and the load, give unlike plans their own names, or choose with `--label`.")
	ShortSeries = define("short_series", Note,
		"Submit more experiments of that name.")
	BaselineMoved = define("baseline_moved", Note,
		"Check the hosts' drivers, clocks and other work.")
)

// Notes that agents make.
var (
	ConnectionsClosed = define("connections_closed", Note,
		"None, unless the agent runs out of ports. Put a proxy that keeps connections in front of the server.")
	LengthField = define("length_field", Note,
		"None: the limit is the same under either name.")
	LengthsEstimated = define("lengths_estimated", Note,
		"None, unless `prompt_length_off` comes with it. Give the server a tokenizer route for exact lengths.")
	NoCounters = define("no_counters", Note,
		"Start the server as the message says, or name its page in `metrics`.")
	Throttled = define("throttled", Note,
		"Check the GPU's cooling and power limit.")
	GPUSlice = define("gpu_slice", Note,
		"Use a whole card for `joules_per_token`, or for figures that no other tenant can move.")
	ForeignProcess = define("foreign_process", Note,
		"Keep other work off the agent's GPUs.")
	BesideBuild = define("beside_build", Note,
		"Set `placement: {exclusive_host: true}`, or build beforehand under a `build_key`.")
	SharedCPUs = define("shared_cpus", Note,
		"Run one at a time. Under one controller, `placement: {exclusive_host: true}` does that.")
	ArtifactMissing = define("artifact_missing", Note,
		"Check the arm's `artifacts`, or make the files fewer and smaller.")
	GPUUnreadable = define("gpu_unreadable", Note,
		"Repair `nvidia-smi` or `amd-smi`, then `agents restore`.")
	ServerKilled = define("server_killed", Note,
		"Raise `stop_timeout` if the server needs longer.")
	NotCleanedUp = define("not_cleaned_up", Note,
		"Free the port or GPU, then `agents restore`.")
	CountersUnsettled = define("counters_unsettled", Note,
		"Keep other clients off the server, or distrust the figures from its counters.")
	CountersVanished = define("counters_vanished", Note,
		"Check the metrics page that the message names.")
	AgentWarning = define("agent_warning", Note,
		"See the message; an earlier release stored it.")
)

// Findings of a comparison of results that were not run together.
var (
	UnlikeWork = defineFinal("unlike_work", NoPass,
		"Run both sides with one seed, one tokenizer and fixed output lengths.")
	DifferentClients = defineFinal("different_clients", NoPass,
		"Measure both sides with one client.")
	Unpaired = defineFinal("unpaired", NoRecommendation,
		"For a verdict, run both sides as arms of one plan.")
	OneLaunch = defineFinal("one_launch", Note,
		"Give each side three launches or more.")
	MixedSide = defineFinal("mixed_side", Note,
		"Compare each setup apart.")
)
