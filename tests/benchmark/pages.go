package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func pages(l *lab) {
	const (
		experiments = 10_000
		agents      = 1000
		rounds      = 20
	)
	finished := "/experiments/" + l.finishMany(experiments)
	id, feeders := l.feeders(agents, 1)
	for _, f := range feeders {
		f.deliver(f.assignment.Block.Incarnations[0].Name, &pb.Record{Body: &pb.Record_Launch{Launch: &pb.Launch{}}})
	}
	running := "/experiments/" + id
	shown := []struct{ what, path string }{
		{"overview", "/"},
		{"list", "/experiments"},
		{"filtered list", "/experiments?name=nightly-1&label=branch%3Dmain&verdict=none&submitter=admin&page=9"},
		{"agents", "/agents?search=feeder&page=10"},
		{"finished experiment", finished},
		{"its report", finished + "/report"},
		{"experiment on every agent, with a long log", running + "/logs/1/" + feeders[0].deliverLongLog()},
		{"names", "/history"},
		{"history of 500 runs", "/history/of?name=nightly-1"},
		{"its charts", "/history/report?name=nightly-1"},
	}
	token := l.target("admin").Token
	browser := &http.Client{Transport: &http.Transport{TLSClientConfig: token.TLS("127.0.0.1")}}
	for _, page := range shown {
		request := must(http.NewRequest(http.MethodGet, "https://"+l.address+page.path, nil))
		request.Header.Set("Authorization", "Bearer "+token.String())
		var seconds []float64
		cpuBefore := cpuSeconds(l.controller.pid)
		for range rounds {
			seconds = append(seconds, timeToLoad(browser, request).Seconds())
		}
		cpu := (cpuSeconds(l.controller.pid) - cpuBefore) / rounds
		taken := stats.Describe(seconds)
		l.print(result{
			what:    "Page, median and worst: " + page.what,
			product: fmt.Sprintf("%s and %s; %s of CPU", ms(taken.Median), ms(taken.Max), ms(cpu)),
			target:  "within 200 ms",
			met:     taken.Max <= 0.2,
		})
	}
}

func timeToLoad(browser *http.Client, request *http.Request) time.Duration {
	began := time.Now()
	response, err := browser.Do(request)
	check(err)
	defer response.Body.Close()
	content := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		check(fmt.Errorf("%s: %s: %s", request.URL, response.Status, content))
	}
	return time.Since(began)
}

// finishMany runs experiments of twenty names to their ends, and returns the id of the last.
func (l *lab) finishMany(count int) (last string) {
	const workers = 100
	unfinished := make(chan struct{}, workers)
	var running sync.WaitGroup
	running.Add(count)
	for i := range workers {
		f := l.connectFeeder(fmt.Sprintf("worker-with-number-%08d", i))
		stopHeartbeats := every(5*time.Second, func() { check(f.stream.Send(&pb.ConnectRequest{})) })
		defer func() {
			stopHeartbeats()
			check(f.stream.CloseSend())
		}()
		go f.finishBlocks(func() {
			<-unfinished
			running.Done()
		})
	}
	for number := 1; number < count; number++ {
		unfinished <- struct{}{}
		go l.submitNightly(number)
	}
	unfinished <- struct{}{}
	last = l.submitNightly(count)
	running.Wait()
	l.await(last)
	return last
}

func (l *lab) submitNightly(number int) string {
	const plan = `
version: 1
seed: 1
name: nightly-%d
arms: [{name: a, command: x}, {name: b, command: x%d}]
blocks: 1
lanes: [{name: l, workload: {use: synthetic}, requests: 2}]`
	return must(l.Submit(l.ctx, &pb.SubmitRequest{
		Plan:   &pb.Plan{Text: fmt.Appendf(nil, plan, number%20, number)},
		Labels: map[string]string{"branch": "main", "commit": fmt.Sprintf("%040x", number)},
	}, "")).Id
}

// finishBlocks delivers each block that it is given, until its stream ends.
func (f *feeder) finishBlocks(finished func()) {
	for orders, err := f.stream.Recv(); err == nil; orders, err = f.stream.Recv() {
		if next := orders.Assignment; next != nil && !experiment.SameKey(next.Key, f.assignment.GetKey()) {
			f.assignment = next
			f.deliverBlock()
			finished()
		}
	}
}

func (f *feeder) deliverBlock() {
	rows := sampleRows(2)
	batch := &pb.RecordBatch{Key: f.assignment.Key}
	add := func(launch string, record *pb.Record) {
		sequence := uint64(len(batch.Records) + 1)
		batch.Records = append(batch.Records, &pb.Record{Sequence: sequence, Incarnation: launch, Body: record.Body})
	}
	for _, launch := range f.assignment.Block.Incarnations {
		for _, record := range launchRecords(launch, rows) {
			add(launch.Name, record)
		}
	}
	add("", &pb.Record{Body: &pb.Record_AttemptEnd{AttemptEnd: &pb.AttemptEnd{State: experiment.AttemptComplete}}})
	must(f.service.Deliver(f.lab.ctx, &pb.DeliverRequest{Batch: batch}))
}

// deliverLongLog sends more than a page shows, in colour, and returns the name of its launch.
func (f *feeder) deliverLongLog() string {
	const line = "\x1b[1;36m(APIServer pid=1234)\x1b[0m \x1b[32mINFO\x1b[0m POST /v1/chat/completions 200 OK\n"
	name := f.assignment.Block.Incarnations[0].Name
	f.deliver(name, &pb.Record{Body: &pb.Record_Log{Log: &pb.Log{Data: bytes.Repeat([]byte(line), 20_000)}}})
	return name
}
