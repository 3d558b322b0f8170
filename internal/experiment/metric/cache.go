package metric

// The roles that split cached tokens by where they were found.
const (
	RoleDeviceCachedTokens   = "device_cached_tokens"
	RoleHostCachedTokens     = "host_cached_tokens"
	RoleExternalCachedTokens = "external_cached_tokens"
)

// The metrics of a prefix cache, besides cache_hit_rate.
var (
	IdealCacheHitRate = &Metric{
		Name: "ideal_cache_hit_rate", Unit: "share", Better: Neither, Scope: PerPhase, CanBeZero: true,
		Definition: "What cache_hit_rate would be with a cache that starts empty and has no limit, " +
			"where the workload says. Null in a warm lane.",
		OfWindow: func(w *Window) float64 { return over(w.ReusableTokens, w.AskedPromptTokens) },
	}
	DeviceCacheHitRate   = tierHitRate("device", RoleDeviceCachedTokens, Higher, "the accelerator's own memory")
	HostCacheHitRate     = tierHitRate("host", RoleHostCachedTokens, Neither, "the host's memory, in SGLang")
	ExternalCacheHitRate = tierHitRate("external", RoleExternalCachedTokens, Neither,
		"SGLang's storage or any of vLLM's KV connectors")
)

func tierHitRate(tier, role string, better Direction, source string) *Metric {
	return &Metric{
		Name: tier + "_cache_hit_rate", Unit: "share", Better: better, Scope: PerPhase, CanBeZero: true,
		Definition: "The part of cache_hit_rate that came from " + source + ", from the server's counters.",
		OfWindow:   func(w *Window) float64 { return w.tierHitRate(role) },
	}
}

// tierHitRate is null unless the tiers add up to all hits. A server that does not split them would read as zeros.
func (w *Window) tierHitRate(role string) float64 {
	split := w.Roles[RoleDeviceCachedTokens] + w.Roles[RoleHostCachedTokens] + w.Roles[RoleExternalCachedTokens]
	prompt := w.roleOr(RoleCacheQueries, w.PromptTokens)
	if split != lookup(w.Roles, RoleCachedTokens) || split > prompt {
		return Null
	}
	return over(lookup(w.Roles, role), prompt)
}

// reusableTokens means nothing without the length of the prompt.
func reusableTokens(r Request) float64 {
	if r.AskedPromptTokens == 0 {
		return Null
	}
	return min(known(r.ReusableTokens), float64(r.AskedPromptTokens))
}
