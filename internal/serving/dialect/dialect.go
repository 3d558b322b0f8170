// Package dialect is the one table of how engines differ: how each is recognised, where its routes are, what its
// counters are called, and how it spells a field. No other code asks which engine it has. Whether a server takes a
// request field is probed, never assumed from its version.
package dialect

import (
	"slices"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Dialect is what one engine does its own way. A zero field means the common way.
type Dialect struct {
	// Name is what a plan's engine says.
	Name string
	// Owner is what /v1/models says in owned_by, or its start, as vllm is of vllm-frontend-rs. An engine with none is
	// recognised by its version route.
	Owner string
	// VersionRoutes may give the version, in the field VersionField.
	VersionRoutes []string
	VersionField  string
	// LoadsLazily is set where the first request loads the model, and so belongs to the start-up.
	LoadsLazily bool
	// EarlyEndAdvice says why a stream may end with no finish reason and no error.
	EarlyEndAdvice string
	// ContextAdvice is set where a prompt past the context is cut in silence, and says how to raise that.
	ContextAdvice string

	// AdapterSeparator is set where an adapter is asked for by its base model's name, this, and its own.
	AdapterSeparator string
	// Salts is set where cache_salt parts one request's prefix cache from another's.
	Salts bool
	// DropsUnknownFields is set where a probe cannot tell whether a field is honoured.
	DropsUnknownFields bool
	// TokenIDs holds the fields that ask for token ids, where that is not return_token_ids.
	TokenIDs map[pb.Endpoint]string
	// TokenIDsPath is where a chunk then has them, if that is outside its choice.
	TokenIDsPath []string
	ServerTTFT   *pb.ResponseTime
	Usage        *Usage
	Tokenizer    Tokenizer

	MetricsRoute string
	// RouterModelQuery names the model in MetricsRoute's query, where the engine runs as a router of several.
	RouterModelQuery string
	// CountersAdvice says how to turn the counters on.
	CountersAdvice string
	Counters       Counters
	// WorkerCounters are those of the processes behind the engine's own frontend.
	WorkerCounters Counters
	// FailedTransfers count the KV caches that did not get from a prefill worker to a decode worker.
	FailedTransfers []string
	// FalseCounters are declared as counters, and count nothing.
	FalseCounters []string
	// RankLabels number the copies of a series that every rank repeats.
	RankLabels []string
	// ReplicaLabel numbers the groups of ranks that each serve requests of their own.
	ReplicaLabel string

	Config   Config
	Profiler Profiler
}

// Counters says what an engine's Prometheus counters are called.
type Counters struct {
	// Roles gives a Selector by role, and Work the patterns of those that count as work.
	Roles map[string]string
	Work  []string
	// ZeroUntilFirst holds the roles whose counter is left off the page until it first moves.
	ZeroUntilFirst []string
	// CacheHits counts the tokens found by all CacheLookups. It stands in for a missing count of cached tokens in a
	// phase that looked each token up only once.
	CacheHits, CacheLookups string
	Gauges                  Gauges
}

// Usage names the counts in an object of the engine's own, beside a chunk's usage.
type Usage struct{ Object, Cached, Drafted, Accepted string }

// Tokenizer describes the routes /tokenize and /detokenize.
type Tokenizer struct {
	// Root stands in front of the routes.
	Root string
	// TextField and SpecialField stand in place of prompt and add_special_tokens.
	TextField, SpecialField string
	// TemplateRoute turns messages into a prompt, where /tokenize takes none.
	TemplateRoute string
}

// All returns every dialect, with Generic last.
func All() []Dialect { return append(slices.Clone(engines), Generic) }

// Names lists what a plan's engine may say.
func Names() []string {
	var names []string
	for _, d := range All() {
		names = append(names, d.Name)
	}
	return names
}

// Named returns the dialect of that name, if there is one.
func Named(name string) (Dialect, bool) {
	return find(func(d Dialect) bool { return d.Name == name })
}

// OwnedBy returns the dialect whose models have that owner, if there is one.
func OwnedBy(owner string) (Dialect, bool) {
	return find(func(d Dialect) bool { return d.Owner != "" && strings.HasPrefix(owner+"-", d.Owner+"-") })
}

func find(matches func(Dialect) bool) (Dialect, bool) {
	for _, d := range All() {
		if matches(d) {
			return d, true
		}
	}
	return Dialect{}, false
}

// Ownerless lists the engines that only their version route reveals.
func Ownerless() []Dialect {
	return slices.DeleteFunc(slices.Clone(engines), func(d Dialect) bool { return d.Owner != "" })
}

// What an engine says is read by the rules of all engines, since a router may hide which one it is.

// CountersOn returns the names of the engine that has the most of its counters on some pages, preferring d's own.
func (d Dialect) CountersOn(hasCounter func(name string) bool) Counters {
	found := func(counters Counters) (count int) {
		for _, name := range counters.Roles {
			if hasCounter(name) {
				count++
			}
		}
		return count
	}
	best := d.Counters
	for _, other := range engines {
		for _, counters := range []Counters{other.Counters, other.WorkerCounters} {
			if found(counters) > found(best) {
				best = counters
			}
		}
	}
	return best
}

// TokenIDsPaths lists every engine's own place for token ids.
func TokenIDsPaths() (paths [][]string) {
	for _, d := range engines {
		if d.TokenIDsPath != nil {
			paths = append(paths, d.TokenIDsPath)
		}
	}
	return paths
}

// IsFalseCounter reports whether any engine declares that name as a counter when it is none.
func IsFalseCounter(name string) bool {
	return slices.ContainsFunc(engines, func(d Dialect) bool { return slices.Contains(d.FalseCounters, name) })
}

// CountsFailedTransfers reports whether any engine counts failed KV transfers under that name.
func CountsFailedTransfers(name string) bool {
	return slices.ContainsFunc(engines, func(d Dialect) bool { return slices.Contains(d.FailedTransfers, name) })
}

// IsRankLabel reports whether any engine numbers the copies of a series with that label.
func IsRankLabel(label string) bool {
	return slices.ContainsFunc(engines, func(d Dialect) bool { return slices.Contains(d.RankLabels, label) })
}

// IsReplicaLabel reports whether any engine numbers its data-parallel groups with that label.
func IsReplicaLabel(label string) bool {
	return slices.ContainsFunc(engines, func(d Dialect) bool { return d.ReplicaLabel == label })
}

// Usages lists every engine's own usage object.
func Usages() []Usage {
	var usages []Usage
	for _, d := range engines {
		if d.Usage != nil {
			usages = append(usages, *d.Usage)
		}
	}
	return usages
}
