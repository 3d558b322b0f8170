package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The most that a plan may have.
const (
	mostArms  = 26
	mostLanes = 256
)

// widestAnalysis measures each process that writes the analysis out.
func widestAnalysis(l *lab) {
	const (
		requests = 4
		lane     = "{name: l%d, workload: {use: synthetic}, requests: %d, warmup: 0}"
	)
	var arms, lanes []string
	for i := range mostArms {
		arms = append(arms, fmt.Sprintf("{name: arm%d}", i))
	}
	for i := range mostLanes {
		lanes = append(lanes, fmt.Sprintf(lane, i, requests))
	}
	id := l.submit(fmt.Sprintf("server: {command: x}\nblocks: 1\narms: [%s]\nlanes: [%s]",
		strings.Join(arms, ", "), strings.Join(lanes, ", ")))
	f := l.connectFeeder("feeder-of-the-widest-plan")
	f.takeAssignment()
	for _, launch := range f.assignment.Block.Incarnations {
		f.deliver(launch.Name, wideLaunch(launch, requests)...)
	}

	stopWatching := watchMemory(l.controller.pid, anonymousResident)
	end := &pb.AttemptEnd{State: pb.AttemptState_ATTEMPT_STATE_COMPLETE}
	f.deliver("", &pb.Record{Body: &pb.Record_AttemptEnd{AttemptEnd: end}})
	must(l.Follow(l.ctx, &pb.WatchRequest{Id: id}, func(*pb.Status) {}))
	remote := []string{"--controller", l.address, "--token-file", "admin.token"}
	reporting := l.peakOf(append(remote, "report", id, "--format", "json")...)
	controller := stopWatching()
	l.peakOf(append(remote, "export", id, "--format", "bundle", "--out", "bundle.zip")...)
	analysing := l.peakOf("analyze", "bundle.zip", "--out", "out")

	size := func(name string) float64 {
		return float64(must(os.Stat(filepath.Join(l.dir, "out", name))).Size()) / 1e6
	}
	l.print(result{
		what: fmt.Sprintf("Peak memory at %d arms and %d lanes, whose JSON is %.0f MB and HTML %.1f MB",
			mostArms, mostLanes, size("analysis.json"), size("report.html")),
		product: fmt.Sprintf("controller %.0f, report %.0f, analyze %.0f MB", controller, reporting, analysing),
		target:  "under 500 MB",
		met:     max(controller, reporting, analysing) < 500,
	})
}

func wideLaunch(launch *pb.Incarnation, requests int) []*pb.Record {
	records := []*pb.Record{{Body: &pb.Record_Launch{Launch: &pb.Launch{Arm: launch.Arm}}}}
	for i := range mostLanes {
		lane := fmt.Sprint("l", i)
		start := &pb.PhaseStart{Lane: lane, Phase: "measured", Cases: uint32(requests)}
		records = append(records, &pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
		for _, record := range sampleRows(requests) {
			record.GetRow().Lane = lane
			records = append(records, record)
		}
		end := &pb.PhaseEnd{
			Lane: lane, Phase: "measured", Started: uint32(requests), WallUs: new(int64(4e6)), PeakInFlight: 1,
		}
		records = append(records, &pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
	}
	return records
}

// peakOf runs a command of the product, and returns its peak memory in megabytes.
func (l *lab) peakOf(args ...string) float64 {
	command := exec.Command(l.binary, args...)
	command.Dir = l.dir
	command.Stderr = os.Stderr
	check(command.Start())
	// The peak that wait4 reports includes this process's, from before the exec.
	stopWatching := watchMemory(command.Process.Pid, peakResident)
	check(command.Wait())
	return stopWatching()
}
