package experiment

import pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

// OpensCase reports whether a row is the first of a case: no later turn, and none of a sub-session.
func OpensCase(row *pb.Row) bool { return row.Turn <= 1 && row.RootCaseId == "" }
