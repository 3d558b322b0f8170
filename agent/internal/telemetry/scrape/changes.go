package scrape

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxNames bounds what a record keeps.
const maxNames = 2000

// roleSuffixes gives the endings that a role's counter may have, each with the ending that the role then takes.
var roleSuffixes = map[string]string{"": "", "_total": "", "_sum": "", "_count": metric.CountSuffix}

func newCounters() *pb.Counters {
	return &pb.Counters{Changes: map[string]float64{}, Roles: map[string]float64{}, Work: map[string]float64{}}
}

// changes sums the pages that both samples have, since the processes of one arm count as one server. It is nil where
// there is none.
func (s *Scraper) changes(before, after Sample) *pb.Counters {
	changed, lost := values{}, Sample{}
	for _, address := range s.Addresses {
		if before[address] == nil || after[address] == nil {
			lost[address] = s.latest[address]
			continue
		}
		for key, value := range after[address] {
			// A labelled series does not exist until it first moves.
			changed[key] += value - before[address][key]
		}
	}
	if len(changed) == 0 {
		return nil
	}
	counters := newCounters()
	for key, change := range changed {
		if change != 0 && s.isWork(key.name) && len(counters.Work) < maxNames {
			counters.Work[key.String()] += change
		}
	}
	byName := changed.byName()
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if byName[name] > 0 && len(counters.Changes) < maxNames {
			counters.Changes[name] = byName[name]
		}
	}
	counters.Roles = s.rolesOf(changed, byName, lost)
	s.addFailedTransfers(counters.Roles, byName)
	return counters
}

// rolesOf leaves out a role that a lost page shared, since the other pages have only a part of it.
func (s *Scraper) rolesOf(changed values, byName map[string]float64, lost Sample) map[string]float64 {
	roles := map[string]float64{}
	for role, written := range s.Names.Roles {
		if lost.Has(written) {
			continue
		}
		selector, _ := dialect.ParseSelector(written)
		for name, change := range changed.selected(written) {
			roles[role+roleSuffixes[strings.TrimPrefix(name, selector.Name)]] = change
		}
	}
	if len(roles) == 0 {
		// Without the engine's other counters, this is some other page, such as a router's.
		return roles
	}
	for _, role := range s.Names.ZeroUntilFirst {
		if _, reported := roles[role]; !reported && !lost.Has(s.Names.Roles[role]) {
			roles[role] = 0
		}
	}
	_, countsCached := roles[metric.RoleCachedTokens]
	lookups, countsLookups := byName[s.Names.CacheLookups]
	if prompt := roles[metric.RoleCacheQueries]; !countsCached && countsLookups && prompt > 0 && lookups <= prompt {
		roles[metric.RoleCachedTokens] = byName[s.Names.CacheHits]
	}
	return roles
}

// addFailedTransfers sums the counters that engines have for them, unless the plan names one.
func (s *Scraper) addFailedTransfers(roles, byName map[string]float64) {
	for name, change := range byName {
		if s.Names.Roles[metric.RoleFailedTransfers] == "" && dialect.CountsFailedTransfers(name) {
			roles[metric.RoleFailedTransfers] += change
		}
	}
}

func (s *Scraper) isWork(name string) bool {
	return slices.ContainsFunc(s.Names.Work, func(pattern string) bool {
		matched, err := path.Match(pattern, name)
		return matched && err == nil
	})
}

// Add sums the changes of more into total, which may be nil.
func Add(total, more *pb.Counters) *pb.Counters {
	if more == nil {
		return total
	}
	if total == nil {
		total = newCounters()
	}
	addTo(total.Changes, more.Changes)
	addTo(total.Roles, more.Roles)
	addTo(total.Work, more.Work)
	for name, ofReplica := range more.Replicas {
		if total.Replicas == nil {
			total.Replicas = map[string]*pb.Counters{}
		}
		total.Replicas[name] = Add(total.Replicas[name], ofReplica)
	}
	total.Unsettled = total.Unsettled || more.Unsettled
	return total
}

func addTo[Key comparable](total, more map[Key]float64) {
	for key, value := range more {
		total[key] += value
	}
}
