package check

import "sync"

// mostCached bounds the memory of a dataset whose cases each bring a pattern or schema of their own.
const mostCached = 4096

// compiled remembers what each source compiled to. Cases are checked as they are drawn, so one is ready before the
// first answer comes, and takes no CPU time from the load.
type compiled[T any] struct {
	compile  func(source string) (*T, error)
	mu       sync.Mutex
	bySource map[string]*T
}

func (c *compiled[T]) get(source string) (*T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.bySource[source]; known != nil {
		return known, nil
	}
	made, err := c.compile(source)
	if err != nil {
		return nil, err
	}
	if c.bySource == nil || len(c.bySource) >= mostCached {
		c.bySource = map[string]*T{}
	}
	c.bySource[source] = made
	return made, nil
}
