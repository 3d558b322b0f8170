package placement

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	lease     = time.Minute
	running   = experiment.AttemptRunning
	complete  = experiment.AttemptComplete
	lost      = experiment.AttemptLost
	cancelled = experiment.AttemptCancelled
)

// idleAgent is on the host that the first letter of its name gives.
func idleAgent(name string) *Agent {
	hello := &pb.Hello{Name: name, BootId: "boot", Labels: map[string]string{"host": name[:1]}}
	return &Agent{Agent: &pb.Agent{Id: name, Hello: hello}, Heartbeat: &pb.ConnectRequest{}, Present: true}
}

// scene is a state with experiments x and y, of three arms and three blocks, and agents a1, a2 and b1.
type scene struct {
	State
	x, y       *pb.Snapshot
	a1, a2, b1 *Agent
}

func newScene() *scene {
	s := &scene{x: newSnapshot("x", 1), y: newSnapshot("y", 2)}
	s.a1 = idleAgent("a1")
	s.a2 = idleAgent("a2")
	s.b1 = idleAgent("b1")
	s.State = State{Now: time.Unix(100, 0), Lease: lease, Agents: []*Agent{s.a1, s.a2, s.b1}, Live: []*pb.Snapshot{s.x}}
	return s
}

func newSnapshot(id string, submitted int64) *pb.Snapshot {
	schedule := &pb.Schedule{Arms: []*pb.Arm{{}, {}, {}}, MinRepeats: 3, MaxRepeats: 3, Placement: &pb.Placement{}}
	for number := uint32(1); number <= 3; number++ {
		block := &pb.Block{Number: number, Repeat: number}
		for i, arm := range []uint32{0, 1, 2, 2, 1, 0} {
			block.Incarnations = append(block.Incarnations, &pb.Incarnation{Name: fmt.Sprint(i), Arm: arm})
		}
		schedule.Blocks = append(schedule.Blocks, block)
	}
	e := &pb.Experiment{Id: id, State: experiment.Running, SubmittedUnixUs: submitted}
	return &pb.Snapshot{Experiment: e, Schedule: schedule}
}

// tried adds attempts at a block, and returns the last.
func tried(snapshot *pb.Snapshot, block uint32, agent *Agent, states ...pb.AttemptState) (attempt *pb.Attempt) {
	for i, state := range states {
		attempt = &pb.Attempt{
			Key:   &pb.AttemptKey{Experiment: snapshot.Experiment.Id, Block: block, Attempt: uint32(i + 1)},
			State: state, Reason: "as it went", AssignedUnixUs: 1,
			AgentId: agent.Id, AgentBootId: "boot", AgentLabels: agent.Hello.Labels,
		}
		snapshot.Attempts = append(snapshot.Attempts, attempt)
	}
	return attempt
}

func (s *scene) withY() { s.Live = append(s.Live, s.y) }

// decide also checks that the state is left as it was.
func (s *scene) decide(t *testing.T) Decisions {
	t.Helper()
	before := proto.CloneOf(s.x)
	decisions := Decide(s.State)
	Equal(t, "the state is unchanged", proto.Equal(s.x, before), true)
	return decisions
}

// describe gives the changes, such as "x failed, x1.2 assigned a1".
func describe(changes Changes) string {
	var parts []string
	for _, e := range changes.Experiments {
		parts = append(parts, e.Id+" "+experiment.StateName(e.State))
	}
	for _, a := range changes.Attempts {
		state := experiment.AttemptStateName(a.State)
		key := fmt.Sprintf("%s%d.%d", a.Key.Experiment, a.Key.Block, a.Key.Attempt)
		parts = append(parts, key+" "+state+" "+a.AgentId)
	}
	return strings.ReplaceAll(strings.Join(parts, ", "), " assigned ", " to ")
}

type decisionCase struct {
	name    string
	arrange func(*scene)
	changes string
	// waiting is part of why x's blocks wait, or empty if none does.
	waiting string
}

func checkDecisions(t *testing.T, cases []decisionCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := newScene()
			c.arrange(s)
			decisions := s.decide(t)
			Equal(t, "changes", describe(decisions.Changes), c.changes)
			reasons := decisions.Waiting["x"].Reasons
			Says(t, reasons, c.waiting)
			Equal(t, fmt.Sprint("blocks wait: ", reasons), len(reasons) > 0, c.waiting != "")
		})
	}
}

