package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// promptAnswer is how soon after its health check a server must answer, for that check to have told the truth.
	promptAnswer = time.Second
	maxNameBytes = 1000
)

// CheckHealth returns nil once the server says that it is up. It and CheckServing change nothing that sessions share,
// so servers may start at the same time.
func (s *Session) CheckHealth(ctx context.Context) error {
	if err := s.server.CheckHealth(ctx); err != nil {
		return err
	}
	return s.checkPeers(func(peer *replica) error { return peer.server.CheckHealth(ctx) })
}

// Get makes an untimed call to a URL, with the arm's headers if that is the server's own.
func (s *Session) Get(ctx context.Context, url string) ([]byte, error) { return s.server.Get(ctx, url) }

// CheckServing sends one request where the plan's will go, to each replica that takes them.
func (s *Session) CheckServing(ctx context.Context) error {
	if err := s.checkServes(ctx, s.server); err != nil {
		return err
	}
	return s.checkPeers(func(peer *replica) error { return s.checkPeerServes(ctx, peer) })
}

func (s *Session) checkServes(ctx context.Context, server *engine.Server) error {
	err := server.CheckServing(ctx, s.block.Memory.preferred, s.block.cases.opening())
	if s.trustsHealth() && errors.Is(err, engine.ErrNotServing) && server.Model != "" {
		return nil
	}
	return err
}

func (s *Session) trustsHealth() bool { return s.Endpoints.Ready != "" }

// StartupEnd is the time of the health check, unless the first request has shown that to be too early.
func (s *Session) StartupEnd(healthyAt time.Time) time.Time {
	served := time.Now().Add(-s.server.WaitedInVain())
	if s.server.Dialect.LoadsLazily || !s.trustsHealth() && served.Sub(healthyAt) > promptAnswer {
		return served
	}
	return healthyAt
}

// Prepare draws the cases that needed the server's tokenizer, and finds what the server takes and counts.
func (s *Session) Prepare(ctx context.Context) (*pb.Ready, error) {
	if s.Endpoints.Model == "" {
		s.block.Memory.note(s.Launch.Arm, s.server.Model)
	}
	if err := s.block.cases.draw(ctx, s.Launch.Arm, s.server); err != nil {
		return nil, err
	}
	if err := s.probe(ctx); err != nil {
		return nil, err
	}
	s.spreadLoad()
	settings := s.readConfig(ctx)
	notices := append(s.readyNotices(), s.startScraping(ctx)...)
	shown := func(name string) string { return text.Clip(s.block.Masker.Mask(name), maxNameBytes) }
	return &pb.Ready{
		Engine: s.server.Dialect.Name, EngineVersion: shown(s.server.Version), Model: shown(s.server.Model),
		Simulated: s.server.Simulated, OmittedFeatures: s.omittedAgainstPlan(), Notices: notices,
		Settings: settings,
	}, nil
}

// checkCases refuses a case whose model would not be the one measured, and finds the features that the cases use.
func (s *Session) checkCases(ctx context.Context) (engine.Needs, error) {
	needs := engine.Needs{}
	cases := s.block.cases
	for _, lane := range cases.lanes {
		check := func(request *plugins.Request) error {
			s.server.Need(needs, lane, request)
			if err := s.server.CheckSendable(lane, request); err != nil {
				return err
			}
			if err := s.server.CheckModel(ctx, lane, request); err != nil {
				return err
			}
			if err := s.block.preferredModels.note(s.Endpoints.Name, s.server, request); err != nil {
				return cases.sources[lane].Blame(err)
			}
			return nil
		}
		for _, set := range cases.setsOf(lane) {
			if err := casefile.EachOutline(set.Cases, check); err != nil {
				return nil, err
			}
		}
	}
	return needs, nil
}

func (s *Session) probe(ctx context.Context) error {
	needs, err := s.checkCases(ctx)
	if err != nil {
		return err
	}
	s.server.SeveralStreams = s.block.cases.sendsSeveralAtOnce()
	accepted, rejected, err := s.server.Probe(ctx, needs)
	if err != nil {
		return err
	}
	if !s.discarded {
		include(s.block.used, accepted)
	}
	include(s.block.omitted, rejected)
	if slices.ContainsFunc(rejected, func(feature string) bool { return s.block.used[feature] }) {
		return ErrRerun
	}
	return nil
}

// opening finds a request to one of the API's own endpoints, or else the block's first.
func (b *caseBook) opening() engine.Opening {
	var first engine.Opening
	for _, lane := range b.lanes {
		for _, phase := range lane.Phases {
			opening := engine.Opening{Lane: lane}
			if set := b.set(lane, phase); set != nil {
				opening.Request = set.firstRequest
			}
			if opening.Request.GetPath() == "" {
				return opening
			}
			if first.Lane == nil {
				first = opening
			}
		}
	}
	return first
}

// readyNotices says what had to be done differently for this server, and what it cannot give.
func (s *Session) readyNotices() []*pb.Notice {
	notices := s.server.Notices()
	answers := s.block.cases.answers
	if fault := s.server.TokenizerFault(); fault != nil && answers.fault == "" {
		answers.fault = fmt.Sprintf(
			"prompt lengths are estimated, from usage where there is any, since the tokenizer of arm %s failed: %v",
			s.Endpoints.Name, fault)
	}
	if answers.fault != "" {
		notices = append(notices, finding.LengthsEstimated.Notice(answers.fault))
	}
	return notices
}
