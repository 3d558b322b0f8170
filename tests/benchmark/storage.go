package main

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/report"
	"github.com/orchestrator/orchestrator/internal/version"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// sampleRow is a row of 128 chunks with all that an agent records, answer text aside.
func sampleRow(index int) *pb.Record {
	hash := []byte(fmt.Sprintf("%032d", index))
	row := &pb.Row{
		Lane: "l", Phase: "measured", CaseId: fmt.Sprint("case-", index), Turn: 1, Ok: true, StartUs: int64(index) * 1e4, ConnectUs: 120,
		FirstOutputUs: new(40_000 + mathrand.Int64N(9000)), FirstVisibleUs: new(int64(50_000)), EndUs: 3e6 + mathrand.Int64N(1e5), ServerTtftNs: new(int64(4e7)),
		PromptTokens: new(uint32(1024)), CompletionTokens: new(uint32(128)), CachedTokens: new(uint32(0)), AskedPromptTokens: 1024, AskedCompletionTokens: 128,
		FinishReason: "length", RequestId: "chatcmpl-" + string(hash), DoneMarker: true, RequestSha256: hash, AnswerSha256: hash, OutputSha256: hash,
		AnswerCharacters: 600, GapsUs: make([]uint64, 127),
	}
	for i := range row.GapsUs {
		row.GapsUs[i] = 20_000 + mathrand.Uint64N(5000)
	}
	return &pb.Record{Body: &pb.Record_Row{Row: row}}
}

// feeder speaks the agents' protocol on a connection of its own, and sends rows that it makes up.
type feeder struct {
	pb.AgentServiceClient
	*pb.Assignment
	lab      *lab
	sequence uint64
}

// feeders submits an experiment of one block for each feeder, and returns once all have theirs.
func (l *lab) feeders(count, requests int) (id string, all []*feeder) {
	id = l.submit(fmt.Sprintf("arms: [{name: a}, {name: b}]\nserver: {command: x}\nblocks: %d\nlanes: [{name: l, workload: {use: synthetic}, requests: %d}]", count, requests))
	var assigned sync.WaitGroup
	for i := range count {
		target := l.target("agent")
		target.AgentKey = rand.Text()
		f := &feeder{AgentServiceClient: pb.NewAgentServiceClient(must(target.Dial())), lab: l}
		stream := must(f.Connect(l.ctx))
		check(stream.Send(&pb.ConnectRequest{Hello: &pb.Hello{ProtocolVersion: version.Protocol, BootId: "boot", Name: fmt.Sprint("feeder", i), Host: &pb.Host{}}}))
		all = append(all, f)
		assigned.Go(func() {
			var orders *pb.ConnectResponse
			for ; f.Assignment == nil; f.Assignment = orders.Assignment {
				orders = must(stream.Recv())
			}
			go func() {
				for stream.Send(&pb.ConnectRequest{Held: []*pb.AttemptKey{f.Key}, Taken: f.Key, Busy: true}) == nil {
					time.Sleep(time.Duration(orders.HeartbeatUs) * time.Microsecond)
				}
			}()
		})
	}
	assigned.Wait()
	return id, all
}

func (f *feeder) deliver(incarnation string, records ...*pb.Record) {
	numbered := make([]*pb.Record, len(records))
	for i, record := range records {
		f.sequence++
		numbered[i] = &pb.Record{Sequence: f.sequence, Incarnation: incarnation, Body: record.Body}
	}
	must(f.Deliver(f.lab.ctx, &pb.DeliverRequest{Batch: &pb.RecordBatch{Key: f.Key, Records: numbered}}))
}

func sampleRows(count int) (rows []*pb.Record) {
	for i := range count {
		rows = append(rows, sampleRow(i))
	}
	return rows
}

