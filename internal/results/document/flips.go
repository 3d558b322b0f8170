package document

// Flips is the checked answers that a candidate changed from right to wrong, and the other way.
type Flips struct {
	Candidate string `json:"candidate"`
	FlipCounts
	// Baseline is the same between the baseline's two launches of each block.
	Baseline FlipCounts `json:"baseline"`
	// The lists hold the first cases, with those that flipped most often in front.
	BrokeCases []FlippedCase `json:"broke_cases"`
	FixedCases []FlippedCase `json:"fixed_cases"`
}

// FlipCounts counts a case once for each pair of launches that both checked it.
type FlipCounts struct {
	Checked int `json:"checked"`
	Broke   int `json:"broke"`
	Fixed   int `json:"fixed"`
}

// FlippedCase is one case over all pairs.
type FlippedCase struct {
	Case  string `json:"case_id"`
	Phase string `json:"phase"`
	Turn  uint32 `json:"turn"`
	FlipCounts
}
