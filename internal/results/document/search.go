package document

// The loads that a search can vary.
const (
	SearchRate        = "rate"
	SearchConcurrency = "concurrency"
)

// Search is what one launch found in a lane that searches.
type Search struct {
	// Capacity is null where no load met the slo.
	Capacity  Number `json:"capacity"`
	LimitedBy string `json:"limited_by"`
	// Ceiling is the most requests a second that the server completed, however late. Only a rate search finds it.
	Ceiling Number `json:"ceiling"`
	// FiguresFrom names the probe whose rows give the launch's other figures: the heaviest trial that passed, or else
	// the first probe.
	FiguresFrom string  `json:"figures_from"`
	Probes      []Probe `json:"probes"`
}

// Probe is one load that a search tried.
type Probe struct {
	Phase       string  `json:"phase"`
	Kind        string  `json:"kind"`
	Concurrency uint32  `json:"concurrency,omitempty"`
	Rate        float64 `json:"rate,omitempty"`
	Passed      bool    `json:"passed"`
	// Strain is the attainment quantile of each request's worst value over its limit, and Worst says what set it. It is
	// at most 1 where the slo is met, and null where lost requests decide or the probe was cut short.
	Strain     Number `json:"strain"`
	Worst      string `json:"worst"`
	Attainment Number `json:"attainment"`
	// Throughput is the requests a second in the steady part of a closed loop.
	Throughput Number `json:"throughput"`
	// On a frontier, UserTPS is the p10 of that metric and OutputTPS the throughput, both in the steady part.
	UserTPS    float64 `json:"user_tps,omitempty"`
	OutputTPS  float64 `json:"output_tps,omitempty"`
	CutShort   bool    `json:"cut_short,omitempty"`
	FirstError string  `json:"first_error,omitempty"`
}

// Frontier is one speed of a frontier, with the arms ranked by the lane's primary metric.
type Frontier struct {
	// Speed is in tokens/s for each user.
	Speed float64 `json:"speed"`
	// Ranking has the best arm first, and last those that have no place.
	Ranking []Standing `json:"ranking"`
	// Leads sets each arm that has a place against each below it. Their intervals all hold together, at Level.
	Leads []Lead  `json:"leads"`
	Level float64 `json:"level"`
}

// Standing is an arm's figure at one speed.
type Standing struct {
	Arm string `json:"arm"`
	// Place is one more than the number of arms that are clearly better. It is zero where Unranked says why.
	Place    int    `json:"place"`
	Unranked string `json:"unranked,omitempty"`
	// OutOfReach is set where no launch gave the speed at any load.
	OutOfReach bool `json:"out_of_reach,omitempty"`
	Interval
	// Concurrency is the mean over the launches.
	Concurrency Number `json:"concurrency"`
}

// Lead is the change from one arm's figure to that of an arm which is ranked above it.
type Lead struct {
	Arm  string `json:"arm"`
	Over string `json:"over"`
	Interval
	// Clear is set where the interval excludes zero, and any bias in the leader's favour. Otherwise the two are tied.
	Clear bool `json:"clear"`
}
