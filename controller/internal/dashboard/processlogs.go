package dashboard

import (
	"cmp"
	"os"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// leadersNode stands in an address for a launch's own log, since the bare launch leads to the likeliest of its logs.
const leadersNode = "node/0"

// writerLog is one of the logs of a launch on a gang.
type writerLog struct {
	launch launch
	// Writer is a process, such as prefill/0, or a node.
	Writer string
	Size   int64
}

// Key names it within its experiment, as its address does.
func (w writerLog) Key() string { return w.launch.Key() + "/" + w.Writer }

// State is failed or empty.
func (w writerLog) State() string {
	if w.launch.attempt.FailedProcesses[w.launch.Name] == w.Writer {
		return "failed"
	}
	return ""
}

func (w writerLog) name() string {
	if w.Writer == leadersNode {
		return w.launch.Name
	}
	return roles.ProcessLog(w.launch.Name, w.Writer)
}

// writersOf lists a launch's processes, after those of its nodes that have written anything.
func (d dashboard) writersOf(schedule *pb.Schedule, l launch) (all []writerLog) {
	nodes := len(experiment.NodeLogs(l.attempt, l.Name))
	for i, name := range experiment.SelectLogs(schedule, l.attempt, l.Name) {
		_, writer := experiment.SplitLogName(name)
		w := writerLog{launch: l, Writer: cmp.Or(writer, leadersNode), Size: d.logSize(l.attempt.Key, name)}
		if i >= nodes || w.Size > 0 {
			all = append(all, w)
		}
	}
	return all
}

func (d dashboard) logSize(key *pb.AttemptKey, name string) int64 {
	info, err := os.Stat(d.Store.LogPath(key, name))
	if err != nil {
		return 0
	}
	return info.Size()
}

// likeliestWriter is the process that failed, or else the one that serves, or else the first that has written anything.
func likeliestWriter(writers []writerLog, serving *pb.ArmRole) string {
	front := roles.Name(&pb.ProcessPlace{Role: serving.GetName()})
	for _, suits := range []func(writerLog) bool{
		func(w writerLog) bool { return w.State() != "" },
		func(w writerLog) bool { return w.Size > 0 && w.Writer == front },
		func(w writerLog) bool { return w.Size > 0 },
	} {
		if at := slices.IndexFunc(writers, suits); at >= 0 {
			return writers[at].Writer
		}
	}
	return leadersNode
}

// chooseWriter settles which of the launch's logs is shown. The address may have named one.
func (d dashboard) chooseWriter(schedule *pb.Schedule, shown *shownLog, named string) {
	shown.Writer = writerLog{launch: shown.launch, Writer: leadersNode}
	if !roles.UsedBy(schedule) {
		return
	}
	owners := experiment.LogOwners(schedule, shown.attempt)
	owner := owners[slices.IndexFunc(owners, func(owner *pb.Incarnation) bool { return owner.Name == shown.Name })]
	shown.Writers = d.writersOf(schedule, shown.launch)
	shown.Writer.Writer = cmp.Or(named, likeliestWriter(shown.Writers, roles.Serving(schedule.Arms[owner.Arm])))
}
