package document

// RunChange is something that was the same in all of an arm's launches, and differs between a candidate and the
// baseline. It is a fact, and no proven cause.
type RunChange struct {
	Candidate string `json:"candidate"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Baseline  string `json:"baseline"`
	Value     string `json:"value"`
}

// String is the change in a few words, such as "max_num_seqs 16 → 2".
func (c RunChange) String() string { return c.Name + " " + c.Baseline + " → " + c.Value }
