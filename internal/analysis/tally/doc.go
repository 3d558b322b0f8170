// Package tally turns records into samples: each launch's requests in each lane, and the pairs of launches that are
// compared. It counts what happened, and judges nothing.
//
//   - collect.go reads the attempts that count, and evidence.go what the others still hold against an arm.
//   - lanerun.go is one launch in one lane, and facts.go is what is kept of each row.
//   - pairs.go and comparison.go set a candidate's launches against the baseline's; equality.go compares their work.
//   - search.go and capacity.go follow capacity searches.
//   - walk.go compares two answers' logprobs token by token, for divergence.go.
package tally
