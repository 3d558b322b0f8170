package api

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestAnEncodedDeliveryHoldsTheWholeRequest(t *testing.T) {
	fields := new(pb.DeliverRequest).ProtoReflect().Descriptor().Fields()
	Equal(t, "fields", fields.Len(), 1)
	kept := new(encodedDelivery).ProtoReflect().Descriptor().Fields().Get(0)
	Equal(t, "the batch's number", fields.ByName("batch").Number(), kept.Number())
}
