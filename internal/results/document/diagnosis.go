package document

import "slices"

// Diagnosis says why the arms differ. It never changes a verdict.
type Diagnosis struct {
	// Causes holds what is stated: each is a time that changed, with a part or a counter that did so too.
	Causes []Cause `json:"causes"`
	// Time splits the change in a request's mean time. The parts of one lane and candidate add up to that in e2e.
	Time     []TimeChange    `json:"time"`
	Changes  []SettingChange `json:"changes"`
	Counters []CounterChange `json:"counters"`
	Kernels  []Kernel        `json:"kernels"`
	// InContainer holds the letters of the arms whose processes a container hid.
	InContainer []string `json:"in_container,omitempty"`
	// Notes says what could not be seen, and why.
	Notes []string `json:"notes"`
}

// Part is a stretch of a request's time.
type Part string

// The engine's counters give the first three, and outside is the rest: the network, a router, the front end, the
// client. An engine that does not time its queue leaves that in the rest. Without counters there are the last two.
const (
	PartQueue            Part = "queue"
	PartPrefill          Part = "prefill"
	PartDecode           Part = "decode"
	PartOutside          Part = "outside"
	PartQueueOrOutside   Part = "queue_or_outside"
	PartBeforeFirstToken Part = "before_first_token"
	PartAfterFirstToken  Part = "after_first_token"
	// PartEndToEnd is the whole.
	PartEndToEnd Part = "e2e"
)

// PartChange is how the mean time of requests in one part differs from the baseline's, in seconds.
type PartChange struct {
	Part     Part   `json:"part"`
	Baseline Number `json:"baseline_seconds"`
	Change   Number `json:"change_seconds"`
	Low      Number `json:"low"`
	High     Number `json:"high"`
}

// IsClear reports whether the interval excludes zero.
func (p PartChange) IsClear() bool { return p.Low > 0 || p.High < 0 }

// Explains reports whether the part clearly moved the way that its total did.
func (p PartChange) Explains(total PartChange) bool { return p.IsClear() && p.Change*total.Change > 0 }

// TimeChange is one part of a candidate's requests in one lane.
type TimeChange struct {
	Lane      string `json:"lane"`
	Candidate string `json:"candidate"`
	PartChange
}

// CounterChange is a counter or a gauge that moved beyond chance.
type CounterChange struct {
	Lane      string `json:"lane"`
	Candidate string `json:"candidate"`
	// Name is that of an indicator, or else the engine's own name of a counter, which is then given for one request, or
	// of a histogram, which is given as its mean.
	Name string `json:"name"`
	// Process is a role or a replica, in an arm that has several.
	Process  string `json:"process,omitempty"`
	Baseline Number `json:"baseline"`
	Value    Number `json:"value"`
	// Low and High bound Value − Baseline.
	Low  Number `json:"low"`
	High Number `json:"high"`
}

// Cause says where a clear change in a candidate's time comes from.
type Cause struct {
	Lane      string `json:"lane"`
	Candidate string `json:"candidate"`
	// FirstProbe is set in a lane that searches, whose launches have only that probe's load in common.
	FirstProbe bool `json:"first_probe,omitempty"`
	// Total is end to end, or before or after the first token. Parts add up to it, if it can be split.
	Total PartChange   `json:"total"`
	Parts []PartChange `json:"parts"`
	// Upstream holds the later parts that grew or shrank with a queue, and may be why it did.
	Upstream []PartChange `json:"upstream,omitempty"`
	// Counters holds those that moved in a way that would give this change.
	Counters []CounterChange `json:"counters"`
}

// Explanation is what can be stated of one candidate.
type Explanation struct {
	Causes  []Cause         `json:"causes,omitempty"`
	Changes []SettingChange `json:"changes,omitempty"`
	// InContainer is set where one hid the processes of the candidate or the baseline, so Changes may lack the cause.
	InContainer bool `json:"in_container,omitempty"`
}

// Of keeps what is about one candidate.
func (d *Diagnosis) Of(candidate string) (e Explanation) {
	if d == nil {
		return e
	}
	e.Causes = slices.DeleteFunc(slices.Clone(d.Causes), func(c Cause) bool { return c.Candidate != candidate })
	e.Changes = slices.DeleteFunc(slices.Clone(d.Changes), func(c SettingChange) bool {
		return c.Candidate != candidate
	})
	e.InContainer = slices.Contains(d.InContainer, "A") || slices.Contains(d.InContainer, candidate)
	return e
}

// In keeps the causes of one lane.
func (e Explanation) In(lane string) Explanation {
	e.Causes = slices.DeleteFunc(slices.Clone(e.Causes), func(c Cause) bool { return c.Lane != lane })
	return e
}
