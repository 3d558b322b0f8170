package document

// The series of a timeline, besides the latencies and the roles of an engine's gauges.
const (
	SeriesInFlight       = "in_flight"
	SeriesFailed         = "failed_per_second"
	SeriesCPU            = "cpu_cores"
	SeriesMemory         = "memory_mib"
	SeriesGPUUtilization = "gpu_utilization"
	SeriesGPUPower       = "gpu_power_w"
	SeriesGPUClock       = "gpu_clock_mhz"
	SeriesGPUTemperature = "gpu_temperature_c"
)

// The levels of a log line.
const (
	LevelError   = "error"
	LevelWarning = "warning"
	LevelOther   = "other"
)

// Timeline is how an arm's launches went on average, over the time of their phases laid end to end.
type Timeline struct {
	// Seconds is the time of the longest launch.
	Seconds float64      `json:"seconds"`
	Series  []TimeSeries `json:"series"`
	// Processes lists those that have series, the one that is least like the others of its role first.
	Processes        []string  `json:"processes,omitempty"`
	OmittedProcesses int       `json:"omitted_processes,omitempty"`
	Log              []LogLine `json:"log,omitempty"`
}

// TimeSeries is a mean for each step from time zero on. A request's latency counts in the step in which it was sent.
type TimeSeries struct {
	Name string `json:"name"`
	// Process is empty for what is of the whole arm.
	Process     string   `json:"process,omitempty"`
	StepSeconds float64  `json:"step_seconds"`
	Values      []Number `json:"values"`
	// Mean is over the requests or the time, and not over the steps.
	Mean Number `json:"mean"`
}

// LogLine is the first of its kind that a process wrote. Launches counts those that wrote such a line.
type LogLine struct {
	Seconds  float64 `json:"seconds"`
	Launch   string  `json:"launch"`
	Process  string  `json:"process,omitempty"`
	Level    string  `json:"level"`
	Text     string  `json:"text"`
	Launches int     `json:"launches"`
}

// Find returns a series with no values where there is none of that name.
func (t *Timeline) Find(name, process string) TimeSeries {
	for _, s := range t.Series {
		if s.Name == name && s.Process == process {
			return s
		}
	}
	return TimeSeries{Mean: Null}
}

// Known lists the values that are.
func (s TimeSeries) Known() (values []float64) {
	for _, value := range s.Values {
		if value.Known() {
			values = append(values, float64(value))
		}
	}
	return values
}
