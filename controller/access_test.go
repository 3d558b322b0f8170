package controller_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/system/version"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// call sends an empty message, which is a request of any type, and returns how the call ended.
func call(ctx context.Context, conn *grpc.ClientConn, method string) codes.Code {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method)
	if err == nil {
		_ = stream.SendMsg(&emptypb.Empty{})
		err = stream.RecvMsg(&emptypb.Empty{})
	}
	return status.Code(err)
}

func everyMethod() (methods []string) {
	for _, service := range []grpc.ServiceDesc{
		pb.AgentService_ServiceDesc, pb.ExperimentService_ServiceDesc, pb.FleetService_ServiceDesc,
		pb.StudyService_ServiceDesc,
	} {
		for _, method := range service.Methods {
			methods = append(methods, "/"+service.ServiceName+"/"+method.MethodName)
		}
		for _, stream := range service.Streams {
			methods = append(methods, "/"+service.ServiceName+"/"+stream.StreamName)
		}
	}
	return methods
}

func TestEveryRPCWithEveryRole(t *testing.T) {
	s := serve(t)
	pin := s.firstToken("admin").Pin
	callers := map[string]connect.Token{"no token": {Pin: pin}, "unknown token": {Pin: pin, Secret: rand.Text()}}
	for name, role := range map[string]pb.Role{
		"view":    pb.Role_ROLE_VIEW,
		"submit":  pb.Role_ROLE_SUBMIT,
		"admin":   pb.Role_ROLE_ADMIN,
		"agent":   pb.Role_ROLE_AGENT,
		"revoked": pb.Role_ROLE_ADMIN,
	} {
		created, err := s.Fleet.CreateToken(t.Context(), &pb.CreateTokenRequest{Name: "a-" + name, Role: role})
		Must(t, err)
		callers[name], err = connect.ParseToken(created.Token)
		Must(t, err)
	}
	_, err := s.Fleet.RevokeToken(t.Context(), &pb.RevokeTokenRequest{Name: "a-revoked"})
	Must(t, err)
	viewing := strings.Fields("List GetStatus Watch Report Export Logs ListAgents ListArtifacts GetArtifact")
	viewing = append(viewing, "ListStudies", "GetStudy", "WatchStudy", "ReportStudy", "History")
	submitting := append(strings.Fields("MissingFiles Upload Submit Cancel Resume Extend"), viewing...)
	submitting = append(submitting, "SubmitStudy", "CancelStudy", "ResumeStudy")
	managing := strings.Fields("DeleteStudy SetDrained CreateToken ListTokens RevokeToken Backup Delete Compact")
	managing = append(managing, "ForgetAgent")
	allowed := map[string][]string{
		"view":   viewing,
		"submit": submitting,
		"agent":  strings.Fields("Connect Deliver Download"),
		"admin":  append(managing, submitting...),
	}
	for caller, token := range callers {
		conn := s.dial(token, rand.Text())
		for _, method := range everyMethod() {
			code := call(t.Context(), conn, method)
			refused := code == codes.Unauthenticated || code == codes.PermissionDenied
			mayCall := slices.Contains(allowed[caller], path.Base(method))
			Equal(t, fmt.Sprint(method, " is refused to ", caller, ": ", code), refused, !mayCall)
		}
		Equal(t, "health for "+caller, call(t.Context(), conn, "/grpc.health.v1.Health/Check"), codes.OK)
	}
}

func TestAnAgentReachesOnlyItsOwnBlock(t *testing.T) {
	s := serve(t)
	id := s.submit("blocks: 2")
	owner := s.assigned()
	other := s.assigned()
	_, err := other.deliver(owner.Key, owner.records(1))
	Equal(t, "delivering to another's attempt", status.Code(err), codes.PermissionDenied)
	for _, key := range []*pb.AttemptKey{owner.Key, other.Key} {
		request := &pb.DownloadRequest{Key: key, Sha256: strings.Repeat("0", 64)}
		for _, err := range client.Messages(other.Download(t.Context(), request)) {
			Equal(t, "downloading a file that is not the block's", status.Code(err), codes.PermissionDenied)
		}
	}
	// Under its own key, the names of another's launches count for neither block.
	_, err = other.deliver(other.Key, owner.records(1))
	Must(t, err)
	owner.complete(1e6)
	Equal(t, "rows that count", s.result(id).Lanes["l"].Arms["B"].Requests.Completed, 2)
}

func TestLimitsAndLiesAreRefused(t *testing.T) {
	s := serve(t)
	for cause, request := range map[string]*pb.UploadRequest{
		"not a SHA-256": {Sha256: "../admin.token"},
		"at most":       {Sha256: strings.Repeat("0", 64), Size: 1 << 50},
		"SHA-256":       {Sha256: strings.Repeat("0", 64), Size: 1, Data: []byte("x")},
	} {
		stream, err := s.Experiments.Upload(t.Context())
		Must(t, err)
		Must(t, stream.Send(request))
		_, err = stream.CloseAndRecv()
		Says(t, fmt.Sprint(err), "InvalidArgument", cause)
	}
	absent := []*pb.File{{Source: "f", Sha256: strings.Repeat("0", 64)}}
	for cause, request := range map[string]*pb.SubmitRequest{
		"limit":                 {Plan: &pb.Plan{Text: []byte(plan + strings.Repeat("#", 2<<20))}},
		`unknown key "block"`:   {Plan: &pb.Plan{Text: []byte(plan + "block: 1")}},
		"own socket":            {Plan: &pb.Plan{Text: []byte(plan)}, LocalDir: "/"},
		"has not been uploaded": {Plan: &pb.Plan{Text: []byte(plan + "files: [f]"), Files: absent}},
	} {
		_, err := s.Experiments.Submit(t.Context(), request)
		Says(t, fmt.Sprint(err), cause)
	}
	_, err := s.connect(rand.Text(), version.Protocol+1).stream.Recv()
	Says(t, fmt.Sprint(err), "protocol", "upgrade the controller")
	_, err = s.connect(rand.Text(), version.Protocol-1).stream.Recv()
	Says(t, fmt.Sprint(err), "protocol", "install the controller's release", "same --data")

	s.submit("")
	a := s.assigned()
	records := a.records(1)
	records[2].GetRow().Answer = make([]byte, connect.MaxMessageBytes)
	_, err = a.deliver(a.Key, records)
	Equal(t, "a row past the limit", status.Code(err), codes.ResourceExhausted)
}
