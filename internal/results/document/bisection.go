package document

// Bisection is what bisect found.
type Bisection struct {
	Variable string  `json:"variable"`
	Measure  Measure `json:"measure"`
	// Culprit is null unless the confirmation shows that this one value is worse than the one before it.
	Culprit *string `json:"culprit"`
	// Range holds the first and the last value that could be the culprit. It is null without a regression to explain.
	Range []string `json:"range"`
	// Skipped holds the values that were tried, and do not build or run.
	Skipped []string `json:"skipped"`
	// Regression is the bad end against the good one, or null until that has been measured.
	Regression *Interval `json:"regression"`
	// Explained is how much of that the confirmation found, in percent.
	Explained Number `json:"explained_percent"`
	// Values holds them all, the good end first.
	Values []Revision `json:"values"`
}

// Measure is the figure that a bisection goes by.
type Measure struct {
	Lane   string `json:"lane"`
	Metric string `json:"metric"`
	Stat   string `json:"stat"`
	// Unit is that of a value's change: percent, points, or the metric's own.
	Unit string `json:"unit"`
}

// Revision is one value of a bisection's variable.
type Revision struct {
	Value string `json:"value"`
	// Name is the value, or a short form of it.
	Name    string `json:"name"`
	Subject string `json:"subject,omitempty"`
	// Weight is the chance that it is the culprit, by the search alone and if there is only one.
	Weight float64 `json:"weight"`
	// Change is against the good end, over so many pairs of launches.
	Change Number `json:"change"`
	Pairs  int    `json:"pairs"`
	// Failure is why it was skipped, and FailedIn the step whose logs show that.
	Failure  *Finding `json:"failure,omitempty"`
	FailedIn string   `json:"failed_in,omitempty"`
}
