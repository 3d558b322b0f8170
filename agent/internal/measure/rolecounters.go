package measure

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/scrape"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// findRoleCounters chooses the pages of a deployment, and returns what to do about those that are missing.
func (s *Session) findRoleCounters(ctx context.Context) (missing []string) {
	groups := make([]scrape.Group, len(s.roles))
	advice := make([]string, len(s.roles))
	var all sync.WaitGroup
	for i, r := range s.roles {
		seen := s.block.countersSeen[seenCounters{arm: s.Launch.Arm, role: r.Name}]
		all.Go(func() { groups[i], advice[i] = r.findCounters(ctx, seen) })
	}
	all.Wait()
	for i, r := range s.roles {
		if r.Serves && len(r.Metrics) == 0 && passesOn(ctx, groups[i], slices.Concat(groups...)) {
			continue
		}
		s.scrapers = append(s.scrapers, groups[i]...)
		s.block.countersSeen[seenCounters{arm: s.Launch.Arm, role: r.Name}] = len(groups[i]) > 0
		if advice[i] != "" && (!r.Serves || len(r.Metrics) > 0 || len(s.roles) == 1) {
			missing = append(missing, fmt.Sprintf("role %s gives none: %s", r.Name, advice[i]))
		}
	}
	return missing
}

// findCounters returns a scraper for each replica, if the role names pages or has an engine's counters. The advice is
// for a role that should give figures, and does not.
func (r *role) findCounters(ctx context.Context, seenBefore bool) (group scrape.Group, advice string) {
	first := r.replicas[0].server
	expected := len(r.Metrics) > 0 || seenBefore
	if !r.Serves {
		first.IdentifyWorker(ctx, nil)
	}
	if !expected {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, engine.AskTimeout)
		defer cancel()
	}
	defaults, _ := first.MetricsPages(ctx)
	for _, each := range r.replicas {
		scraper := &scrape.Scraper{
			Get: each.server.Get, Peek: each.server.Peeker(), Addresses: defaults, Expected: expected,
			Replica: each.Name, Role: r.Name,
		}
		if len(r.Metrics) > 0 {
			scraper.Addresses, _ = each.server.MetricsPages(ctx)
		}
		group = append(group, scraper)
	}
	group.Read(ctx)
	names := first.CounterNames(func(name string) bool {
		// A replica that has served nothing yet may lack some.
		return slices.ContainsFunc(group, func(s *scrape.Scraper) bool { return s.Idle.Has(name) })
	})
	for _, scraper := range group {
		scraper.Names = names
	}
	switch {
	case slices.ContainsFunc(group, (*scrape.Scraper).HasRoles):
		for _, scraper := range group {
			scraper.Expected = true
		}
		return group, ""
	case len(r.Counters) > 0:
		advice = "its pages have none of those that its counters name"
	case len(defaults) > 0 && len(r.Metrics) == 0:
		advice = first.Dialect.CountersAdvice
	}
	if !expected {
		return nil, advice
	}
	return group, advice
}

// passesOn reports whether a role's page is really a worker's, as it is behind a proxy that forwards every path.
func passesOn(ctx context.Context, front, all scrape.Group) bool {
	if len(front) == 0 || len(front) == len(all) {
		return false
	}
	all.Settle(ctx, scrape.Work{})
	return slices.ContainsFunc(all, func(worker *scrape.Scraper) bool {
		return worker.Role != front[0].Role && front[0].Idle.Repeats(worker.Idle, front[0].Names)
	})
}

// roleChanges is what one role counted.
type roleChanges struct {
	*pb.ArmRole
	// sum is nil unless all of its replicas were read.
	sum *pb.Counters
	// read is set if any was.
	read bool
}

// ofArm gives the arm, besides its replicas' counters, those of the role that speaks for it.
func (s *Session) ofArm(changes *pb.Counters, done scrape.Work) *pb.Counters {
	if len(changes.GetReplicas()) == 0 {
		return changes
	}
	arm := &pb.Counters{Replicas: map[string]*pb.Counters{}, Unsettled: changes.Unsettled}
	var all *pb.Counters
	var byRole []roleChanges
	for _, r := range s.roles {
		byRole = append(byRole, r.changesIn(changes))
	}
	for name, ofReplica := range changes.Replicas {
		all = scrape.Add(all, ofReplica)
		arm.Replicas[name] = &pb.Counters{Roles: ofReplica.Roles}
		if len(changes.Replicas) <= maxDetailedReplicas {
			arm.Replicas[name].Changes = ofReplica.Changes
		}
	}
	own := speakerOf(byRole, done)
	if len(s.Endpoints.Metrics) > 0 {
		own = changes
		all = changes
	}
	arm.Roles = own.GetRoles()
	arm.Changes = own.GetChanges()
	arm.Work = all.Work
	return arm
}

// maxDetailedReplicas bounds a record. More replicas than this keep only the counters that give figures.
const maxDetailedReplicas = 64

func (r *role) changesIn(changes *pb.Counters) roleChanges {
	total := roleChanges{ArmRole: r.ArmRole}
	whole := true
	for _, each := range r.replicas {
		ofReplica := changes.Replicas[each.Name]
		total.sum = scrape.Add(total.sum, ofReplica)
		total.read = total.read || len(ofReplica.GetRoles()) > 0
		whole = whole && ofReplica != nil
	}
	if !whole {
		total.sum = nil
	}
	return total
}

// speakerOf returns the counters that describe the arm's requests from start to end, or nil. They are those of the
// role that takes the load, or else of the only one that worked behind it: prefill and decode each see a part.
func speakerOf(all []roleChanges, done scrape.Work) *pb.Counters {
	var front *pb.Counters
	frontComputes := false
	var workers []roleChanges
	hasUnread := false
	for _, r := range all {
		switch {
		case r.Serves:
			front = r.sum
			frontComputes = r.Gpus > 0
		case r.mayHaveWorked():
			workers = append(workers, r)
		case !r.read:
			hasUnread = true
		}
	}
	if frontComputes && slices.ContainsFunc(workers, func(r roleChanges) bool { return r.read }) {
		// Such as a decode worker that calls on prefill by itself.
		return nil
	}
	if givesFigures(front) || len(workers) != 1 {
		return front
	}
	if share, known := done.ShareIn(workers[0].sum); known && share < 1 && hasUnread {
		// The rest went to a role that has no counters.
		return front
	}
	return cmp.Or(workers[0].sum, front)
}

func (r roleChanges) mayHaveWorked() bool {
	if !r.read {
		return r.Gpus > 0
	}
	return r.sum == nil || slices.Max(slices.Collect(maps.Values(r.sum.Roles))) > 0
}

// givesFigures is false for a router's page that only counts what passes through.
func givesFigures(counters *pb.Counters) bool {
	for role := range counters.GetRoles() {
		if role != metric.RoleRequests && role != metric.RoleOutputTokens {
			return true
		}
	}
	return false
}
