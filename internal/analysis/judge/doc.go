// Package judge decides gates, verdicts, recommendations and when to stop. Of each candidate it asks three questions:
// was it the same job, are the answers sound, and is anything worse that a user feels? Every rule is a row of the table
// in checks.go, which studies, histories and comparisons ask too.
package judge
