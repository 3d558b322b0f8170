package lifecycle

import "sync"

// Owners counts the commands that run each local job's agents. The zero value is ready to use.
type Owners struct {
	mu     sync.Mutex
	counts map[string]int
}

// Own says that a command is running a job's agents, until release is called. It takes a whole id.
func (o *Owners) Own(id string) (release func()) {
	o.count(id, +1)
	return func() { o.count(id, -1) }
}

func (o *Owners) count(id string, change int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts == nil {
		o.counts = map[string]int{}
	}
	o.counts[id] += change
	if o.counts[id] == 0 {
		delete(o.counts, id)
	}
}

func (o *Owners) isOwned(id string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.counts[id] > 0
}