func TestSharingTheFleet(t *testing.T) {
	const busy = "every agent that could take one is busy"
	checkDecisions(t, []decisionCase{
		{"in order", func(*scene) {}, "x1.1 to a1, x2.1 to a2, x3.1 to b1", ""},
		{"two take turns", (*scene).withY, "x1.1 to a1, y1.1 to a2, x2.1 to b1", "1 block waiting: " + busy},
		{"the one with fewest running is first", func(s *scene) {
			s.withY()
			tried(s.x, 1, s.a1, running)
			tried(s.x, 2, s.a2, running)
		}, "y1.1 to b1", busy},
		{"what may be surplus is last", func(s *scene) {
			s.withY()
			s.x.Schedule.MinRepeats = 1
		}, "x1.1 to a1, y1.1 to a2, y2.1 to b1", busy},
		{"an agent that is still stopping", func(s *scene) {
			s.a1.Heartbeat.Busy = true
		}, "x1.1 to a2, x2.1 to b1", busy},
		{"one block at a running server", func(s *scene) {
			s.x.Schedule.Arms[1].Url = "http://server"
		}, "x1.1 to a1", "2 blocks waiting: another block is measuring the same running server"},
		{"a host to itself", func(s *scene) {
			s.x.Schedule.Placement.ExclusiveHost = true
		}, "x1.1 to a1, x2.1 to b1", "a block has host a to itself"},
		{"a host is emptied", func(s *scene) {
			s.withY()
			s.b1.Drained = true
			s.x.Schedule.Placement.ExclusiveHost = true
			tried(s.y, 1, s.a1, running)
		}, "", "the other agents of host a must finish their blocks first"},
	})
}

func TestWhichAgentsMayRunABlock(t *testing.T) {
	checkDecisions(t, []decisionCase{
		{"none", func(s *scene) { s.Agents = nil }, "", "3 blocks waiting: no agent is connected"},
		{"none in service", func(s *scene) {
			s.a1.Drained = true
			s.a2.Present = false
			s.b1.Heartbeat.OutOfService = "its GPU is stuck"
		}, "", "no matching agent is in service: agent a1 is drained, agent b1 is out of service"},
		{"none matches", func(s *scene) {
			s.x.Schedule.Placement = &pb.Placement{Gpus: new(uint32(2)), Labels: map[string]string{"rack": "7"}}
		}, "", "no agent matches the placement (2 GPUs, rack=7)"},
		{"a local experiment", func(s *scene) {
			s.withY()
			s.y.Experiment.Local = true
			s.a1.Hello.OnlyExperiment = "y"
		}, "x1.1 to a2, y1.1 to a1, x2.1 to b1", "busy"},
		{"blocks for one agent", func(s *scene) {
			s.x.Schedule.Blocks[0].AgentId = "b1"
			s.x.Schedule.Blocks[1].AgentId = "a2"
			s.a2.Drained = true
		}, "x3.1 to a1, x1.1 to b1", "only agent a2 may run it, and that agent is drained"},
		{"not the one that lost it", func(s *scene) {
			tried(s.x, 1, s.a1, lost)
		}, "x2.1 to a1, x1.2 to a2, x3.1 to b1", ""},
		{"unless all have", func(s *scene) {
			s.Agents = s.Agents[:1]
			tried(s.x, 1, s.a1, lost)
		}, "x1.2 to a1", "busy"},
	})
}

func TestEnding(t *testing.T) {
	checkDecisions(t, []decisionCase{
		{"lost three times", func(s *scene) {
			tried(s.x, 1, s.a1, lost, lost, lost)
			tried(s.x, 2, s.a2, running)
		}, "x failed, x2.1 cancelled a2", ""},
		{"tried ten times", func(s *scene) {
			const c = cancelled
			tried(s.x, 1, s.a1, c, c, c, c, c, c, c, c, c, c)
		}, "x failed", ""},
		{"a resume brings new tries", func(s *scene) {
			tried(s.x, 1, s.b1, lost, lost, lost)
			s.x.Experiment.Resumes = 1
		}, "x1.4 to a1, x2.1 to a2, x3.1 to b1", ""},
		{"a block that may be surplus ends nothing", func(s *scene) {
			s.x.Schedule.MinRepeats = 2
			tried(s.x, 3, s.b1, lost, lost, lost)
		}, "x1.1 to a1, x2.1 to a2", ""},
		{"a failure may clean up", func(s *scene) {
			tried(s.x, 1, s.a1, running).Failure = "segfault"
		}, "", ""},
		{"a failure in a lost attempt", func(s *scene) {
			tried(s.x, 1, s.a1, running).Failure = "segfault"
			s.a1.Silence = lease + 1
		}, "x concluding, x1.1 lost a1", ""},
		{"every candidate was dropped", func(s *scene) {
			tried(s.x, 1, s.a1, complete).DroppedArms = []uint32{1}
			tried(s.x, 2, s.a2, lost).DroppedArms = []uint32{2}
			tried(s.x, 3, s.b1, running)
		}, "x concluding, x3.1 cancelled b1", ""},
	})
}

func TestAnInterimAnalysisWaitsForEveryEarlierBlock(t *testing.T) {
	s := newScene()
	s.x.Schedule.MinRepeats = 2
	first := tried(s.x, 1, s.a1, running)
	tried(s.x, 2, s.a2, complete)
	Equal(t, "to analyse", fmt.Sprint(s.decide(t).ToAnalyse), "[]")

	first.State = complete
	decisions := s.decide(t)
	Equal(t, "to analyse", fmt.Sprint(decisions.ToAnalyse), "[x]")
	Equal(t, "changes while the analysis is due", describe(decisions.Changes), "")
}

