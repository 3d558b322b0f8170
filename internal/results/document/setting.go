package document

// SettingChange is a setting that is the same in all launches of an arm, and differs between the baseline and a candidate.
type SettingChange struct {
	Candidate string `json:"candidate"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Baseline  string `json:"baseline"`
	Value     string `json:"value"`
}
