package document

// Diagnosis says why the arms differ. No verdict depends on it.
type Diagnosis struct {
	// Changes holds what really ran, where it differs between the arms.
	Changes []RunChange `json:"changes"`
	// Notes say what could not be seen, and why.
	Notes []DiagnosisNote `json:"notes,omitempty"`
}

// DiagnosisNote is a gap in a diagnosis. Lane is empty where it holds for all.
type DiagnosisNote struct {
	Candidate string `json:"candidate"`
	Lane      string `json:"lane,omitempty"`
	Message   string `json:"message"`
}
