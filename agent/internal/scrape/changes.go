package scrape

import (
	"maps"
	"path"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxNames bounds what a record keeps.
const maxNames = 2000

// roleSuffixes gives the endings that a role's counter may have, each with the ending that the role then takes.
var roleSuffixes = map[string]string{"": "", "_total": "", "_sum": "", "_count": metric.CountSuffix}

func newCounters() *pb.Counters {
	return &pb.Counters{Changes: map[string]float64{}, Roles: map[string]float64{}, Work: map[string]float64{}}
}

// changes returns nil if a counter fell, since the server must then have restarted a part of itself.
func (s *Scraper) changes(before, after Sample) *pb.Counters {
	counters := newCounters()
	byName := map[string]float64{}
	for key, value := range after {
		// A labelled series does not exist until it first moves.
		change := value - before[key]
		byName[key.name] += change
		if change != 0 && s.isWork(key.name) && len(counters.Work) < maxNames {
			counters.Work[key.String()] = change
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if byName[name] > 0 && len(counters.Changes) < maxNames {
			counters.Changes[name] = byName[name]
		}
	}
	for role, name := range s.Roles {
		for suffix, roleSuffix := range roleSuffixes {
			change, reported := byName[name+suffix]
			if change < 0 {
				return nil
			}
			if reported {
				counters.Roles[role+roleSuffix] = change
			}
		}
	}
	s.fillZeroRoles(counters.Roles)
	return counters
}

func (s *Scraper) fillZeroRoles(roles map[string]float64) {
	if len(roles) == 0 {
		// Without the engine's other counters, this is some other page, such as a router's.
		return
	}
	for _, role := range s.ZeroRoles {
		if _, reported := roles[role]; !reported {
			roles[role] = 0
		}
	}
}

func (s *Scraper) isWork(name string) bool {
	return slices.ContainsFunc(s.Work, func(pattern string) bool {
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
	total.Unsettled = total.Unsettled || more.Unsettled
	return total
}

func addTo[Key comparable](total, more map[Key]float64) {
	for key, value := range more {
		total[key] += value
	}
}
