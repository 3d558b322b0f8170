package placement

import (
	"cmp"
	"slices"
)

// maxRetries bounds the search for a packing. The first choices nearly always fit, if anything does.
const maxRetries = 200

// packing is a gang in the making. Its arms run one after another, so each is packed by itself, into the agents that
// the arms before it took and as few others as will do.
type packing struct {
	*demand
	models modelChoice
	pools  []pool
	// nodes holds the pools with an agent in the gang, in the order in which they joined.
	nodes []*pool
	// takenGPUs counts the GPUs of the gang's agents.
	takenGPUs int
	// places is by the index of an arm, and then in the order of its armDemand.
	places  [][]place
	retries int
	// client is nil unless the client is apart.
	client *seat
}

// pool is the agents that could be one node.
type pool struct {
	seats []seat
	host  *host
}

// seat is an agent that a packing may take.
type seat struct {
	*slot
	// wait is 0 if it is free, and else grows with the blocks that must end first.
	wait  int
	taken bool
	// used counts the GPUs that the arm being packed has of it.
	used int
}

// place is where one process runs.
type place struct {
	pool *pool
	gpus []gpuRange
}

// gpuRange is some of an agent's GPUs.
type gpuRange struct {
	of         *slot
	from, upTo int
}

// pack returns nil if the seats, which are by pool, cannot hold every arm. It takes them over.
func (d *demand) pack(seats []seat, models modelChoice) *packing {
	p := &packing{demand: d, models: models, places: make([][]place, len(d.schedule.Arms)), retries: maxRetries}
	gpus, first := 0, 0
	for at := range seats {
		gpus += len(seats[at].gpus)
		if at+1 == len(seats) || seats[at+1].pool != seats[at].pool {
			p.pools = append(p.pools, pool{seats: seats[first : at+1], host: seats[at].host})
			first = at + 1
		}
	}
	if gpus < d.gpus {
		return nil
	}
	for _, arm := range d.arms {
		for _, node := range p.nodes {
			for at := range node.seats {
				node.seats[at].used = 0
			}
		}
		p.places[arm.index] = make([]place, len(arm.processes))
		if !p.placeFrom(0, arm.processes, p.places[arm.index]) {
			return nil
		}
	}
	return p
}

// placeFrom places the processes from one on, and takes a choice back if the rest do not fit after it.
func (p *packing) placeFrom(at int, processes []process, places []place) bool {
	if at == len(processes) {
		return true
	}
	next := &processes[at]
	earlierRanks := places[at-int(next.rank) : at]
	var tried []*pool
	isOpen := func(candidate *pool) bool {
		return !slices.Contains(tried, candidate) &&
			!slices.ContainsFunc(earlierRanks, func(rank place) bool { return rank.pool.host == candidate.host })
	}
	for ; p.retries > 0; p.retries-- {
		chosen := p.bestPool(next, isOpen)
		if chosen == nil {
			return false
		}
		seats, nodes, takenGPUs := slices.Clone(chosen.seats), p.nodes, p.takenGPUs
		places[at] = p.put(next, chosen)
		if p.placeFrom(at+1, processes, places) {
			return true
		}
		copy(chosen.seats, seats)
		p.nodes = nodes
		p.takenGPUs = takenGPUs
		tried = append(tried, chosen)
	}
	return false
}

// cost ranks the pools that have room for a process. Less is better, and an earlier field counts for more.
type cost struct {
	// wait grows with what must become free first.
	wait int
	// growth is 0 if the gang's agents have room, 1 if one of its nodes must grow, and 2 for a new node.
	growth int
	// leftOver counts the GPUs that the gang will then have to find on other hosts.
	leftOver int
	// agents is about how many more the gang will take here.
	agents int
	// spare counts the GPUs that it will leave here. The tightest fit keeps whole hosts for gangs that need them.
	spare int
}

func (c cost) isBelow(other cost) bool {
	return cmp.Or(c.wait-other.wait, c.growth-other.growth, c.leftOver-other.leftOver, c.agents-other.agents,
		c.spare-other.spare) < 0
}

// bestPool prefers the gang's first nodes, so that the arms overlap and a router is beside the leader.
func (p *packing) bestPool(next *process, isOpen func(*pool) bool) *pool {
	var best *pool
	var least cost
	consider := func(candidate *pool) {
		if c, fits := p.costOf(next, candidate); fits && (best == nil || c.isBelow(least)) && isOpen(candidate) {
			best = candidate
			least = c
		}
	}
	for _, node := range p.nodes {
		consider(node)
	}
	if best != nil && least.wait == 0 {
		return best
	}
	for at := range p.pools {
		consider(&p.pools[at])
	}
	return best
}

// roomFor counts the GPUs that a process could have of a seat. One that needs none has room on any, which counts as 1.
func (p *packing) roomFor(next *process, s *seat) int {
	switch {
	case !next.class.admits(s.slot):
		return 0
	case next.gpus == 0:
		return 1
	case s.model != p.models[next.class.index]:
		return 0
	}
	return len(s.gpus) - s.used
}

// wanted is how many more GPUs the gang would take of one host, given that a process still needs some.
func (p *packing) wanted(needed int) int {
	return max(needed, min(p.gpusOnOneHost, p.gpus-p.takenGPUs))
}

func (p *packing) costOf(next *process, candidate *pool) (c cost, fits bool) {
	var room, inGang, free, largest, owned, longestWait int
	c.growth = 2
	for at := range candidate.seats {
		s := &candidate.seats[at]
		has := p.roomFor(next, s)
		room += has
		owned += len(s.gpus)
		largest = max(largest, has)
		longestWait = max(longestWait, s.wait)
		if s.taken {
			c.growth = 1
			inGang += has
		} else if s.wait == 0 {
			free += has
		}
	}
	needed := max(1, next.gpus)
	if inGang >= needed || room < needed {
		return cost{}, inGang >= needed
	}
	c.wait = max(0, needed-inGang-free) * longestWait
	if next.gpus == 0 {
		c.spare = owned
		return c, true
	}
	wanted := p.wanted(needed)
	c.leftOver = max(0, wanted-room/needed*needed)
	c.agents = (min(wanted, room) + largest - 1) / largest
	c.spare = max(0, room-wanted)
	return c, true
}

// put gives a process GPUs of a pool that has room for it.
func (p *packing) put(next *process, chosen *pool) place {
	if !slices.Contains(p.nodes, chosen) {
		p.nodes = append(p.nodes, chosen)
	}
	placed := place{pool: chosen}
	if next.gpus == 0 {
		p.takeSeat(next, chosen, 0)
	}
	for needed := next.gpus; needed > 0; {
		s := p.takeSeat(next, chosen, p.wanted(needed))
		count := min(needed, len(s.gpus)-s.used)
		placed.gpus = append(placed.gpus, gpuRange{of: s.slot, from: s.used, upTo: s.used + count})
		s.used += count
		needed -= count
	}
	return placed
}

// takeSeat returns an agent of the gang that has room. Failing that it adds the smallest that has all the GPUs wanted,
// or else the largest.
func (p *packing) takeSeat(next *process, from *pool, wanted int) *seat {
	var best *seat
	var least cost
	for at := range from.seats {
		s := &from.seats[at]
		if p.roomFor(next, s) == 0 {
			continue
		}
		if s.taken {
			return s
		}
		c := cost{wait: s.wait, leftOver: max(0, wanted-len(s.gpus)), spare: len(s.gpus)}
		if best == nil || c.isBelow(least) {
			best = s
			least = c
		}
	}
	best.taken = true
	p.takenGPUs += len(best.gpus)
	return best
}
