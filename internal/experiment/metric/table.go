package metric

// The metrics that other code refers to.
var (
	TTFT = &Metric{
		Name: "ttft", Unit: "s", Better: Lower, Times: UntilFirstOutput,
		Definition: "Time to first token: from sending a request to its first content, reasoning or tool call.",
		OfRequest:  ttft,
	}
	VisibleTTFT = &Metric{
		Name: "visible_ttft", Unit: "s", Better: Lower, Times: UntilFirstText,
		Definition: "The time from sending a request to the first text of its answer, after any reasoning.",
		OfRequest:  visibleTTFT,
	}
	E2E = &Metric{
		Name: "e2e", Unit: "s", Better: Lower, Length: ShorterFavours, Times: UntilEnd,
		Definition: "The time from sending a request to its last byte.",
		OfRequest:  e2e,
	}
	SessionE2E = &Metric{
		Name: "session_e2e", Unit: "s", Better: Lower, Scope: PerConversation, Length: ShorterFavours, Times: UntilEnd,
		Definition: "The sum of e2e over a conversation's turns and its sub-sessions. Null for one that was cut short.",
	}
	TPOT = &Metric{
		Name: "tpot", Unit: "s", Better: Lower, Times: DecodePace,
		Definition: "Time per output token, after the first. Null for a response that arrived all at once.",
		OfRequest:  tpot,
	}
	ITL = &Metric{
		Name: "itl", Unit: "s", Better: Lower, Scope: PerGap, Times: DecodePace,
		Definition: "The time between two streamed chunks. A chunk may hold several tokens.",
	}
	Stall = &Metric{
		Name: "stall", Unit: "s", Better: Lower, Times: UntilFirstOutput,
		Definition: "A request's longest wait: for its first printable output, or between two later chunks.",
		OfRequest:  stall,
	}
	OutputTPS = &Metric{
		Name: "output_tps", Unit: "tokens/s", Better: Higher, Scope: PerWindow, Rate: true, Length: EitherFavours,
		Definition: "Output tokens a second, over all the requests of a phase or round.",
		OfWindow:   func(w *Window) float64 { return over(w.CompletionTokens, w.Seconds) },
	}
	TotalTPS = &Metric{
		Name: "total_tps", Unit: "tokens/s", Better: Higher, Scope: PerWindow, Rate: true, Length: EitherFavours,
		Definition: "Prompt tokens (cached or not) plus output tokens a second, over a phase or round.",
		OfWindow:   func(w *Window) float64 { return over(w.PromptTokens+w.CompletionTokens, w.Seconds) },
	}
	UserTPS = &Metric{
		Name: "user_tps", Unit: "tokens/s", Better: Higher, Rate: true, Length: EitherFavours, Times: UntilEnd,
		Definition: "A request's output tokens divided by its end-to-end latency: the speed that a user sees.",
		OfRequest:  func(r Request) float64 { return over(known(r.CompletionTokens), e2e(r)) },
		Seconds:    e2e,
	}
	Capacity = &Metric{
		Name: "capacity", Better: Higher, Scope: PerFamily, CanBeZero: true, NeedsSLO: true, Length: ShorterFavours,
		Definition: "The highest concurrency or request rate that meets the SLO: found by a search, or else " +
			"the highest listed load that meets it, as all lighter ones do.",
	}
	PassRate = &Metric{
		Name: "pass_rate", Unit: "share", Better: Higher, Share: true, CanBeZero: true, Quality: true,
		Definition: "The share of checked answers that pass their check.",
		OfRequest:  passed,
	}
	Malformed = &Metric{
		Name: "malformed", Unit: "share", Better: Lower, Share: true, CanBeZero: true, Quality: true,
		Definition: "The share of answers that are blank, loop, hold broken text, or call a tool with bad JSON.",
		OfRequest:  malformed,
	}
	// Failures is a guard, and no metric that a plan can gate: max_failures does that.
	Failures = &Metric{
		Name: "failures", Unit: "share", Better: Lower, Scope: PerPhase, Share: true, CanBeZero: true,
		Definition: "The share of measured requests that failed, timed out or were rejected.",
	}
	Attainment = &Metric{
		Name: "attainment", Unit: "share", Better: Higher, Share: true, CanBeZero: true, NeedsSLO: true,
		Definition: "The share of attempted requests that meet the SLO.",
		OfRequest:  withinSLO,
	}
	Startup = &Metric{
		Name: "startup", Unit: "s", Better: Lower, Scope: PerLaunch,
		Definition: "The time from starting the server to its being ready.",
	}
	JoulesPerToken = &Metric{
		Name: "joules_per_token", Unit: "J", Better: Lower, Scope: PerPhase, Length: EitherFavours,
		Definition: "GPU energy over completion tokens, per phase. Mean sampled power times wall time; null under 3 s.",
		OfWindow:   func(w *Window) float64 { return over(w.Joules, w.CompletionTokens) },
	}
	PromptTokens = &Metric{
		Name: "prompt_tokens", Unit: "tokens", Better: Neither,
		Definition: "As the server's usage gives them.",
		OfRequest:  func(r Request) float64 { return known(r.PromptTokens) },
	}
	CompletionTokens = &Metric{
		Name: "completion_tokens", Unit: "tokens", Better: Neither,
		Definition: "As the server's usage gives them, reasoning included.",
		OfRequest:  func(r Request) float64 { return known(r.CompletionTokens) },
	}
	CachedTokens = &Metric{
		Name: "cached_tokens", Unit: "tokens", Better: Neither, CanBeZero: true,
		Definition: "Prompt tokens that the server says it found in its cache.",
		OfRequest:  func(r Request) float64 { return known(r.CachedTokens) },
	}
)

