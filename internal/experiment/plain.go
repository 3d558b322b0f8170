package experiment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Work is what a running job's blocks are doing. A job with several blocks or steps has the greatest.
type Work int

// A block waits for an agent, was on one that has disconnected, or is being run or analysed.
const (
	AwaitingAgent Work = iota
	AgentDisconnected
	UnderWay
)

// The plain states that are no verdict and no stored state's name.
const (
	PlainWaiting      = "waiting"
	PlainDisconnected = "agent disconnected"
	PlainRunning      = "running"
	PlainFinished     = "finished"
)

// PlainStates lists every word of PlainState.
var PlainStates = []string{
	PlainWaiting, PlainRunning, PlainDisconnected, "pass", "regress", "inconclusive", "invalid", PlainFinished,
	"cancelled", "failed", "interrupted",
}

// PlainState says how an experiment or a study stands: what it is doing, its verdict, or why it has none.
func PlainState(state pb.ExperimentState, verdict string, work Work) string {
	switch {
	case state == Running && work == AwaitingAgent:
		return PlainWaiting
	case state == Running && work == AgentDisconnected:
		return PlainDisconnected
	case state == Concluding:
		return PlainRunning
	case state == Finished && verdict != "none":
		return cmp.Or(verdict, PlainFinished)
	}
	return StateName(state)
}

// SpellTimes fills in the times that are reported in RFC 3339.
func SpellTimes(e *pb.Experiment) {
	e.SubmittedAt = spellTime(e.SubmittedUnixUs)
	e.EndedAt = spellTime(e.EndedUnixUs)
}

func spellTime(unixUs int64) string {
	if unixUs == 0 {
		return ""
	}
	return time.UnixMicro(unixUs).UTC().Format(time.RFC3339)
}

// The priorities of a job.
const (
	NormalPriority = "normal"
	HighPriority   = "high"
	LowPriority    = "low"
)

// Priorities has the default first.
var Priorities = []string{NormalPriority, HighPriority, LowPriority}

// CheckPriority takes an empty one for normal.
func CheckPriority(priority string) error { return checkOneOf("priority", priority, Priorities) }

// checkOneOf lets an empty value pass.
func checkOneOf(what, value string, allowed []string) error {
	if value != "" && !slices.Contains(allowed, value) {
		return fmt.Errorf("unknown %s %.70q; expected one of %s", what, value, strings.Join(allowed, ", "))
	}
	return nil
}
