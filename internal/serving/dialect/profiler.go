package dialect

// Profiler says how an engine's own profiler is switched on, started and stopped.
type Profiler struct{}

var vllmProfiler, sglangProfiler Profiler
