package auth

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Local is the caller on the private socket, who can read the data folder anyway.
var Local = &pb.Token{Name: "local", Role: pb.Role_ROLE_ADMIN}

// leastRoles gives the least role for each method. One that is not listed needs admin.
var leastRoles = map[string]pb.Role{
	pb.AgentService_Connect_FullMethodName:  pb.Role_ROLE_AGENT,
	pb.AgentService_Deliver_FullMethodName:  pb.Role_ROLE_AGENT,
	pb.AgentService_Download_FullMethodName: pb.Role_ROLE_AGENT,

	pb.ExperimentService_List_FullMethodName:      pb.Role_ROLE_VIEW,
	pb.ExperimentService_GetStatus_FullMethodName: pb.Role_ROLE_VIEW,
	pb.ExperimentService_Watch_FullMethodName:     pb.Role_ROLE_VIEW,
	pb.ExperimentService_Report_FullMethodName:    pb.Role_ROLE_VIEW,
	pb.ExperimentService_Export_FullMethodName:    pb.Role_ROLE_VIEW,
	pb.ExperimentService_Logs_FullMethodName:      pb.Role_ROLE_VIEW,
	pb.FleetService_ListAgents_FullMethodName:     pb.Role_ROLE_VIEW,

	pb.ExperimentService_ListArtifacts_FullMethodName: pb.Role_ROLE_VIEW,
	pb.ExperimentService_GetArtifact_FullMethodName:   pb.Role_ROLE_VIEW,

	pb.ExperimentService_MissingFiles_FullMethodName: pb.Role_ROLE_SUBMIT,
	pb.ExperimentService_Upload_FullMethodName:       pb.Role_ROLE_SUBMIT,
	pb.ExperimentService_Submit_FullMethodName:       pb.Role_ROLE_SUBMIT,
	pb.ExperimentService_Cancel_FullMethodName:       pb.Role_ROLE_SUBMIT,
	pb.ExperimentService_Resume_FullMethodName:       pb.Role_ROLE_SUBMIT,
	pb.ExperimentService_Extend_FullMethodName:       pb.Role_ROLE_SUBMIT,

	pb.StudyService_ListStudies_FullMethodName: pb.Role_ROLE_VIEW,
	pb.StudyService_History_FullMethodName:     pb.Role_ROLE_VIEW,
	pb.StudyService_GetStudy_FullMethodName:    pb.Role_ROLE_VIEW,
	pb.StudyService_WatchStudy_FullMethodName:  pb.Role_ROLE_VIEW,
	pb.StudyService_ReportStudy_FullMethodName: pb.Role_ROLE_VIEW,
	pb.StudyService_SubmitStudy_FullMethodName: pb.Role_ROLE_SUBMIT,
	pb.StudyService_CancelStudy_FullMethodName: pb.Role_ROLE_SUBMIT,
	pb.StudyService_ResumeStudy_FullMethodName: pb.Role_ROLE_SUBMIT,
}

// checkRole lets admin do what submit may, and submit what view may. The agent role stands apart.
func checkRole(has, needed pb.Role) error {
	if has == needed || has > needed && has != pb.Role_ROLE_AGENT {
		return nil
	}
	return status.Errorf(codes.PermissionDenied, "this needs a token with the %s role, and this one has %s",
		roleName(needed), roleName(has))
}

func roleName(role pb.Role) string {
	return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_"))
}

type callerKey struct{}

// Caller returns the token of the call.
func Caller(ctx context.Context) *pb.Token {
	token, _ := ctx.Value(callerKey{}).(*pb.Token)
	return token
}

// Allow makes a token the caller, if its role may call the method.
func Allow(ctx context.Context, token *pb.Token, method string) (context.Context, error) {
	needed, listed := leastRoles[method]
	if !listed {
		needed = pb.Role_ROLE_ADMIN
	}
	if err := checkRole(token.Role, needed); err != nil {
		return nil, err
	}
	return context.WithValue(ctx, callerKey{}, token), nil
}

// Gate admits a call or refuses it. The caller must call done.
type Gate func(ctx context.Context, method string) (admitted context.Context, done func(), err error)

// AdmitLocal is the Gate of the private socket.
func AdmitLocal(ctx context.Context, _ string) (context.Context, func(), error) {
	return context.WithValue(ctx, callerKey{}, Local), func() {}, nil
}

// Admit is the Gate of the network. The context that it returns ends when the token is revoked.
func (t *Tokens) Admit(ctx context.Context, method string) (context.Context, func(), error) {
	if method == grpc_health_v1.Health_Check_FullMethodName {
		return ctx, func() {}, nil
	}
	header := strings.Join(metadata.ValueFromIncomingContext(ctx, connect.TokenHeader), "")
	g, err := t.find(strings.TrimPrefix(header, "Bearer "))
	if err != nil {
		return nil, nil, err
	}
	ctx, err = Allow(ctx, g.Token, method)
	if err != nil {
		return nil, nil, err
	}
	ctx, end := context.WithCancelCause(ctx)
	stop := context.AfterFunc(g.valid, func() { end(errRevoked) })
	done := func() {
		stop()
		end(nil)
	}
	return ctx, done, nil
}
