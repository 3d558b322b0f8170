package process

import "time"

// Usage is what some processes have taken.
type Usage struct {
	// CPU includes that of the children which they have waited for, so it does not fall when one exits.
	CPU time.Duration
	// ResidentBytes counts a page that they share once for each.
	ResidentBytes int
}
