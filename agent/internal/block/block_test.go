package block

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/agent/internal/node"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// running is an arm whose server answers every request but those that hold the refused word.
func running(t *testing.T, refused string) *pb.Arm {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path != "/v1/completions":
			http.NotFound(w, r)
		case refused != "" && strings.Contains(string(body), refused):
			http.Error(w, "refused", http.StatusBadRequest)
		default:
			fmt.Fprint(w, `data: {"choices": [{"text": "x", "finish_reason": "length"}]}`+"\n\n")
		}
	}))
	t.Cleanup(server.Close)
	return &pb.Arm{Url: server.URL, Model: "m", ReadyTimeoutUs: 60e6, RequestTimeoutUs: 60e6}
}

func crashing() *pb.Arm {
	return &pb.Arm{Command: []string{"sh", "-c", "exit 139"}, ReadyTimeoutUs: 60e6, RequestTimeoutUs: 60e6}
}

// mirrored assigns a block that runs the arms in order, and back again.
func mirrored(arms ...*pb.Arm) *pb.Assignment {
	block := &pb.Block{Number: 1, Lanes: []uint32{0}}
	for i := range 2 * len(arms) {
		arm := min(i, 2*len(arms)-1-i)
		block.Incarnations = append(block.Incarnations, &pb.Incarnation{
			Name: experiment.LaunchName(i+1, arm), Arm: uint32(arm), Half: uint32(i / len(arms)),
		})
	}
	measured := &pb.Phase{Name: "measured", Kind: pb.PhaseKind_PHASE_KIND_MEASURED, Requests: 3}
	lane := &pb.Lane{
		Name: "l", Endpoint: pb.Endpoint_ENDPOINT_COMPLETIONS, Phases: []*pb.Phase{measured},
		Workload: &pb.Workload{Use: "synthetic", SettingsJson: `{"prompt_tokens": 16, "output_tokens": 1}`},
	}
	return &pb.Assignment{
		Key: &pb.AttemptKey{}, Block: block, Schedule: &pb.Schedule{Seed: 1, Arms: arms, Lanes: []*pb.Lane{lane}},
	}
}

// story runs an attempt, and tells its launches, with a dot for each row, and its end. Each record goes to tamper.
func story(ctx context.Context, t *testing.T, given *pb.Assignment, tamper func(*pb.Record) error) (string, error) {
	var mu sync.Mutex
	var told strings.Builder
	unfit := Run(ctx, given, Agent{
		Agent: node.Agent{
			Host: &pb.Host{}, Monitor: &gpu.Monitor{}, Secrets: deploy.NewSecrets(nil),
			Log:      slog.New(slog.DiscardHandler),
			FilesDir: filepath.Join(t.TempDir(), "files"), ScratchDir: filepath.Join(t.TempDir(), "scratch"),
			CheckDataDir: func() error { return nil },
		},
		Memory: &measure.Memory{},
		Append: func(record *pb.Record) error {
			mu.Lock()
			defer mu.Unlock()
			if tamper != nil {
				if err := tamper(record); err != nil {
					return err
				}
			}
			told.WriteString(tell(record))
			return nil
		},
	})
	return told.String(), unfit
}

func tell(record *pb.Record) string {
	switch body := record.Body.(type) {
	case *pb.Record_Launch:
		return record.Incarnation
	case *pb.Record_Row:
		return "."
	case *pb.Record_Failure:
		if body.Failure.DroppedArm != nil {
			return "(dropped)"
		}
		return "(failed)"
	case *pb.Record_Stop:
		return " "
	case *pb.Record_AttemptEnd:
		return experiment.AttemptStateName(body.AttemptEnd.State)
	}
	return ""
}

func TestTheCourseOfAnAttempt(t *testing.T) {
	good := func() *pb.Arm { return running(t, "") }
	drop := func(a *pb.Assignment) { a.Schedule.DropFailedArms = true }
	for name, c := range map[string]struct {
		assignment *pb.Assignment
		change     func(*pb.Assignment)
		want       string
	}{
		"all goes well": {mirrored(good(), good()), nil, "1-a... 2-b... 3-b... 4-a... complete"},
		"a crash":       {mirrored(good(), crashing(), good()), nil, "1-a... 2-b(failed) failed"},
		"a candidate is dropped": {
			mirrored(good(), crashing(), good()), drop, "1-a... 2-b(dropped) 3-c... 4-c... 6-a... complete",
		},
		"the last one is not": {
			mirrored(good(), crashing(), crashing()), drop, "1-a... 2-b(dropped) 3-c(failed) failed",
		},
		"nor the baseline": {mirrored(crashing(), good(), good()), drop, "1-a(failed) failed"},
		"one was dropped before": {
			mirrored(good(), crashing(), good()),
			func(a *pb.Assignment) {
				a.DroppedArms = []uint32{1}
				a.DiscardFirstLaunch = true
			},
			"1-a-discarded 3-c-discarded 1-a... 3-c... 4-c... 6-a... complete",
		},
		"the first arm refuses a field": {
			mirrored(running(t, "ignore_eos"), good()), nil, "1-a... 2-b... 3-b... 4-a... complete",
		},
		"a later arm refuses one": {mirrored(good(), running(t, "ignore_eos")), nil, "1-a... 2-b cancelled"},
		"the folder to run in is gone": {
			mirrored(good()), func(a *pb.Assignment) { a.LocalDir = "/absent" }, "lost",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.change != nil {
				c.change(c.assignment)
			}
			got, unfit := story(t.Context(), t, c.assignment, nil)
			Must(t, unfit)
			Equal(t, "story", got, c.want)
		})
	}
}

func TestACancelledAttemptLaunchesNothingMore(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	got, unfit := story(ctx, t, mirrored(running(t, ""), running(t, "")), func(record *pb.Record) error {
		if record.GetPhaseEnd() != nil {
			cancel(errors.New("withdrawn"))
		}
		return nil
	})
	Must(t, unfit)
	Equal(t, "story", got, "1-a... cancelled")
}

func TestAFullSpoolLosesTheAttemptAndTheAgent(t *testing.T) {
	got, unfit := story(t.Context(), t, mirrored(running(t, "")), func(record *pb.Record) error {
		if record.GetRow() != nil {
			return syscall.ENOSPC
		}
		return nil
	})
	Equal(t, "story", got, "1-a lost")
	Says(t, fmt.Sprint(unfit), "cannot write to the spool", "free some space")
}
