package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
)

// sample returns all of a pass's values of a metric. itl has too many; see summary and figure.
func (p *pass) sample(m *metric.Metric) (s sample) {
	switch m.Scope {
	case metric.PerRequest:
		if column := p.lane.column(m.Name); column < len(p.columns) {
			s.values = make([]float64, 0, len(p.columns[column]))
			for row, value := range p.columns[column] {
				s.add(value, cell(p.seconds, column, row))
			}
		}
	case metric.PerConversation:
		sessions := p.sessions()
		for _, key := range slices.SortedFunc(maps.Keys(sessions), compareCases) {
			s.add(sessions[key], metric.Null)
		}
	case metric.PerLaunch:
		if ready := p.run.ready; ready != nil {
			s.add(float64(Optional(ready.StartupUs))/1e6, metric.Null)
		}
	case metric.PerFamily:
		s.add(p.capacity(), metric.Null)
	default:
		for i := range p.phases {
			for _, window := range p.phases[i].windows(m.Scope == metric.PerWindow) {
				s.add(m.OfWindow(&window), window.Seconds)
			}
		}
	}
	return s
}

func (p *pass) summary(m *metric.Metric) Summary {
	if m == metric.ITL {
		return p.itl
	}
	return p.sample(m).summarize(m)
}

func (p *pass) figure(m *metric.Metric, stat string) float64 {
	if m == metric.ITL {
		return float64(p.itl.Stat(stat))
	}
	return p.sample(m).figure(stat)
}

// sessions sums each conversation's turns. One with a failed turn is null.
func (p *pass) sessions() map[caseKey]float64 {
	sums := map[caseKey]float64{}
	for _, row := range p.rows {
		key := p.lane.cases[row.id].caseKey
		if key.turn = 0; row.ok {
			sums[key] += float64(row.e2eUs)
		} else {
			sums[key] = metric.Null
		}
	}
	for key := range sums {
		sums[key] /= 1e6
	}
	return sums
}

func (phase *phaseData) windows(byRound bool) (windows []metric.Window) {
	if !phase.isMeasured() || phase.end == nil {
		return nil
	}
	if byRound && len(phase.rounds) > 0 {
		for _, number := range slices.Sorted(maps.Keys(phase.rounds)) {
			round := *phase.rounds[number]
			if round.Seconds = float64(round.lastUs-round.firstUs) / 1e6; phase.end.WallUs != nil {
				windows = append(windows, round.Window)
			}
		}
		return windows
	}
	whole := phase.whole.Window
	whole.Seconds, whole.Roles = float64(Optional(phase.end.WallUs))/1e6, phase.end.Counters.GetRoles()
	if len(phase.end.Gpus) == 0 {
		whole.Joules = metric.Null
	}
	for _, gpu := range phase.end.Gpus {
		whole.Joules += float64(Optional(gpu.MeanPowerW)) * whole.Seconds
	}
	return []metric.Window{whole}
}

// capacity looks at the passes that the same arm made at each level, in the same half of the same repeat.
func (p *pass) capacity() float64 {
	if p.lane.Slo == nil {
		return metric.Null
	}
	level := func(l *laneData) float64 { return cmp.Or(l.Rate, float64(l.Concurrency), 1) }
	family := slices.DeleteFunc(slices.Clone(p.lane.c.lanes), func(l *laneData) bool { return l.Family != p.lane.Family })
	slices.SortFunc(family, func(a, b *laneData) int { return cmp.Compare(level(a), level(b)) })
	highest := 0.0
	for _, lane := range family {
		at := slices.IndexFunc(lane.passes, func(other *pass) bool {
			return other.run.block.Repeat == p.run.block.Repeat && other.run.Half == p.run.Half && other.run.Arm == p.run.Arm
		})
		if at < 0 {
			return metric.Null
		}
		within := 0.0
		for i := range lane.passes[at].phases {
			if phase := &lane.passes[at].phases[i]; phase.isMeasured() {
				within += phase.whole.WithinSLO
			}
		}
		if attained := within / float64(lane.passes[at].measured.Attempted); math.IsNaN(attained) {
			return metric.Null
		} else if attained < lane.Slo.Attainment-1e-12 {
			break
		}
		highest = level(lane)
	}
	return highest
}

// compareCases puts case 2 before case 10.
func compareCases(a, b caseKey) int {
	return cmp.Or(a.phase-b.phase, len(a.id)-len(b.id), cmp.Compare(a.id, b.id), cmp.Compare(a.turn, b.turn))
}
