package report

import "strings"

// Headline is the decision, the result and any reasons in plain text, for a message that has room for no more.
func (r Report) Headline() string {
	p := r.build(short)
	return strings.Join(append([]string{p.Decision + ".", p.Headline}, p.Why...), " ")
}
