package measure

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/orchestrator/orchestrator/agent/internal/load"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// sessionRules says how a phase plays its sessions.
func (s *Session) sessionRules(run *phaseRun, phase *pb.Phase, scope string) load.Sessions {
	hasSerialTwin := len(run.load.Lanes) > 1 && run.load.Streams == 1
	return load.Sessions{
		// Waiting warms nothing, and shows nothing about whether a plan runs.
		SkipThinkTime: !run.measured || s.schedule.Smoke,
		// These take a lane's counters and its time from each request alone.
		OneAtATime:  run.scrapesEachRequest || hasSerialTwin,
		Header:      run.lane.SessionHeader,
		HeaderValue: func(name string, cycle int) string { return sessionID(scope, run.lane, phase, name, cycle) },
	}
}

// sessionID changes when the nonce does. A router then sends a session that has been primed to the worker that holds
// it, and the arms of a pair have the same luck with their hashes.
func sessionID(scope string, lane *pb.Lane, phase *pb.Phase, name string, cycle int) string {
	sum := sha256.Sum256(fmt.Appendln(nil, scope, nonce(scope, lane, phase, cycle), name))
	return hex.EncodeToString(sum[:16])
}
