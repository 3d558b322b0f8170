package measure

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// replica is one of an arm with roles.
type replica struct {
	roles.Replica
	server *engine.Server
	// serves is set once it has answered a request.
	serves bool
}

// role is the replicas of one.
type role struct {
	*pb.ArmRole
	replicas []*replica
}

// meetReplicas gives each replica a server. The first that takes the load is the session's own, and is probed for all.
func (s *Session) meetReplicas() error {
	for _, spec := range s.schedule.Arms[s.Launch.Arm].Roles {
		r := &role{ArmRole: spec}
		for _, place := range s.Replicas {
			if place.Role.Name != spec.Name {
				continue
			}
			server, err := engine.New(s.endpointsOf(place), s.block.omitted, s.block.Abort)
			if err != nil {
				return err
			}
			r.replicas = append(r.replicas, &replica{Replica: place, server: server})
		}
		s.roles = append(s.roles, r)
		if r.Serves {
			s.server = r.replicas[0].server
			s.peers = r.replicas[1:]
		}
	}
	for _, r := range s.roles {
		if !r.Serves && r.mayBeEngine() {
			s.server.Workers = append(s.server.Workers, r.replicas[0].server)
		}
	}
	for _, peer := range s.peers {
		peer.server.Workers = s.server.Workers
	}
	return nil
}

// mayBeEngine leaves out a role whose readiness suggests that it speaks no HTTP, so that it cannot delay a start-up.
func (r *role) mayBeEngine() bool {
	return r.Engine != "" || r.Ready.GetPage() != "" || r.Ready.GetLogPattern() != ""
}

// endpointsOf is the arm as if it were one replica alone. Its own pages are paths, which are the same in every launch.
func (s *Session) endpointsOf(place roles.Replica) *pb.Arm {
	arm := proto.CloneOf(s.Endpoints)
	arm.Url = place.URL
	arm.Roles = []*pb.ArmRole{place.Role}
	arm.Ready = asPath(arm.Ready, s.Endpoints.Url)
	arm.Metrics = nil
	for _, page := range place.Metrics {
		arm.Metrics = append(arm.Metrics, asPath(page, place.URL))
	}
	arm.Counters = map[string]string{}
	maps.Copy(arm.Counters, s.Endpoints.Counters)
	maps.Copy(arm.Counters, place.Role.Counters)
	arm.Engine = place.Role.Engine
	if place.Role.Serves {
		arm.Engine = cmp.Or(arm.Engine, s.Endpoints.Engine)
	} else {
		// These are the router's.
		arm.Model = ""
		arm.BasePath = ""
	}
	return arm
}

func asPath(address, server string) string {
	if path, isOwn := strings.CutPrefix(address, server+"/"); isOwn {
		return "/" + path
	}
	return address
}

// checkPeers asks the further replicas that take the load, and names the first that fails.
func (s *Session) checkPeers(check func(*replica) error) error {
	for _, peer := range s.peers {
		if err := check(peer); err != nil {
			return fmt.Errorf("%s: %w", peer.Name, err)
		}
	}
	return nil
}

func (s *Session) checkPeerServes(ctx context.Context, peer *replica) error {
	if peer.serves {
		return nil
	}
	peer.server.Model = s.server.Model
	err := s.checkServes(ctx, peer.server)
	peer.serves = err == nil
	return err
}

// spreadLoad comes once the server has been probed.
func (s *Session) spreadLoad() {
	s.takers = []*engine.Server{s.server}
	for _, peer := range s.peers {
		s.takers = append(s.takers, s.server.At(peer.server))
	}
}

func (s *Session) transport() (clients load.Direct) {
	for _, taker := range s.takers {
		clients = append(clients, taker.Client)
	}
	return clients
}

// takerNames is nil where one server takes all the load.
func (s *Session) takerNames() (names []string) {
	at := slices.IndexFunc(s.roles, func(r *role) bool { return r.Serves && len(r.replicas) > 1 })
	if at < 0 {
		return nil
	}
	for _, taker := range s.roles[at].replicas {
		names = append(names, taker.Name)
	}
	return names
}

// closeCalls closes the connections of untimed calls.
func (s *Session) closeCalls() {
	s.server.CloseIdle()
	for _, r := range s.roles {
		for _, each := range r.replicas {
			each.server.CloseIdle()
		}
	}
}

// closeStreams closes the connections that the load has kept.
func (s *Session) closeStreams() {
	for _, taker := range s.takers {
		taker.Client.CloseIdle()
	}
}
