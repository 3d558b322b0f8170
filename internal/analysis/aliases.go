package analysis

import (
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// These names have moved to the packages document and experiment.
type (
	Number      = document.Number
	Document    = document.Document
	Lane        = document.Lane
	Counts      = document.Counts
	Summary     = document.Summary
	Gate        = document.Gate
	Interval    = document.Interval
	Metrics     = document.Metrics
	Effect      = document.Effect
	Pair        = document.Pair
	Verdict     = document.Verdict
	Mismatch    = document.Mismatch
	Launch      = document.Launch
	Incarnation = document.Incarnation
	GroupEffect = document.GroupEffect
	Failure     = document.Failure
	Blocks      = document.Blocks
)

// These too.
const (
	None         = document.None
	Invalid      = document.Invalid
	Regress      = document.Regress
	Inconclusive = document.Inconclusive
	Pass         = document.Pass
	Better       = document.Better
	Worse        = document.Worse
	UnitPercent  = document.UnitPercent
	UnitPoints   = document.UnitPoints
)

// These too.
var (
	Summarize = document.Summarize
	StateName = experiment.StateName
	Counted   = experiment.Counted
)

// Letter has moved to the package experiment.
func Letter[N int | uint32](arm N) string { return experiment.Letter(arm) }

// Optional has moved to the package document.
func Optional[N float64 | int64 | uint32](value *N) Number { return document.Optional(value) }
