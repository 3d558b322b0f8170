package chart

// Bars is a bar for each of some names.
type Bars struct {
	Title, Note string
	Bars        []Bar
}

// Bar is one of them.
type Bar struct {
	Name, Figure, Tone string
	// Percent is of the full width.
	Percent float64
}
