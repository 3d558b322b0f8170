package experiment

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Of a longer log, the start and the end are kept. The end is sent only when its process has exited.
const (
	LogStartBytes = 8 << 20
	LogEndBytes   = 256 << 10
)

// LogGap is the line that stands in a log for the bytes that were dropped. It is part of the log, so that a download
// and a bundle have it too.
func LogGap(dropped int) []byte {
	return fmt.Appendf(nil, "\n[%d bytes left out: a log keeps its first %d MiB and its last %d KiB]\n",
		dropped, LogStartBytes>>20, LogEndBytes>>10)
}

var logGap = regexp.MustCompile(`\n\[(\d{1,18}) bytes left out: a log keeps `)

// DroppedFromLog reads LogGap from the part of a log that follows LogStartBytes. It is zero if there is none.
func DroppedFromLog(rest []byte) (bytes int64) {
	if gap := logGap.FindSubmatch(rest); gap != nil {
		// Eighteen digits fit.
		bytes, _ = strconv.ParseInt(string(gap[1]), 10, 64)
	}
	return bytes
}

// LogOwners lists all that may have logs in an attempt: its builds, and then its launches.
func LogOwners(schedule *pb.Schedule, attempt *pb.Attempt) []*pb.Incarnation {
	var builds []*pb.Incarnation
	for index, arm := range schedule.Arms {
		if len(arm.Build) > 0 {
			builds = append(builds, &pb.Incarnation{Name: BuildName(uint32(index)), Arm: uint32(index)})
		}
	}
	block := BlockOf(schedule, attempt)
	return slices.Concat(builds, Launches(schedule, block, attempt.DiscardFirstLaunch), AloneLaunches(schedule, block))
}

// LogsOf names the logs that one of LogOwners may have: one on each node, and then one for each process.
func LogsOf(schedule *pb.Schedule, attempt *pb.Attempt, owner *pb.Incarnation) []string {
	names := NodeLogs(attempt, owner.Name)
	if roles.UsedBy(schedule) && !IsBuild(owner.Name) {
		for _, process := range roles.Processes(schedule.Arms[owner.Arm]) {
			names = append(names, roles.ProcessLog(owner.Name, roles.Name(process)))
		}
	}
	return names
}

// NodeLogs names the log of a launch or a build on each of an attempt's nodes. Without a gang there is one.
func NodeLogs(attempt *pb.Attempt, owner string) []string {
	names := make([]string, max(1, len(attempt.Gang.GetNodes())))
	for node := range names {
		names[node] = roles.NodeLog(owner, node)
	}
	return names
}

// LogNames names all the logs that an attempt may have.
func LogNames(schedule *pb.Schedule, attempt *pb.Attempt) []string {
	return SelectLogs(schedule, attempt, "")
}

// SelectLogs names those of a launch (2-b), of a role in it (2-b/prefill), or of one process (2-b/prefill/0).
func SelectLogs(schedule *pb.Schedule, attempt *pb.Attempt, selector string) []string {
	wanted, _ := SplitLogName(selector)
	var names []string
	for _, owner := range LogOwners(schedule, attempt) {
		if selector == "" || owner.Name == wanted {
			names = append(names, LogsOf(schedule, attempt, owner)...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return selector != "" && name != selector && !strings.HasPrefix(name, selector+"/")
	})
}

// HasLog reports whether the name is one of LogNames.
func HasLog(schedule *pb.Schedule, attempt *pb.Attempt, name string) bool {
	return name != "" && slices.Contains(SelectLogs(schedule, attempt, name), name)
}

// SplitLogName parts 2-b/prefill/0 into its launch or build, 2-b, and the process or node, if any, that wrote it.
func SplitLogName(name string) (owner, writer string) {
	owner, writer, _ = strings.Cut(name, "/")
	return owner, writer
}

// LogFileName is a log's name as one element of a path: 2-b+prefill+0. No folder can stand for 2-b, which is a log too.
func LogFileName(name string) string { return strings.ReplaceAll(name, "/", "+") }
