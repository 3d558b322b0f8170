package block

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestOnlyRowsThatFailWithAnInterruptionCanBeDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var passed string
		rows := &sink{emit: func(record *pb.Record) { passed += record.GetRow().CaseId + " " }}
		ctx, interrupt := context.WithCancel(t.Context())

		rows.Row(ctx, &pb.Row{CaseId: "old", EndUs: 10})
		rows.Flush(ctx)
		rows.Row(ctx, &pb.Row{CaseId: "outlived", StartUs: 10, EndUs: 10})
		rows.Row(ctx, &pb.Row{CaseId: "later", Ok: true, StartUs: 20})
		rows.Row(ctx, &pb.Row{CaseId: "refused", StartUs: 30, EndUs: 10})
		rows.Row(ctx, &pb.Row{CaseId: "drained", Ok: true, StartUs: 25})
		time.Sleep(host.SameMoment / 2)
		interrupt()
		time.Sleep(time.Minute)

		Equal(t, "a row waits for the blame", rows.holdsRows(), true)
		Equal(t, "rows before it is settled", passed, "old outlived later drained ")
		rows.releaseRows()
		Equal(t, "rows once the server is found unsignalled", passed, "old outlived later drained refused ")
	})
}
