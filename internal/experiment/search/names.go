package search

import (
	"strconv"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const phasePrefix = "probe-"

// PhaseName names the probe that comes after so many others.
func PhaseName(earlier int) string { return phasePrefix + strconv.Itoa(earlier+1) }

// IsProbe reports whether a phase's name is that of a probe.
func IsProbe(phase string) bool { return strings.HasPrefix(phase, phasePrefix) }

// KindName spells a kind of probe as results show it.
func KindName(kind pb.ProbeKind) string {
	return strings.ToLower(strings.TrimPrefix(kind.String(), "PROBE_KIND_"))
}
