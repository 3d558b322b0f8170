package report

// Headline is the result in a sentence or two of plain text, for a message that has room for no more.
func (r Report) Headline() string { return r.build(short).Headline }
