package tally

// CacheUse is how much of an arm's opening prompts came from its cache.
type CacheUse struct {
	openings, Prompt, Cached float64
	Reported                 bool
	// SharedShare is the share of the prompts that repeats another by design.
	SharedShare float64
}

// CacheUseOf totals the runs' cache hits, from their usage and from the server's counters.
func CacheUseOf(lane *Lane, runs []*Run) CacheUse {
	sum := SymptomsOf(runs)
	use := CacheUse{openings: sum.openings, Prompt: sum.prompt, Cached: sum.cached, Reported: sum.cacheReported}
	cachedByCounters := 0.0
	for _, run := range runs {
		for phase := range run.MeasuredPhases() {
			cached, counted := phase.cachedTokens()
			// A counter that gives more than was sent counts something else, such as each look at a waiting request.
			if cached > phase.Whole.PromptTokens {
				continue
			}
			cachedByCounters += cached
			use.Reported = use.Reported || counted
			use.SharedShare = max(use.SharedShare, phase.Start.GetSharedPrefixShare())
		}
	}
	// Counters cannot tell an opening from a later turn.
	if !lane.MultiTurn {
		use.Cached = max(use.Cached, cachedByCounters)
	}
	return use
}

// HitsMoreThanItShares allows for the template, unless the prompts are so short that it is nearly all of them.
func (u CacheUse) HitsMoreThanItShares() bool {
	excessShare := u.Cached/u.Prompt - u.SharedShare
	excessTokens := (u.Cached - u.SharedShare*u.Prompt) / u.openings
	return excessShare > 0.05 && (excessTokens > templateTokens || excessTokens > 32 && excessShare > 0.7)
}
