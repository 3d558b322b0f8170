package main

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os/exec"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const nightlyPlan = `version: 1
name: nightly
arms: [{name: a}, {name: b}]
server: {command: "x ${port}"}
blocks: 1
lanes: [{name: l, workload: {use: synthetic}, requests: 2}]`

// nights fills a controller with experiments of one name, which feeders take to their verdicts.
type nights struct {
	*lab
	count int
	// underWay holds a token for each experiment that has yet to deliver.
	underWay chan struct{}
}

func manyExperiments(l *lab) {
	const (
		feeders = 32
		// Each experiment lists up to 100 earlier runs, so submitting is at its full cost by this many.
		few  = 200
		many = 10_000
	)
	n := &nights{lab: l, underWay: make(chan struct{}, feeders)}
	for i := range feeders {
		go n.serve(l.connectFeeder(fmt.Sprintf("feeder-with-number-%08d", i)))
	}
	amongFew := n.timeSubmitsUpTo(few)
	amongMany := n.timeSubmitsUpTo(many)
	l.print(result{
		what:    "Submitting among 10,000 experiments",
		product: ms(amongMany),
		floor:   ms(amongFew) + " among 200",
		target:  "at most 1.5×",
		met:     amongMany <= 1.5*amongFew,
	})
	if points := len(must(l.History(l.ctx, &pb.HistoryRequest{Name: "nightly"})).Points); points != many {
		check(fmt.Errorf("the history has %d points", points))
	}
	n.timeCommands("", "--controller", l.address, "--token-file", "admin.token")
	l.controller.stop()
	n.timeCommands(", embedded", "--data", ".")
}

func (n *nights) submitOne() string {
	n.count++
	labels := map[string]string{"commit": fmt.Sprintf("%040x", n.count)}
	return must(n.Submit(n.ctx, &pb.SubmitRequest{Plan: &pb.Plan{Text: []byte(nightlyPlan)}, Labels: labels}, "")).Id
}

// timeSubmitsUpTo returns the median seconds of the last submits, each to an idle controller.
func (n *nights) timeSubmitsUpTo(total int) float64 {
	const timed = 50
	for n.count < total-timed {
		n.underWay <- struct{}{}
		n.submitOne()
	}
	for len(n.underWay) > 0 || len(must(n.ListMatching(n.ctx, &pb.ListRequest{State: experiment.Concluding}))) > 0 {
		time.Sleep(100 * time.Millisecond)
	}
	var seconds []float64
	for range timed {
		n.underWay <- struct{}{}
		began := time.Now()
		id := n.submitOne()
		seconds = append(seconds, time.Since(began).Seconds())
		n.await(id)
	}
	return stats.Describe(seconds).Median
}

// serve completes every block that a feeder is given, until the controller stops.
func (n *nights) serve(f *feeder) {
	random := rand.New(rand.NewPCG(1, 0))
	for {
		orders, err := f.stream.Recv()
		if err != nil {
			return
		}
		if orders.Assignment == nil || experiment.SameKey(orders.Assignment.Key, f.assignment.GetKey()) {
			continue
		}
		f.assignment = orders.Assignment
		batch := &pb.RecordBatch{Key: f.assignment.Key, Records: wholeBlock(f.assignment.Block, random)}
		_, err = f.service.Deliver(n.ctx, &pb.DeliverRequest{Batch: batch})
		<-n.underWay
		// A panic here would leave the controller running. The submitter's next call fails too.
		if err := errors.Join(err, f.stream.Send(&pb.ConnectRequest{Taken: f.assignment.Key})); err != nil {
			log.Print(err)
			return
		}
	}
}

func wholeBlock(block *pb.Block, random *rand.Rand) (records []*pb.Record) {
	add := func(incarnation string, record *pb.Record) {
		record.Incarnation = incarnation
		record.Sequence = uint64(len(records) + 1)
		records = append(records, record)
	}
	const rows = 2
	for _, launch := range block.Incarnations {
		start := &pb.PhaseStart{Lane: "l", Phase: "measured", Cases: rows}
		end := &pb.PhaseEnd{Lane: "l", Phase: "measured", Started: rows, WallUs: new(int64(7e6))}
		add(launch.Name, &pb.Record{Body: &pb.Record_Launch{Launch: &pb.Launch{Arm: launch.Arm}}})
		add(launch.Name, &pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
		for i := range rows {
			add(launch.Name, &pb.Record{Body: &pb.Record_Row{Row: sampleRow(random, i)}})
		}
		add(launch.Name, &pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
	}
	add("", &pb.Record{Body: &pb.Record_AttemptEnd{AttemptEnd: &pb.AttemptEnd{State: experiment.AttemptComplete}}})
	return records
}

// timeCommands times whole commands, from the start of the process to its end.
func (n *nights) timeCommands(where string, connection ...string) {
	const rounds = 5
	for _, c := range []struct {
		what string
		args []string
	}{
		{"`list` of 10,000", []string{"list"}},
		{"`history` of 10,000 as HTML", []string{"history", "nightly", "--format", "html", "--allow-inconclusive"}},
	} {
		var seconds []float64
		for range rounds {
			command := exec.Command(n.binary, append(c.args, connection...)...)
			command.Dir = n.dir
			began := time.Now()
			must(command.Output())
			seconds = append(seconds, time.Since(began).Seconds())
		}
		median := stats.Describe(seconds).Median
		n.print(result{what: c.what + where, product: ms(median), target: "within 1 s", met: median <= 1})
	}
}
