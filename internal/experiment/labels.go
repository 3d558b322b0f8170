package experiment

// The labels that an agent has without being given them. Placements and gates refer to them.
const (
	// AgentLabel holds the agent's name.
	AgentLabel = "agent"
	// HostLabel is what agents on one machine share.
	HostLabel = "host"
	// GPUModelLabel is absent on an agent without GPUs.
	GPUModelLabel = "gpu_model"
)
