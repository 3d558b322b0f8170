package document

// Kernel is the change in the time that one operation, or one kind of them, takes in a step.
type Kernel struct {
	Candidate string `json:"candidate"`
}
