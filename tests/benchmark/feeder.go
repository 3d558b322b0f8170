package main

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/internal/system/version"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// feeder speaks the agents' protocol on a connection of its own, and sends rows that it makes up.
type feeder struct {
	lab        *lab
	service    pb.AgentServiceClient
	stream     pb.AgentService_ConnectClient
	assignment *pb.Assignment
	sequence   uint64
}

// feeders submits an experiment of one block for each feeder, and returns once all have theirs.
func (l *lab) feeders(count, requests int) (id string, all []*feeder) {
	const plan = `
arms: [{name: a}, {name: b}]
server: {command: x}
blocks: %d
lanes: [{name: l, workload: {use: synthetic}, requests: %d}]`
	id = l.submit(fmt.Sprintf(plan, count, requests))
	var assigned sync.WaitGroup
	for i := range count {
		f := l.connectFeeder(fmt.Sprintf("feeder-with-number-%08d", i))
		all = append(all, f)
		assigned.Go(f.takeAssignment)
	}
	assigned.Wait()
	return id, all
}

func (l *lab) connectFeeder(name string) *feeder {
	target := l.target("agent")
	target.AgentKey = name
	f := &feeder{lab: l, service: pb.NewAgentServiceClient(must(target.Dial()))}
	f.stream = must(f.service.Connect(l.ctx))
	hello := &pb.Hello{ProtocolVersion: version.Protocol, BootId: "boot", Name: name, Host: &pb.Host{}}
	check(f.stream.Send(&pb.ConnectRequest{Hello: hello}))
	return f
}

// takeAssignment waits for one, and then holds it for as long as the controller listens.
func (f *feeder) takeAssignment() {
	orders := must(f.stream.Recv())
	for orders.Assignment == nil {
		orders = must(f.stream.Recv())
	}
	f.assignment = orders.Assignment
	key := f.assignment.Key
	heartbeat := &pb.ConnectRequest{Held: []*pb.AttemptKey{key}, Taken: key, Busy: true}
	go func() {
		for f.stream.Send(heartbeat) == nil {
			time.Sleep(time.Duration(orders.HeartbeatUs) * time.Microsecond)
		}
	}()
}

func (f *feeder) deliver(incarnation string, records ...*pb.Record) {
	batch := &pb.RecordBatch{Key: f.assignment.Key, Records: make([]*pb.Record, len(records))}
	for i, record := range records {
		f.sequence++
		batch.Records[i] = &pb.Record{Sequence: f.sequence, Incarnation: incarnation, Body: record.Body}
	}
	must(f.service.Deliver(f.lab.ctx, &pb.DeliverRequest{Batch: batch}))
}

func sampleRows(count int) (rows []*pb.Record) {
	random := rand.New(rand.NewPCG(1, 0))
	for i := range count {
		rows = append(rows, &pb.Record{Body: &pb.Record_Row{Row: sampleRow(random, i)}})
	}
	return rows
}

const answerBytes = 600

// answeredRows have all that an agent records of a request.
func answeredRows(count int) []*pb.Record {
	random := rand.New(rand.NewPCG(2, 0))
	rows := sampleRows(count)
	for _, record := range rows {
		row := record.GetRow()
		row.MaxTokens = row.AskedCompletionTokens
		row.FirstTextUs = row.FirstVisibleUs
		for range answerBytes {
			row.Answer = append(row.Answer, byte('a'+random.IntN(26)))
		}
		for range row.GetCompletionTokens() {
			row.ChunkBytes = append(row.ChunkBytes, 1+random.Uint32N(7))
		}
	}
	return rows
}

// sampleRow is a row of 128 chunks, without its answer and the sizes of the chunks.
func sampleRow(random *rand.Rand, index int) *pb.Row {
	const tokens = 128
	hash := fmt.Appendf(nil, "%032d", index)
	gaps := make([]uint64, tokens-1)
	for i := range gaps {
		gaps[i] = 20_000 + random.Uint64N(5000)
	}
	endUs := 3e6 + random.Int64N(1e5)
	return &pb.Row{
		Lane:                  "l",
		Phase:                 "measured",
		CaseId:                fmt.Sprint("case-", index),
		Turn:                  1,
		Ok:                    true,
		StartUs:               int64(index) * 1e4,
		ConnectUs:             120,
		FirstOutputUs:         new(40_000 + random.Int64N(9000)),
		FirstVisibleUs:        new(int64(50_000)),
		GapsUs:                gaps,
		FinishUs:              new(endUs - 100),
		EndUs:                 endUs,
		ServerTtftNs:          new(int64(4e7)),
		PromptTokens:          new(uint32(1024)),
		CompletionTokens:      new(uint32(tokens)),
		CachedTokens:          new(uint32(0)),
		AskedPromptTokens:     1024,
		AskedCompletionTokens: tokens,
		FinishReason:          "length",
		DoneMarker:            true,
		RequestId:             "chatcmpl-" + string(hash),
		RequestSha256:         hash,
		AnswerSha256:          hash,
		OutputSha256:          hash,
		AnswerCharacters:      answerBytes,
	}
}