func TestOrders(t *testing.T) {
	s := newScene()
	s.x.Schedule.DiscardFirstLaunch = true
	s.x.Schedule.DropFailedArms = true
	done := tried(s.x, 1, s.a1, complete)
	done.DroppedArms = []uint32{2}
	done.RejectedFeatures = []string{"cache_salt"}
	orders := s.decide(t).Orders
	Equal(t, "a warm agent discards", orders["a1"].DiscardFirstLaunch, false)
	Equal(t, "a cold agent discards", orders["a2"].DiscardFirstLaunch, true)
	Equal(t, "block", orders["a2"].Block.Number, 3)
	Equal(t, "dropped", fmt.Sprint(orders["a2"].DroppedArms), "[2]")
	Equal(t, "omitted", fmt.Sprint(orders["a2"].OmitFeatures), "[cache_salt]")
	Equal(t, "it is told to drop", orders["a2"].Schedule.DropFailedArms, true)
	Equal(t, "blocks sent along", len(orders["a2"].Schedule.Blocks), 0)
	Equal(t, "blocks left in the schedule", len(s.x.Schedule.Blocks), 3)
}

func TestStranded(t *testing.T) {
	s := newScene()
	s.Agents = s.Agents[:1]
	Equal(t, "behind a busy agent", s.decide(t).Waiting["x"].Stranded, false)
	s.a1.Drained = true
	Equal(t, "behind a drained one", s.decide(t).Waiting["x"].Stranded, true)
}

func TestCloseReason(t *testing.T) {
	key := &pb.AttemptKey{Experiment: "x", Block: 1, Attempt: 1}
	held := []*pb.AttemptKey{key}
	for name, c := range map[string]struct {
		boot      string
		silence   time.Duration
		heartbeat *pb.ConnectRequest
		state     pb.AttemptState
		reason    string
	}{
		"not yet taken":         {"boot", 0, &pb.ConnectRequest{}, running, ""},
		"not yet heard from":    {"boot", lease, nil, running, ""},
		"silent":                {"boot", lease + 1, &pb.ConnectRequest{Held: held}, lost, "lease of 1m0s"},
		"restarted, with spool": {"next", 0, &pb.ConnectRequest{Held: held}, running, ""},
		"restarted":             {"next", 0, &pb.ConnectRequest{}, lost, "the agent restarted"},
		"taken and gone":        {"boot", 0, &pb.ConnectRequest{Taken: key, OutOfService: "no disk"}, lost, "no disk"},
		"leaving":               {"boot", 0, &pb.ConnectRequest{Leaving: true}, cancelled, "before it began"},
	} {
		agent := idleAgent("a1")
		agent.Hello.BootId = c.boot
		agent.Silence = c.silence
		agent.Heartbeat = c.heartbeat
		state, reason := closeReason(&pb.Attempt{Key: key, State: running, AgentBootId: "boot"}, agent, lease)
		Equal(t, name, state, c.state)
		Equal(t, name+" is closed: "+reason, reason != "", c.reason != "")
		Says(t, reason, c.reason)
	}
}

func TestLabelMatches(t *testing.T) {
	for _, c := range []struct {
		name, has, wanted string
		matches           bool
	}{
		{"gpu_model", "NVIDIA H100 80GB HBM3", "h100", true},
		{"gpu_model", "NVIDIA A100-SXM4-80GB", "A100", true},
		{"gpu_model", "NVIDIA A100-SXM4-80GB", "A10", false},
		{"gpu_model", "", "A10", false},
		{"rack", "row 7", "7", false},
		{"rack", "7", "7", true},
	} {
		Equal(t, fmt.Sprint(c), labelMatches(c.name, c.has, c.wanted), c.matches)
	}
}

func TestRemaining(t *testing.T) {
	// The first block began at 80 s, and its second launch ended at 100 s, which is now.
	for name, c := range map[string]struct {
		progress *pb.Progress
		dropped  []uint32
		seconds  float64
		known    bool
	}{
		"no launch has ended": {&pb.Progress{}, nil, 0, false},
		"4 + 6 + 6 launches":  {&pb.Progress{Incarnation: "2", IncarnationsDone: 2}, nil, 160, true},
		"2 + 4 + 4 without B": {&pb.Progress{Incarnation: "3", IncarnationsDone: 2}, []uint32{1}, 100, true},
	} {
		s := newScene()
		attempt := tried(s.x, 1, s.a1, running)
		attempt.AssignedUnixUs = 80e6
		attempt.DroppedArms = c.dropped
		attempt.Progress = c.progress
		attempt.Progress.LastStopUnixUs = 100e6
		remaining, known := NewExperiment(s.x).Remaining(s.Now)
		Equal(t, name, remaining.Seconds(), c.seconds)
		Equal(t, name+": known", known, c.known)
	}
}
