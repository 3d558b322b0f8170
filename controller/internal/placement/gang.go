package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const loopback = "127.0.0.1"

// choice says whether a gang may take an agent, and gives the wait of its seat.
type choice func(*slot) (wait int, allowed bool)

// among allows the agents that pass a test, and takes them as free.
func among(allowed func(*slot) bool) choice {
	return func(s *slot) (int, bool) { return 0, allowed(s) }
}

func anyAgent(*slot) (wait int, allowed bool) { return 0, true }

// form returns the best gang of any GPU model, or nil.
func (d *demand) form(choose choice) *packing {
	var best *packing
	for _, models := range d.modelChoices {
		if p := d.formOf(models, choose); p != nil && (best == nil || p.total().isBelow(best.total())) {
			best = p
		}
	}
	return best
}

func (d *demand) canForm(choose choice) bool {
	return slices.ContainsFunc(d.modelChoices, func(models modelChoice) bool { return d.formOf(models, choose) != nil })
}

// formOf packs the servers, and finds the client a host that they left. If they left none, it keeps them off each of
// the clients' hosts in turn.
func (d *demand) formOf(models modelChoice, choose choice) *packing {
	p := d.pack(seatsOf(d.servers.pooled, choose), models)
	if p == nil || d.clients == nil {
		return p
	}
	clients := seatsOf(d.clients.serving, choose)
	if p.seatClient(clients) {
		return p
	}
	for _, node := range p.nodes {
		if !slices.ContainsFunc(clients, func(client seat) bool { return client.host == node.host }) {
			continue
		}
		others := slices.DeleteFunc(seatsOf(d.servers.pooled, choose), func(s seat) bool { return s.host == node.host })
		if again := d.pack(others, models); again != nil && again.seatClient(clients) {
			return again
		}
	}
	return nil
}

func seatsOf(agents []*slot, choose choice) []seat {
	var seats []seat
	for at, s := range agents {
		if wait, allowed := choose(s); allowed {
			if seats == nil {
				seats = make([]seat, 0, len(agents)-at)
			}
			seats = append(seats, seat{slot: s, wait: wait})
		}
	}
	return seats
}

// seatClient takes the agent with the fewest GPUs on a host that runs no server, and reports whether there was one.
func (p *packing) seatClient(clients []seat) bool {
	for at := range clients {
		s := &clients[at]
		isBetter := p.client == nil || cmp.Or(s.wait-p.client.wait, len(s.gpus)-len(p.client.gpus)) < 0
		if isBetter && !slices.ContainsFunc(p.nodes, func(node *pool) bool { return node.host == s.host }) {
			p.client = s
		}
	}
	return p.client != nil
}

// membersByNode has the leader first.
func (p *packing) membersByNode() [][]*seat {
	var nodes [][]*seat
	if p.client != nil {
		nodes = append(nodes, []*seat{p.client})
	}
	for _, node := range p.nodes {
		nodes = append(nodes, node.members())
	}
	return nodes
}

func (n *pool) members() []*seat {
	var members []*seat
	for at := range n.seats {
		if n.seats[at].taken {
			members = append(members, &n.seats[at])
		}
	}
	return members
}

func (p *packing) members() []*seat { return slices.Concat(p.membersByNode()...) }

// total compares whole gangs.
func (p *packing) total() cost {
	sum := cost{growth: len(p.nodes), spare: p.takenGPUs}
	for _, member := range p.members() {
		sum.wait += member.wait
		sum.agents++
	}
	return sum
}

// gang is nil where one agent runs plain arms by itself.
func (p *packing) gang() *pb.Gang {
	gang := &pb.Gang{}
	nodes := p.membersByNode()
	for _, members := range nodes {
		node := &pb.Node{Host: members[0].host.label, Address: loopback}
		if len(nodes) > 1 {
			node.Address = members[0].Hello.Address
		}
		for _, s := range members {
			member := &pb.Member{AgentId: s.Id, Name: s.Hello.Name, BootId: s.Hello.BootId, Gpus: s.gpus}
			node.Members = append(node.Members, member)
		}
		gang.Nodes = append(gang.Nodes, node)
	}
	switch {
	case roles.UsedBy(p.schedule):
		gang.Layouts = p.layouts(len(nodes) - len(p.nodes))
	case len(nodes[0]) == 1:
		return nil
	}
	return gang
}

// layouts numbers the servers' nodes from firstNode.
func (p *packing) layouts(firstNode int) []*pb.Layout {
	layouts := make([]*pb.Layout, len(p.schedule.Arms))
	for index := range layouts {
		layouts[index] = &pb.Layout{Processes: make([]*pb.ProcessPlace, len(p.places[index]))}
	}
	for _, arm := range p.arms {
		for at, each := range arm.processes {
			placed := p.places[arm.index][at]
			if each.wholeNode {
				placed = p.largestNode(p.models[each.class.index])
			}
			layouts[arm.index].Processes[each.index] = &pb.ProcessPlace{
				Role:    each.role.Name,
				Replica: each.replica,
				Rank:    each.rank,
				Node:    uint32(firstNode + slices.Index(p.nodes, placed.pool)),
				Gpus:    placed.uuids(),
			}
		}
	}
	return layouts
}

// largestNode is all of the gang's GPUs of a model on the node that has most of them.
func (p *packing) largestNode(model string) place {
	var largest place
	for _, node := range p.nodes {
		whole := place{pool: node}
		for _, s := range node.members() {
			if s.model == model {
				whole.gpus = append(whole.gpus, gpuRange{of: s.slot, upTo: len(s.gpus)})
			}
		}
		if len(whole.uuids()) > len(largest.uuids()) {
			largest = whole
		}
	}
	return largest
}

// uuids are in the order of the GPUs' indices.
func (p place) uuids() []string {
	var gpus []*pb.Gpu
	for _, some := range p.gpus {
		gpus = append(gpus, some.of.gpus[some.from:some.upTo]...)
	}
	slices.SortStableFunc(gpus, func(a, b *pb.Gpu) int { return cmp.Compare(a.Index, b.Index) })
	var uuids []string
	for _, gpu := range gpus {
		uuids = append(uuids, gpu.Uuid)
	}
	return uuids
}

// labels are those of the servers' first agent, since results are grouped by where the servers ran, not the client.
func (p *packing) labels() map[string]string {
	if len(p.nodes) == 0 {
		return p.client.Hello.Labels
	}
	labels := maps.Clone(p.nodes[0].members()[0].Hello.Labels)
	if model := p.nameOf(p.models); model != "" {
		labels[experiment.GPUModelLabel] = model
	}
	return labels
}
