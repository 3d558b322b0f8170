package plugins

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

// Register offers the workload on a gRPC server of your own. Serve does this for you.
func Register(server grpc.ServiceRegistrar, workload Workload) {
	workloadpb.RegisterWorkloadServiceServer(server, &service{workload: workload})
}

type service struct {
	workloadpb.UnimplementedWorkloadServiceServer
	workload Workload
}

func (s *service) Describe(ctx context.Context, _ *workloadpb.DescribeRequest) (*workloadpb.DescribeResponse, error) {
	description, err := s.workload.Describe(ctx)
	return &workloadpb.DescribeResponse{Description: description}, err
}

func (s *service) Validate(ctx context.Context, r *workloadpb.ValidateRequest) (*workloadpb.ValidateResponse, error) {
	shape, err := s.workload.Validate(ctx, r.GetSettingsJson())
	return &workloadpb.ValidateResponse{Shape: shape}, err
}

func (s *service) Check(ctx context.Context, r *workloadpb.CheckRequest) (*workloadpb.CheckResponse, error) {
	grade, err := s.workload.Check(ctx, r.GetSettingsJson(), r.GetExchange())
	return &workloadpb.CheckResponse{Grade: grade}, err
}

func (s *service) Next(ctx context.Context, r *workloadpb.NextRequest) (*workloadpb.NextResponse, error) {
	request, err := s.workload.Next(ctx, r.GetSettingsJson(), r.GetExchange())
	return &workloadpb.NextResponse{Request: request}, err
}

func (s *service) Cases(stream workloadpb.WorkloadService_CasesServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	host := &hostStream{stream: stream}
	return s.workload.Cases(stream.Context(), first.GetSettingsJson(), &Draw{
		Seed:      first.GetDraw().GetSeed(),
		Count:     int(first.GetDraw().GetCount()),
		Tokenizer: host,
		Emit:      host.emit,
	})
}

// hostStream is the plugin's side of a draw: cases go out, and questions to the tokenizer are answered in turn.
type hostStream struct {
	mu     sync.Mutex
	stream workloadpb.WorkloadService_CasesServer
}

func (h *hostStream) emit(c *Case) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stream.Send(&workloadpb.CasesResponse{Item: &workloadpb.CasesResponse_Case{Case: c}})
}

func (h *hostStream) ask(question *workloadpb.TokenizerQuestion) (*workloadpb.TokenizerReply, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	asking := &workloadpb.CasesResponse{Item: &workloadpb.CasesResponse_Question{Question: question}}
	if err := h.stream.Send(asking); err != nil {
		return nil, err
	}
	message, err := h.stream.Recv()
	if message.GetReply().GetUnavailable() {
		err = ErrNoTokenizer
	}
	return message.GetReply(), err
}

func (h *hostStream) Tokenize(_ context.Context, text string) ([]int32, error) {
	reply, err := h.ask(&workloadpb.TokenizerQuestion{Ask: &workloadpb.TokenizerQuestion_Tokenize{Tokenize: text}})
	return reply.GetIds(), err
}

func (h *hostStream) Detokenize(_ context.Context, ids []int32) (string, error) {
	ask := &workloadpb.TokenizerQuestion_Detokenize{Detokenize: &workloadpb.Tokens{Ids: ids}}
	reply, err := h.ask(&workloadpb.TokenizerQuestion{Ask: ask})
	return reply.GetText(), err
}

func (h *hostStream) Count(_ context.Context, request *Request) (int, error) {
	reply, err := h.ask(&workloadpb.TokenizerQuestion{Ask: &workloadpb.TokenizerQuestion_Count{Count: request}})
	return int(reply.GetCount()), err
}
