package document

// Diagnosis says why the arms differ. It never changes a verdict.
type Diagnosis struct {
	Changes []SettingChange `json:"changes"`
	Kernels []Kernel        `json:"kernels"`
	// Notes says what could not be seen, and why.
	Notes []string `json:"notes"`
}