// All lists the built-in metrics in the order in which reports show them.
var All = []*Metric{
	TTFT,
	VisibleTTFT,
	{
		Name: "reasoning_ttft", Unit: "s", Better: Lower, Times: UntilFirstOutput,
		Definition: "The time from sending a request to its first reasoning token.",
		OfRequest:  func(r Request) float64 { return r.latency(known(r.FirstReasoningUs)) },
	},
	{
		Name: "server_ttft", Unit: "s", Better: Lower,
		Definition: "The server's own figure for this request, where it gives one.",
		OfRequest:  func(r Request) float64 { return known(r.ServerTtftNs) / 1e9 },
	},
	{
		Name: "last_output", Unit: "s", Better: Lower, Length: ShorterFavours, Times: UntilEnd,
		Definition: "The time from sending a request to its last generated output.",
		OfRequest:  func(r Request) float64 { return ttft(r) + r.OutputSeconds() },
	},
	E2E,
	SessionE2E,
	TPOT,
	{
		Name: "decode_tps", Unit: "tokens/s", Better: Higher, Rate: true, Times: DecodePace,
		Definition: "A request's tokens a second after its first token: 1 / TPOT.",
		OfRequest:  func(r Request) float64 { return over(1, tpot(r)) },
		Seconds:    pacedSeconds,
	},
	UserTPS,
	ITL,
	Stall,
	{
		Name: "prefill_tps", Unit: "tokens/s", Better: Higher, Rate: true, Times: UntilFirstOutput,
		Definition: "A request's prompt tokens divided by its TTFT.",
		OfRequest:  func(r Request) float64 { return over(known(r.PromptTokens), ttft(r)) },
		Seconds:    ttft,
	},
	OutputTPS,
	OutputTPSPerGPU,
	TotalTPS,
	TotalTPSPerGPU,
	CostPerMtok,
	{
		Name: "request_rate", Unit: "requests/s", Better: Higher, Scope: PerWindow, Rate: true, Length: ShorterFavours,
		Definition: "Completed requests a second, over a phase or round.",
		OfWindow:   func(w *Window) float64 { return over(w.Requests, w.Seconds) },
	},
	{
		Name: "goodput", Unit: "requests/s", Better: Higher, Scope: PerWindow, Rate: true,
		CanBeZero: true, NeedsSLO: true, Length: ShorterFavours,
		Definition: "Requests a second that meet the SLO, over a phase or round.",
		OfWindow:   func(w *Window) float64 { return over(w.WithinSLO, w.Seconds) },
	},
	Capacity,
	PassRate,
	Malformed,
	KL,
	SameOutput,
	FirstDifference,
	Attainment,
	Startup,
	JoulesPerToken,
	serverTime("queue_time", "in the server's queue", RoleQueue),
	serverTime("prefill_time", "in prefill", RolePrefill),
	serverTime("decode_time", "in decode", RoleDecode),
	serverTime("first_token_time", "until the first token", RoleFirstToken),
	{
		Name: "preemptions", Unit: "requests", Better: Lower, Scope: PerPhase, CanBeZero: true,
		Definition: "Preemptions in a phase, from the server's counters.",
		OfWindow:   func(w *Window) float64 { return lookup(w.Roles, RolePreemptions) },
	},
	{
		Name: "cache_hit_rate", Unit: "share", Better: Higher, Scope: PerPhase, CanBeZero: true,
		Definition: "The share of a phase's prompt tokens that were cached, " +
			"from the server's counters or else its usage.",
		OfWindow: cacheHitRate,
	},
	IdealCacheHitRate,
	DeviceCacheHitRate,
	HostCacheHitRate,
	ExternalCacheHitRate,
	{
		Name: "draft_acceptance", Unit: "share", Better: Higher, Scope: PerPhase, CanBeZero: true,
		Definition: "Accepted over drafted tokens in a phase.",
		OfWindow: func(w *Window) float64 {
			return over(w.roleOr(RoleAcceptedTokens, w.AcceptedTokens), w.roleOr(RoleDraftTokens, w.DraftTokens))
		},
	},
	{
		Name: "acceptance_length", Unit: "tokens", Better: Higher, Scope: PerPhase,
		Definition: "1 + accepted tokens / drafts in a phase; " +
			"output tokens / drafts where accepted tokens are not counted.",
		OfWindow: acceptanceLength,
	},
	PromptTokens,
	CompletionTokens,
	CachedTokens,
	{
		Name: "reasoning_tokens", Unit: "tokens", Better: Neither, CanBeZero: true,
		Definition: "As the server's usage gives them.",
		OfRequest:  func(r Request) float64 { return known(r.ReasoningTokens) },
	},
	{
		Name: "connect", Unit: "s", Better: Neither,
		Definition: "Opening the connection, which no latency includes.",
		OfRequest:  func(r Request) float64 { return float64(r.GetConnectUs()) / 1e6 },
	},
	{
		Name: "lateness", Unit: "s", Better: Neither, CanBeZero: true,
		Definition: "How long after its scheduled arrival a request was sent. Every latency includes it.",
		OfRequest:  func(r Request) float64 { return known(r.LatenessUs) / 1e6 },
	},
}

func serverTime(name, where, role string) *Metric {
	return &Metric{
		Name: name, Unit: "s", Better: Lower, Scope: PerPhase, CanBeZero: role == RoleQueue,
		Definition: "The mean time of a phase's requests " + where + ", from the server's counters.",
		OfWindow:   func(w *Window) float64 { return w.serverMean(role) },
	}
}
