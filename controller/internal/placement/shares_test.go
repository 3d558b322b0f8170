package placement

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// withStudy makes y and z the steps of one study.
func (s *scene) withStudy() {
	z := newSnapshot("z", 3)
	z.Experiment.Study = "s"
	s.y.Experiment.Study = "s"
	s.Live = append(s.Live, s.y, z)
}

func TestTheStepsOfAStudy(t *testing.T) {
	const busy = "every agent that could take one is busy"
	checkDecisions(t, []decisionCase{
		{"have one share", (*scene).withStudy, "x1.1 to a1, y1.1 to a2, x2.1 to b1", busy},
		{"wait their turn after one that has ended", func(s *scene) {
			s.withStudy()
			s.Agents = s.Agents[:1]
			tried(s.x, 1, s.a1, complete)
			s.LastServedUs = map[string]int64{"s": 2}
		}, "x2.1 to a1", busy},
		{"keep to their GPUs", func(s *scene) {
			s.x.Experiment.GpuModel = new("H100")
			s.b1.Hello.Labels[experiment.GPUModelLabel] = "H100"
			s.a1.Hello.Labels[experiment.GPUModelLabel] = "H100 NVL"
		}, "x1.1 to b1", busy},
		{"wait for their GPUs", func(s *scene) {
			s.x.Experiment.GpuModel = new("H100")
		}, "", "no matching agent has H100, on which the study began"},
		{"share their command's agents", func(s *scene) {
			s.withStudy()
			s.Agents = s.Agents[:1]
			s.a1.Hello.OnlyExperiment = "s"
		}, "y1.1 to a1", "no agent is connected"},
	})
}

func TestAStudysLastTurnIsKept(t *testing.T) {
	s := newScene()
	s.withStudy()
	Equal(t, "last served", s.decide(t).LastServedUs["s"], s.Now.UnixMicro())
}
