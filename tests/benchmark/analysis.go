package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/results/report"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func analysisAtScale(l *lab) {
	var small conclusion
	inLab(l.binary, func(fresh *lab) { small = fresh.conclude(100_000) })
	large := l.conclude(1_000_000)
	l.print(result{
		what:    "Analysis of a million rows with their answers",
		product: fmt.Sprintf("%.1f s, %.0f MB", large.seconds, large.megabytes),
		floor:   fmt.Sprintf("%.2f s for 100,000", small.seconds),
		target:  "6 s, 500 MB, 12×",
		met:     large.seconds < 6 && large.megabytes < 500 && large.seconds <= 12*small.seconds,
	})
	l.print(result{
		what:    "Storage for a row of 128 chunks and its answer of 600 bytes",
		product: fmt.Sprintf("%.0f bytes", large.bytesPerRow),
		target:  "under 1 KB beside the answer",
		met:     large.bytesPerRow < 1000+answerBytes,
	})
	l.print(result{
		what:    "HTML report of a million rows",
		product: fmt.Sprintf("%.2f MB", large.reportMegabytes),
		target:  "under 5 MB",
		met:     large.reportMegabytes < 5,
	})
}

// conclusion is what it took to analyse and report an experiment, once all its rows were stored.
type conclusion struct {
	seconds         float64
	megabytes       float64
	bytesPerRow     float64
	reportMegabytes float64
}

func (l *lab) conclude(totalRows int) conclusion {
	const (
		blocks          = 5
		launchesInBlock = 4
	)
	rows := answeredRows(totalRows / blocks / launchesInBlock)
	id, feeders := l.feeders(blocks, len(rows))
	for _, f := range feeders {
		for _, launch := range f.assignment.Block.Incarnations {
			f.deliverLaunch(launch, rows)
		}
	}

	var cost conclusion
	stopWatching := watchMemory(l.controller.pid, anonymousResident)
	began := time.Now()
	end := &pb.AttemptEnd{State: pb.AttemptState_ATTEMPT_STATE_COMPLETE}
	for _, f := range feeders {
		f.deliver("", &pb.Record{Body: &pb.Record_AttemptEnd{AttemptEnd: end}})
	}
	d, _ := l.await(id)
	cost.seconds = time.Since(began).Seconds()
	cost.megabytes = stopWatching()

	var page bytes.Buffer
	check(report.HTML.Write(&page, report.OfExperiment(d)))
	cost.reportMegabytes = float64(page.Len()) / 1e6
	database := must(os.Stat(filepath.Join(l.dir, "orchestrator.db")))
	cost.bytesPerRow = float64(database.Size()) / float64(totalRows)
	return cost
}

func (f *feeder) deliverLaunch(launch *pb.Incarnation, rows []*pb.Record) {
	for batch := range slices.Chunk(launchRecords(launch, rows), 1000) {
		f.deliver(launch.Name, batch...)
	}
}

// launchRecords are those of a launch with one measured phase.
func launchRecords(launch *pb.Incarnation, rows []*pb.Record) []*pb.Record {
	start := &pb.PhaseStart{Lane: "l", Phase: "measured", Cases: uint32(len(rows))}
	end := &pb.PhaseEnd{Lane: "l", Phase: "measured", Started: uint32(len(rows))}
	opening := []*pb.Record{
		{Body: &pb.Record_Launch{Launch: &pb.Launch{Arm: launch.Arm}}},
		{Body: &pb.Record_PhaseStart{PhaseStart: start}},
	}
	return slices.Concat(opening, rows, []*pb.Record{{Body: &pb.Record_PhaseEnd{PhaseEnd: end}}})
}
