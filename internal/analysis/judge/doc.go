// Package judge decides gates, verdicts, recommendations and when to stop. Of each candidate it asks three questions:
// was it the same job, are the answers sound, and is anything worse that a user feels? Every rule is a row of the table
// in checks.go, which studies, histories and comparisons ask too.
//
//   - verdict.go puts it all together, from validity.go, gates.go, guards.go and recommendation.go.
//   - confounders.go sizes the bias that a difference between the arms' jobs may give a figure.
//   - stopping.go decides at an interim analysis whether to go on.
//   - notes.go and lanenotes.go raise the findings that no check does.
//   - screen.go scores single launches for tune, and unpaired.go checks totals for compare.
package judge
