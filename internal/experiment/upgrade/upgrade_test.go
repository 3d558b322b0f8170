package upgrade_test

import (
	"io"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/upgrade"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// expectAdded checks that the step adds just so much to a message, and nothing more the second time.
func expectAdded(t *testing.T, empty proto.Message, stored, added string) {
	t.Helper()
	parse := func(source string) proto.Message {
		message := proto.Clone(empty)
		Must(t, prototext.Unmarshal([]byte(source), message))
		return message
	}
	got, want := parse(stored), parse(stored)
	proto.Merge(want, parse(added))
	for range 2 {
		upgrade.Message(got)
		if !proto.Equal(got, want) {
			t.Errorf("%s became %v, want %v", stored, got, want)
		}
	}
}

func TestRecords(t *testing.T) {
	for stored, added := range map[string]string{
		`stop {warnings: "the teardown exited 1"}`: `stop {notices {code: "teardown_failed"
			message: "the teardown exited 1"}}`,
		`stop {warnings: "odd"}`:                              `stop {notices {code: "agent_warning" message: "odd"}}`,
		`stop {warnings: "teardown" notices {code: "slow"}}`:  ``,
		`incarnation: "3-c" failure {dropped_arm: 2}`:         `failure {arm: 2}`,
		`incarnation: "12-b" failure {message: "it crashed"}`: `failure {arm: 1}`,
		`incarnation: "1-a-discarded" failure {}`:             `failure {arm: 0}`,
		`incarnation: "build-c" failure {}`:                   `failure {arm: 2}`,
		`incarnation: "2-b" failure {arm: 0}`:                 ``,
		`failure {message: "no such file"}`:                   ``,

		`incarnation: "2-b" failure {message: "lane l: plugin ./mine: it exited"}`: ``,
	} {
		expectAdded(t, &pb.Record{}, stored, added)
	}
}

func TestAttempts(t *testing.T) {
	for stored, added := range map[string]string{
		`failure: "crash" progress {incarnation: "2-b"}`:                        `failed_launches: "2-b"`,
		`failure: "crash" progress {incarnation: "2-b"} failed_launches: "1-a"`: ``,
		`failure: "no such file"`:                                               ``,
		`progress {incarnation: "2-b"}`:                                         ``,
	} {
		expectAdded(t, &pb.Attempt{}, stored, added)
	}
}

func TestTheMessagesInsideAnotherAreUpgraded(t *testing.T) {
	record := &pb.Record{Incarnation: "2-b", Body: &pb.Record_Failure{Failure: &pb.Failure{}}}
	upgrade.Message(&pb.RecordBatch{Records: []*pb.Record{record}})
	Equal(t, "the arm in a batch", record.GetFailure().GetArm(), 1)

	attempt := &pb.Attempt{Failure: "crash", Progress: &pb.Progress{Incarnation: "2-b"}}
	upgrade.Message(&pb.Snapshot{Attempts: []*pb.Attempt{attempt}})
	Equal(t, "failed launches in a snapshot", len(attempt.FailedLaunches), 1)
}

// Today's failures of a workload have no arm either, and must not get one.
func TestAWorkloadsFailureStaysNoArms(t *testing.T) {
	plugin := &pb.Workload{Plugin: []string{"./no-such"}}
	_, ofPlugin := workload.Open(t.Context(), plugin, workload.Host{Dir: t.TempDir()})
	builtin, err := workload.Open(t.Context(), &pb.Workload{Use: "corpus"}, workload.Host{})
	Must(t, err)
	defer builtin.Close()
	for _, failure := range []error{ofPlugin, builtin.Blame(io.EOF)} {
		Equal(t, failure.Error(), upgrade.FailedArm("2-b", failure.Error()), nil)
	}
}
