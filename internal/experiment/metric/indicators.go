package metric

// Indicator is a figure that may say why a time changed. Unlike a metric, it cannot be gated.
type Indicator struct {
	Name, Label, Unit string
	// Least is the smallest change that is worth a word.
	Least float64
	// Slows is the direction in which a change makes requests slower. It is Neither for what as often follows from a
	// slower server as leads to one.
	Slows Direction
	// Stages are those in which it would do so. None means any.
	Stages []string
}

// The indicators that are not named for a metric or a gauge.
const (
	TimeAgainstPeers = "time_against_peers"
	BusiestShare     = "busiest_replica_share"
	CPUTime          = "cpu_time"
	SMClock          = "sm_clock"
	MemoryClock      = "memory_clock"
	Power            = "power"
	PowerLimit       = "power_limit"
	Utilization      = "gpu_utilization"
)

// Times is the unit of a factor.
const Times = "times"

var (
	inQueue   = []string{RoleQueue}
	inPrefill = []string{RolePrefill}
	inDecode  = []string{RoleDecode}
)

// Indicators lists them all. Those that come nearest to a cause are first.
var Indicators = []Indicator{
	{Name: TimeAgainstPeers, Label: "time against its peers", Unit: Times, Least: 0.25, Slows: Higher},
	{Name: "prompt_tokens", Label: "prompt tokens", Unit: "tokens", Least: 1, Slows: Higher, Stages: inPrefill},
	{Name: "completion_tokens", Label: "output tokens", Unit: "tokens", Least: 1, Slows: Higher, Stages: inDecode},
	{Name: "cache_hit_rate", Label: "cache hits", Unit: "share", Least: 0.05, Slows: Lower, Stages: inPrefill},
	{Name: "draft_acceptance", Label: "draft acceptance", Unit: "share", Least: 0.03, Slows: Lower, Stages: inDecode},
	{Name: "preemptions", Label: "preemptions a request", Least: 0.01, Slows: Higher},
	{Name: PowerLimit, Label: "power limit", Unit: "W", Least: 5, Slows: Lower},
	{Name: SMClock, Label: "SM clock", Unit: "MHz", Least: 15, Slows: Lower},
	{Name: MemoryClock, Label: "memory clock", Unit: "MHz", Least: 15, Slows: Lower},
	{Name: GaugeRunning, Label: "batch size", Least: 0.5, Slows: Lower, Stages: inQueue},
	{Name: BusiestShare, Label: "busiest replica's share", Unit: "share", Least: 0.1, Slows: Higher, Stages: inQueue},
	// These are of one role, in an arm whose requests pass through several.
	{Name: "queue_time", Label: "queue", Unit: "s", Least: 0.001, Slows: Higher, Stages: inQueue},
	{Name: "prefill_time", Label: "prefill", Unit: "s", Least: 0.001, Slows: Higher, Stages: inPrefill},
	{Name: "decode_time", Label: "decode", Unit: "s", Least: 0.001, Slows: Higher, Stages: inDecode},

	{Name: GaugeWaiting, Label: "requests waiting", Least: 0.5, Slows: Neither},
	{Name: GaugeKVUsage, Label: "KV cache in use", Unit: "share", Least: 0.05, Slows: Neither},
	{Name: CPUTime, Label: "CPU time a request", Unit: "s", Least: 0.001, Slows: Neither},
	{Name: Utilization, Label: "GPU busy", Unit: "share", Least: 0.05, Slows: Neither},
	{Name: Power, Label: "power", Unit: "W", Least: 5, Slows: Neither},
}

// FindIndicator returns the one of that name. For any other name, that of an engine's own counter, it is not found.
func FindIndicator(name string) (_ Indicator, found bool) {
	for _, indicator := range Indicators {
		if indicator.Name == name {
			return indicator, true
		}
	}
	return Indicator{Name: name, Label: name, Slows: Neither}, false
}
