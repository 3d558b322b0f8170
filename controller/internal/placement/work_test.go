package placement

import (
	"fmt"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestWhatAnExperimentIsDoing(t *testing.T) {
	alone := func(s *scene, present bool, silence time.Duration) {
		tried(s.x, 1, s.a1, running).AgentName = "a1"
		s.Agents = []*Agent{s.a1}
		s.a1.Present = present
		s.a1.Silence = silence
	}
	for name, c := range map[string]struct {
		arrange func(*scene)
		state   string
		// timed says whether the time left could be estimated.
		timed bool
		says  string
	}{
		"it has agents":     {func(*scene) {}, "running", true, ""},
		"it has none yet":   {func(s *scene) { s.Agents = nil }, "waiting", false, "no agent is connected"},
		"its agent is busy": {func(s *scene) { alone(s, true, 0) }, "running", true, ""},
		"its agent has gone": {
			func(s *scene) { alone(s, false, time.Second) }, "agent disconnected", false, "agent a1 is disconnected"},
		"and its lease is over": {func(s *scene) { alone(s, false, 2*lease) }, "agent disconnected", false, ""},
		"and it was resumed since": {func(s *scene) {
			alone(s, false, 2*lease)
			s.x.Attempts[0].State = lost
			s.x.Experiment.Resumes = 1
		}, "waiting", false, ""},
		"another agent goes on": {func(s *scene) {
			alone(s, false, time.Second)
			s.Agents = append(s.Agents, s.b1)
		}, "running", false, "block 1: agent a1 is disconnected"},
		"the controller has just started": {func(s *scene) {
			alone(s, false, time.Second)
			s.a1.Heartbeat = nil
		}, "running", false, ""},
		"its blocks are being analysed": {func(s *scene) {
			for block := range uint32(3) {
				tried(s.x, block+1, s.a1, complete)
			}
			s.Agents = nil
		}, "running", true, ""},
	} {
		s := newScene()
		s.x.Experiment.Study = "s1"
		c.arrange(s)
		decisions := s.decide(t)
		Equal(t, name, experiment.PlainState(experiment.Running, "", decisions.Work["x"]), c.state)
		Equal(t, name+": its study", decisions.Work["s1"], decisions.Work["x"])
		Equal(t, name+": timed", !decisions.Waiting["x"].Indefinite, c.timed)
		Says(t, fmt.Sprint(decisions.Waiting["x"].Reasons), c.says)
	}
}
