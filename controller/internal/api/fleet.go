package api

import (
	"bufio"
	"context"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/controller/internal/webhook"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type fleetService struct {
	pb.UnimplementedFleetServiceServer
	Parts
}

func (s fleetService) ListAgents(context.Context, *pb.ListAgentsRequest) (*pb.ListAgentsResponse, error) {
	return &pb.ListAgentsResponse{Agents: s.Scheduler.Agents()}, nil
}

func (s fleetService) SetDrained(_ context.Context, request *pb.SetDrainedRequest) (*pb.SetDrainedResponse, error) {
	return &pb.SetDrainedResponse{}, s.Scheduler.SetDrained(request.Agent, request.Drained)
}

func (s fleetService) ForgetAgent(_ context.Context, request *pb.ForgetAgentRequest) (*pb.ForgetAgentResponse, error) {
	return &pb.ForgetAgentResponse{}, s.Scheduler.Forget(request.Agent)
}

func (s fleetService) CreateToken(_ context.Context, r *pb.CreateTokenRequest) (*pb.CreateTokenResponse, error) {
	token, err := s.Tokens.Create(r.Name, r.Role)
	return &pb.CreateTokenResponse{Token: token.String()}, err
}

func (s fleetService) ListTokens(context.Context, *pb.ListTokensRequest) (*pb.ListTokensResponse, error) {
	return &pb.ListTokensResponse{Tokens: s.Tokens.List()}, nil
}

func (s fleetService) RevokeToken(_ context.Context, r *pb.RevokeTokenRequest) (*pb.RevokeTokenResponse, error) {
	return &pb.RevokeTokenResponse{}, s.Tokens.Revoke(r.Name)
}

func (s fleetService) Backup(_ *pb.BackupRequest, stream pb.FleetService_BackupServer) error {
	send := func(piece []byte) error { return stream.Send(&pb.BackupResponse{Data: piece}) }
	archive := bufio.NewWriterSize(blob.Sender(send), 256<<10)
	keys := []string{auth.AuthorityFile, auth.KeyFile, "admin.token", "agent.token", webhook.SecretFile}
	if err := s.Store.Backup(archive, keys...); err != nil {
		return err
	}
	return archive.Flush()
}

func (s fleetService) Delete(_ context.Context, request *pb.DeleteRequest) (*pb.DeleteResponse, error) {
	id, err := s.Experiments.Delete(request.Id)
	return &pb.DeleteResponse{Id: id}, err
}

func (s fleetService) Compact(_ context.Context, request *pb.CompactRequest) (*pb.CompactResponse, error) {
	before := s.Store.Size()
	repair, err := s.Store.Compact(request.Repair)
	s.Scheduler.Wake()
	return &pb.CompactResponse{
		BytesBefore: before,
		BytesAfter:  s.Store.Size(),
		Dropped:     repair.Dropped,
		DamagedFile: repair.KeptAs,
	}, err
}
