// Package finding is the one table of what can stand between a result and trust in it. Programs tell findings apart
// by their codes; a message is for people, and nothing parses one.
package finding

import (
	"cmp"
	"slices"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Code names a kind of finding.
type Code string

// Effect is what a finding does to the result.
type Effect string

// The effects, mildest first.
const (
	Note             Effect = "note"
	NoRecommendation Effect = "no_recommendation"
	NoPass           Effect = "no_pass"
	Invalid          Effect = "invalid"
)

var mildestFirst = []Effect{Note, NoRecommendation, NoPass, Invalid}

// Rank grows with the effect's gravity.
func (e Effect) Rank() int { return slices.Index(mildestFirst, e) }

// AtLeast reports whether the effect is as grave as another.
func (e Effect) AtLeast(other Effect) bool { return e.Rank() >= other.Rank() }

// Kind describes the findings of one code.
type Kind struct {
	Code Code
	// Effect is the gravest that such a finding has. One that changes no outcome is a note.
	Effect Effect
	// Final is set where no plan can accept the finding.
	Final  bool
	Remedy string
}

var kinds []Kind

func define(code Code, effect Effect, remedy string) Code {
	kinds = append(kinds, Kind{Code: code, Effect: effect, Remedy: remedy})
	return code
}

func defineFinal(code Code, effect Effect, remedy string) Code {
	kinds = append(kinds, Kind{Code: code, Effect: effect, Final: true, Remedy: remedy})
	return code
}

// Kinds lists every kind, gravest first.
func Kinds() []Kind { return slices.Clone(kinds) }

// Lookup returns the kind that a code names.
func Lookup(code Code) (Kind, bool) {
	at := slices.IndexFunc(kinds, func(kind Kind) bool { return kind.Code == code })
	if at < 0 {
		return Kind{}, false
	}
	return kinds[at], true
}

// Notice is how an agent reports a finding.
func (c Code) Notice(message string) *pb.Notice { return &pb.Notice{Code: string(c), Message: message} }

// successors holds the codes that stored plans may accept, and that nothing raises any more.
var successors = map[Code]Code{"held_back_output": CoarseChunks}

// Current returns the code that has taken the place of a retired one, and any other as it is.
func Current(code Code) Code { return cmp.Or(successors[code], code) }

// Accepted reports whether a plan accepts a finding about a lane and a metric, either of which may be empty.
func Accepted(accept []*pb.Acceptance, code Code, lane, metric string) bool {
	if kind, _ := Lookup(code); kind.Final {
		return false
	}
	return slices.ContainsFunc(accept, func(a *pb.Acceptance) bool {
		inLane := a.Lane == "" || a.Lane == lane || strings.HasPrefix(lane, a.Lane+"/")
		return Current(Code(a.Code)) == code && inLane && (a.Metric == "" || a.Metric == metric)
	})
}

// Question is what a check asks of a candidate.
type Question string

// The first three say whether two figures can be compared at all.
const (
	SameJob Question = "same_job"
	// FairTest is about the client and the host, and so says nothing against an arm.
	FairTest Question = "fair_test"
	Measured Question = "measured"
	// SoundAnswers and NothingWorse are the questions of the guards.
	SoundAnswers Question = "sound_answers"
	NothingWorse Question = "nothing_worse"
)
