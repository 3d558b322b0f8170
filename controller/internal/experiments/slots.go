package experiments

import "context"

// urgency says how soon an analysis is wanted.
type urgency int

const (
	forReport urgency = iota
	forInterim
	forVerdict
)

// slots bounds the analyses that run at once, and so their memory. An analysis takes a slot of its own urgency and of
// each higher one. There is one more of each than of the one below, so that no amount of work can hold up all of what
// is more urgent: of 3 analyses, at most 2 are not final, and at most 1 is for a reader.
type slots [forVerdict + 1]chan struct{}

func newSlots() (s slots) {
	for level := range s {
		s[level] = make(chan struct{}, level+1)
	}
	return s
}

// run calls analyze once it has its slots.
func (s slots) run(ctx context.Context, level urgency, analyze func() error) error {
	for _, slot := range s[level:] {
		select {
		case slot <- struct{}{}:
			defer func() { <-slot }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return analyze()
}

type readerKey struct{}

// ForReader marks the context of a call that only shows a study, so that its analyses wait as reports do.
func ForReader(ctx context.Context) context.Context { return context.WithValue(ctx, readerKey{}, true) }

func urgencyOfStudy(ctx context.Context) urgency {
	if ctx.Value(readerKey{}) != nil {
		return forReport
	}
	return forInterim
}
