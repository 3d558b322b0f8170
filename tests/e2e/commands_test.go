package e2e

import (
	"encoding/json"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ok runs a command that must succeed, and returns its standard output.
func (r *rig) ok(args ...string) string {
	r.Helper()
	return r.start(args...).exits(0).stdout.String()
}

// fails runs a command that must exit with a code, and returns all that it printed.
func (r *rig) fails(code int, args ...string) string {
	r.Helper()
	return r.start(args...).exits(code).all()
}

// shell runs a script that must succeed, and returns all that it printed.
func (r *rig) shell(script string) string {
	r.Helper()
	return r.startProgram("sh", "-ec", script).exits(0).all()
}

// document runs a command that prints an analysis under --json, and must exit with a code.
func (r *rig) document(code int, args ...string) *document.Document {
	r.Helper()
	return r.start(append(args, "--json")...).exits(code).document()
}

func (r *rig) submit(code int, args ...string) *document.Document {
	r.Helper()
	return r.document(code, append([]string{"submit"}, args...)...)
}

func (r *rig) status(id string) *pb.Status {
	r.Helper()
	status := &pb.Status{}
	Must(r, protojson.Unmarshal([]byte(r.ok("status", id, "--json")), status))
	return status
}

// simulator starts one for the rest of the test, and returns its URL. It costs far less than a launch for each
// incarnation, and so suits the tests that are not about launches.
func (r *rig) simulator(flags ...string) string {
	r.Helper()
	args := []string{"sim", "--port", "0", "--seed", "1", "--ttft", "2ms", "--token-gap", "1ms"}
	return "http://" + r.start(append(args, flags...)...).awaitOutput(`listening on (\S+)\n`)
}

// dial connects to the rig's controller. Waits ask it directly, since a command for each look would fill the cores.
func (r *rig) dial() *grpc.ClientConn {
	r.Helper()
	conn, err := r.target().Dial()
	Must(r, err)
	return conn
}

func (r *rig) target() connect.Target {
	r.Helper()
	if r.fleetAddress == "" {
		socket, err := connect.Socket(r.path("data"))
		Must(r, err)
		return connect.Target{Address: connect.SocketPrefix + socket}
	}
	token, err := connect.ReadToken(r.path(adminToken))
	Must(r, err)
	return connect.Target{Address: r.fleetAddress, Token: token}
}

// awaitRows waits until a running attempt at a block of the latest experiment has stored a row, and returns it.
func (r *rig) awaitRows(block uint32) (found *pb.Attempt) {
	r.Helper()
	conn := r.dial()
	defer conn.Close()
	experiments := pb.NewExperimentServiceClient(conn)
	Await(r, "a block has rows", func() bool {
		response, err := experiments.GetStatus(r.Context(), &pb.GetStatusRequest{Id: "latest"})
		if err != nil {
			return false
		}
		for _, attempt := range response.Status.Attempts {
			isRunning := attempt.State == pb.AttemptState_ATTEMPT_STATE_RUNNING
			if isRunning && attempt.Key.Block == block && attempt.Progress.GetRows() > 0 {
				found = attempt
			}
		}
		return found != nil
	})
	return found
}

// row is what the tests read of an exported row.
type row struct {
	Block            int                `json:"block"`
	Attempt          int                `json:"attempt"`
	Incarnation      string             `json:"incarnation"`
	Arm              string             `json:"arm"`
	Lane             string             `json:"lane"`
	Phase            string             `json:"phase"`
	CaseID           string             `json:"case_id"`
	RootCaseID       string             `json:"root_case_id"`
	ThinkTime        float64            `json:"think_time"`
	Category         string             `json:"category"`
	Turn             int                `json:"turn"`
	Round            int                `json:"round"`
	Counted          bool               `json:"counted"`
	OK               bool               `json:"ok"`
	Error            string             `json:"error"`
	Passed           *bool              `json:"passed"`
	FinishReason     string             `json:"finish_reason"`
	Answer           string             `json:"answer"`
	Start            float64            `json:"start"`
	Lateness         *float64           `json:"lateness"`
	TTFT             *float64           `json:"ttft"`
	ServerTTFT       *float64           `json:"server_ttft"`
	E2E              float64            `json:"e2e"`
	PromptTokens     *int               `json:"prompt_tokens"`
	CompletionTokens *int               `json:"completion_tokens"`
	CachedTokens     *int               `json:"cached_tokens"`
	TokenIDs         []int              `json:"token_ids"`
	Reused           bool               `json:"reused_connection"`
	RequestSHA256    string             `json:"request_sha256"`
	Counters         map[string]float64 `json:"counters"`
	Recorded         map[string]string  `json:"recorded"`
}

// rows returns what export prints, given the same arguments.
func (r *rig) rows(args ...string) (rows []row) {
	r.Helper()
	for line := range strings.Lines(r.ok(append([]string{"export"}, args...)...)) {
		var exported row
		Must(r, json.Unmarshal([]byte(line), &exported))
		rows = append(rows, exported)
	}
	return rows
}
