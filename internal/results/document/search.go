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
	CutShort   bool   `json:"cut_short,omitempty"`
	FirstError string `json:"first_error,omitempty"`
}
