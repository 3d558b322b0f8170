package block

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestOnlyRowsThatFailWithAnInterruptionCanBeDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var passed string
		gate := &rowGate{emit: func(row *pb.Row) { passed += row.CaseId + " " }}
		ctx, interrupt := context.WithCancel(t.Context())

		gate.add(ctx, &pb.Row{CaseId: "old", EndUs: 10})
		gate.awaitEmpty(ctx)
		gate.add(ctx, &pb.Row{CaseId: "outlived", StartUs: 10, EndUs: 10})
		gate.add(ctx, &pb.Row{CaseId: "later", Ok: true, StartUs: 20})
		gate.add(ctx, &pb.Row{CaseId: "refused", StartUs: 30, EndUs: 10})
		gate.add(ctx, &pb.Row{CaseId: "drained", Ok: true, StartUs: 25})
		time.Sleep(sameMoment / 2)
		interrupt()
		time.Sleep(time.Minute)

		Equal(t, "a row waits for the blame", gate.holdsAny(), true)
		Equal(t, "rows before it is settled", passed, "old outlived later drained ")
		gate.release()
		Equal(t, "rows once the server is found unsignalled", passed, "old outlived later drained refused ")
	})
}
