// Package gang runs an arm's roles on the nodes of a gang.
//
// The leader calls each node directly, its own included, so a gang needs the controller only to meet. On the leader,
// gang.go holds the nodes together, member.go is the line to one, and deployment.go and ready.go are a launch. On a
// node, serve.go answers the leader and launch.go does its work.
package gang

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/node"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrMemberLeft is wrapped when a member was told to stop, which hands the block back and does not lose it.
var ErrMemberLeft = errors.New("left the gang")

// Gang is a leader's hold on its nodes. A nil one runs no arm, and excuses nothing.
type Gang struct {
	own *node.Node
	// members is by node.
	members []*member
	emitLog func(name string, piece *pb.Log)
	// dismiss ends every call to the nodes, and running waits for what they leave to do.
	dismiss func()
	running sync.WaitGroup

	confirming sync.Mutex
	// confirmedAt is when the last confirmation that succeeded began.
	confirmedAt time.Time

	mu sync.Mutex
	// launch is the latest.
	launch *Deployment
	// measuring is set while a phase sends its load.
	measuring bool
	// lapse is the first time that a node was out of reach in this launch.
	lapse error
	unfit error
}

// Lead joins the gang's nodes, once endpoints has given all of theirs, and checks that they reach each other. Their
// logs go to emitLog. From then on, the loss of a node aborts the leader's own. The caller must call Close.
func Lead(
	ctx context.Context, own *node.Node, endpoints <-chan map[uint32]*pb.NodeEndpoint, emitLog func(string, *pb.Log),
) (*Gang, error) {
	// The nodes are called after ctx has ended too, to stop their processes.
	calls, dismiss := context.WithCancel(context.WithoutCancel(ctx))
	g := &Gang{own: own, emitLog: emitLog, dismiss: dismiss}
	service, ownEndpoint := newService(ctx, own)
	if service != nil {
		g.running.Go(service.run)
		g.dismiss = func() {
			dismiss()
			service.end(errLeaderGone)
		}
	}
	all, err := awaitEndpoints(ctx, own.Assignment, ownEndpoint, endpoints)
	if err == nil {
		err = g.join(ctx, calls, all)
	}
	if err != nil {
		g.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return g, nil
}

func awaitEndpoints(
	ctx context.Context, assignment *pb.Assignment, own *pb.NodeEndpoint, heard <-chan map[uint32]*pb.NodeEndpoint,
) ([]*pb.NodeEndpoint, error) {
	all := make([]*pb.NodeEndpoint, len(assignment.Gang.Nodes))
	all[0] = own
	for slices.Contains(all, nil) {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case known := <-heard:
			for index := 1; index < len(all); index++ {
				all[index] = cmp.Or(all[index], known[uint32(index)])
			}
		}
	}
	return all, nil
}

func (g *Gang) join(ctx, calls context.Context, endpoints []*pb.NodeEndpoint) error {
	gang := g.own.Assignment.Gang
	for index, endpoint := range endpoints {
		m, err := g.dial(calls, uint32(index), endpoint)
		if err != nil {
			return err
		}
		g.members = append(g.members, m)
	}
	err := inParallel(g.members, func(m *member) error {
		peers := map[string]string{}
		for _, other := range g.members {
			if other != m && hasProcesses(gang, m.index) && hasProcesses(gang, other.index) {
				peers[other.name] = endpoints[other.index].Address
			}
		}
		return m.join(ctx, peers)
	})
	if err != nil {
		return err
	}
	return inParallel(g.members, func(m *member) error { return m.check(leaseOf(g.own.Assignment)) })
}

// Close dismisses the nodes, and waits for the leader's own to stop.
func (g *Gang) Close() {
	g.dismiss()
	g.running.Wait()
}

// Runs reports whether an arm has processes on the gang.
func (g *Gang) Runs(arm uint32) bool { return g != nil && len(g.placesOf(arm)) > 0 }

func (g *Gang) placesOf(arm uint32) []*pb.ProcessPlace {
	return g.own.Assignment.Gang.Layouts[arm].Processes
}