func ingest(l *lab) {
	const agents, batches, batchRows = 1000, 10, 50
	id, feeders := l.feeders(agents, batches*batchRows)
	rows := sampleRows(batchRows)
	var waits []float64
	stop := every(100*time.Millisecond, func() {
		asked := time.Now()
		must(l.Status(l.ctx, id))
		waits = append(waits, time.Since(asked).Seconds())
	})
	var running sync.WaitGroup
	began := time.Now()
	for _, f := range feeders {
		running.Go(func() {
			for range batches {
				f.deliver(f.Block.Incarnations[0].Name, rows...)
			}
		})
	}
	running.Wait()
	rate := agents * batches * batchRows / time.Since(began).Seconds()
	stop()
	bare := bareBolt(l.dir, must(proto.Marshal(rows[0])), batches, agents*batchRows)
	result("Durable ingest from 1,000 agents", fmt.Sprintf("%.0f rows/s", rate), fmt.Sprintf("%.0f rows/s, bare bbolt", bare), "30,000, or half", rate >= min(30_000, bare/2))
	status := analysis.Summarize(waits)
	result("`status` meanwhile, median and worst", ms(float64(status.Median))+" and "+ms(float64(status.Max)), "", "within 100 ms", status.Max <= 0.1)
}

// bareBolt returns the rate of appending rows to one bucket.
func bareBolt(dir string, row []byte, commits, each int) float64 {
	db := must(bbolt.Open(filepath.Join(dir, "bare.db"), 0o600, nil))
	defer db.Close()
	began := time.Now()
	for commit := range commits {
		check(db.Update(func(tx *bbolt.Tx) error {
			bucket := must(tx.CreateBucketIfNotExists([]byte("rows")))
			bucket.FillPercent = 1
			for i := range each {
				check(bucket.Put(binary.BigEndian.AppendUint64(nil, uint64(commit*each+i)), row))
			}
			return nil
		}))
	}
	return float64(commits*each) / time.Since(began).Seconds()
}

// finished is what it took to conclude an experiment.
type finished struct{ seconds, megabytes, bytesPerRow, reportMegabytes float64 }

func (l *lab) conclude(total int) (cost finished) {
	const blocks = 5
	rows := sampleRows(total / blocks / 4)
	id, feeders := l.feeders(blocks, len(rows))
	for _, f := range feeders {
		for _, i := range f.Block.Incarnations {
			f.deliver(i.Name, &pb.Record{Body: &pb.Record_Launch{Launch: &pb.Launch{Arm: i.Arm}}},
				&pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: &pb.PhaseStart{Lane: "l", Phase: "measured", Cases: uint32(len(rows))}}})
			for batch := range slices.Chunk(rows, 1000) {
				f.deliver(i.Name, batch...)
			}
			f.deliver(i.Name, &pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: &pb.PhaseEnd{Lane: "l", Phase: "measured", Started: uint32(len(rows))}}})
		}
	}
	// The pages of the database that are mapped belong to the file cache, and are left out.
	stop := every(20*time.Millisecond, func() { cost.megabytes = max(cost.megabytes, l.controller.megabytes("RssAnon")) })
	began := time.Now()
	for _, f := range feeders {
		f.deliver("", &pb.Record{Body: &pb.Record_AttemptEnd{AttemptEnd: &pb.AttemptEnd{State: pb.AttemptState_ATTEMPT_STATE_COMPLETE}}})
	}
	d, _ := l.await(id)
	stop()
	page := must(os.Create(filepath.Join(l.dir, "report.html")))
	defer page.Close()
	cost.seconds = time.Since(began).Seconds()
	check(report.HTML(page, d))
	cost.reportMegabytes = float64(must(page.Stat()).Size()) / 1e6
	cost.bytesPerRow = float64(must(os.Stat(filepath.Join(l.dir, "orchestrator.db"))).Size()) / float64(total)
	return cost
}

func analysisAtScale(l *lab) {
	var small finished
	inLab(l.binary, func(l *lab) { small = l.conclude(100_000) })
	large := l.conclude(1_000_000)
	result("Analysis of a million rows", fmt.Sprintf("%.1f s, %.0f MB", large.seconds, large.megabytes), fmt.Sprintf("%.2f s for 100,000", small.seconds),
		"10 s, 500 MB, 12×", large.seconds < 10 && large.megabytes < 500 && large.seconds <= 12*small.seconds)
	result("Storage for a row of 128 chunks", fmt.Sprintf("%.0f bytes", large.bytesPerRow), "", "under 1 KB", large.bytesPerRow < 1000)
	result("HTML report of a million rows", fmt.Sprintf("%.2f MB", large.reportMegabytes), "", "under 5 MB", large.reportMegabytes < 5)
}
