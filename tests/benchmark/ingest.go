package main

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/stats"
)

func ingest(l *lab) {
	const (
		agents      = 1000
		batches     = 10
		rowsInBatch = 50
	)
	id, feeders := l.feeders(agents, batches*rowsInBatch)
	rows := answeredRows(rowsInBatch)

	stopAsking := l.timeStatus(id)
	began := time.Now()
	var running sync.WaitGroup
	for _, f := range feeders {
		running.Go(func() {
			for range batches {
				f.deliver(f.assignment.Block.Incarnations[0].Name, rows...)
			}
		})
	}
	running.Wait()
	rate := agents * batches * rowsInBatch / time.Since(began).Seconds()
	status := stats.Describe(stopAsking())

	bare := bareBoltRate(l.dir, must(proto.Marshal(rows[0])), batches, agents*rowsInBatch)
	l.print(result{
		what:    "Durable ingest from 1,000 agents",
		product: fmt.Sprintf("%.0f rows/s", rate),
		floor:   fmt.Sprintf("%.0f rows/s, bare bbolt", bare),
		target:  "30,000, or half",
		met:     rate >= min(30_000, bare/2),
	})
	l.print(result{
		what:    "`status` meanwhile, median and worst",
		product: ms(status.Median) + " and " + ms(status.Max),
		target:  "under 250 ms",
		met:     status.Max < 0.25,
	})
}

// bareBoltRate returns the rows a second that one bucket takes, when they are only appended.
func bareBoltRate(dir string, row []byte, commits, rowsInCommit int) float64 {
	db := must(bbolt.Open(filepath.Join(dir, "bare.db"), 0o600, nil))
	defer db.Close()
	var stored uint64
	began := time.Now()
	for range commits {
		check(db.Update(func(tx *bbolt.Tx) error {
			bucket := must(tx.CreateBucketIfNotExists([]byte("rows")))
			bucket.FillPercent = 1
			for range rowsInCommit {
				check(bucket.Put(binary.BigEndian.AppendUint64(nil, stored), row))
				stored++
			}
			return nil
		}))
	}
	return float64(stored) / time.Since(began).Seconds()
}
