package dialect

// Profiler says how an engine's own profiler is switched on, started and stopped. It is zero for an engine with none.
type Profiler struct {
	StartRoute, StopRoute string
	// StartBody is JSON, with a %d for the most steps to trace.
	StartBody string
	// RefusesLateStop is set where it answers with an error once it has stopped by itself.
	RefusesLateStop bool

	// Flags switch it on, and end with the one that takes the folder for traces. FolderVariable serves in their place.
	Flags          []string
	FolderVariable string
	// KeyVariable and KeyFlag give a server the key without which it refuses those routes. The flag comes first.
	KeyVariable, KeyFlag string
}

// The variables that a launch has while it is profiled, for wrappers that do not pass on their arguments.
const (
	ProfilerFlagsVariable = "ORCHESTRATOR_PROFILER_FLAGS"
	TraceFolderVariable   = "ORCHESTRATOR_TRACE_DIR"
)

// Python's stacks and tensors' shapes are left out: they are most of a trace, and of the profiler's own cost.
var (
	vllmProfiler = Profiler{
		StartRoute: "/start_profile", StopRoute: "/stop_profile", StartBody: `{"max_iterations":%d}`,
		Flags: []string{
			"--profiler-config.profiler", "torch",
			"--profiler-config.torch_profiler_with_stack", "false",
			"--profiler-config.torch_profiler_dump_cuda_time_total", "false",
			"--profiler-config.ignore_frontend", "true",
			"--profiler-config.torch_profiler_dir",
		},
	}
	sglangProfiler = Profiler{
		StartRoute: "/start_profile", StopRoute: "/stop_profile",
		StartBody: `{"num_steps":%d,"with_stack":false,"record_shapes":false}`, RefusesLateStop: true,
		FolderVariable: "SGLANG_TORCH_PROFILER_DIR",
		KeyVariable:    "SGLANG_ADMIN_API_KEY", KeyFlag: "--admin-api-key",
	}
)

// ProfilerOf returns that of the named engine, if it has one.
func ProfilerOf(engine string) (Profiler, bool) {
	d, _ := Named(engine)
	return d.Profiler, d.Profiler.StartRoute != ""
}

// Profiled lists the engines that have a profiler.
func Profiled() (names []string) {
	for _, d := range engines {
		if _, has := ProfilerOf(d.Name); has {
			names = append(names, d.Name)
		}
	}
	return names
}