func (g *Gang) membersOf(places []*pb.ProcessPlace) (members []*member) {
	for _, index := range nodesOf(places) {
		members = append(members, g.members[index])
	}
	return members
}

// PrepareArm has each of an arm's nodes make its build and look for its programs. Its error is never the arm's.
func (g *Gang) PrepareArm(ctx context.Context, arm uint32) (*pb.ArmFailure, error) {
	failures := make([]*pb.ArmFailure, len(g.members))
	err := inParallel(g.membersOf(g.placesOf(arm)), func(m *member) error {
		response, err := call(ctx, m, m.client.PrepareArm, &pb.PrepareArmRequest{Arm: arm})
		if err != nil {
			return err
		}
		failures[m.index] = m.locate(response.Failure)
		return m.awaitEvent(response.Sequence)
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return cmp.Or(failures...), nil
}

// Confirm asks every node whether it is still sound, and aborts the attempt if one is not. Calls share an answer that
// was asked for after they were made.
func (g *Gang) Confirm() error {
	if g == nil {
		return nil
	}
	asked := time.Now()
	g.confirming.Lock()
	defer g.confirming.Unlock()
	began := time.Now()
	if g.confirmedAt.After(asked) {
		return nil
	}
	err := g.lapsed()
	if err == nil {
		err = inParallel(g.members, func(m *member) error { return m.check(maxSilence) })
	}
	if err != nil {
		g.noteLapse(err)
		g.own.Abort(err)
		return err
	}
	g.confirmedAt = began
	return nil
}

// Excuse returns what in the gang is to blame for a failure of the latest launch in place of its arm, or nil.
func (g *Gang) Excuse(failure error) error {
	if g == nil {
		return nil
	}
	if fault, isHosts := errors.AsType[*nodeError](failure); isHosts {
		return fault
	}
	g.mu.Lock()
	launch := g.launch
	g.mu.Unlock()
	var excuse error
	if launch != nil {
		excuse = inParallel(launch.members, func(m *member) error {
			_, err := call(context.Background(), m, m.client.Excuse, &pb.ExcuseRequest{})
			return err
		})
	}
	// What befell one node first is the cause of what the others say.
	return cmp.Or(g.lapsed(), excuse, g.Confirm())
}

// Unfitness is why one of the nodes can take no further launch, or nil.
func (g *Gang) Unfitness() error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.unfit
}

func (g *Gang) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
}

// noteLapse aborts a phase, whose times may then be the network's. Outside one, it only excuses a failure.
func (g *Gang) noteLapse(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lapse = cmp.Or(g.lapse, err)
	if g.measuring {
		g.own.Abort(err)
	}
}

func (g *Gang) lapsed() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.lapse
}

func leaseOf(assignment *pb.Assignment) time.Duration {
	return max(maxSilence, time.Duration(assignment.LeaseUs)*time.Microsecond)
}

// nodesOf lists the nodes that some processes run on, in order.
func nodesOf(places []*pb.ProcessPlace) (nodes []uint32) {
	for _, place := range places {
		nodes = append(nodes, place.Node)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func hasProcesses(gang *pb.Gang, node uint32) bool {
	return slices.ContainsFunc(gang.Layouts, func(layout *pb.Layout) bool {
		return slices.Contains(nodesOf(layout.Processes), node)
	})
}

// labelOf names a node by its host, and by its agent too where the gang has another node there.
func labelOf(gang *pb.Gang, index uint32) string {
	own := gang.Nodes[index]
	if slices.ContainsFunc(gang.Nodes, func(other *pb.Node) bool { return other != own && other.Host == own.Host }) {
		return fmt.Sprintf("%s-%s", own.Host, own.Members[0].Name)
	}
	return own.Host
}

// inParallel waits for all, and returns the first error in the items' order.
func inParallel[Item any](items []Item, do func(Item) error) error {
	errs := make([]error, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { errs[i] = do(item) })
	}
	all.Wait()
	return cmp.Or(errs...)
}
