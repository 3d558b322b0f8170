package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// CheckHealth returns nil once the server says that it is up, which a router does before it has a worker.
func (s *Server) CheckHealth(ctx context.Context) error {
	if s.arm.Ready != "" {
		_, err := s.Get(ctx, s.arm.Ready)
		if isMissingRoute(err) {
			return err
		}
		return withAdvice(statusOf(err), err)
	}
	_, err := s.Get(ctx, "/health")
	status := statusOf(err)
	lacksHealthRoute := status > 0 && status < http.StatusInternalServerError
	if lacksHealthRoute {
		_, err = s.Get(ctx, s.route(modelsRoute))
		if isMissingRoute(err) && (s.arm.Model != "" || len(s.Workers) > 0) {
			return nil
		}
	}
	return withAdvice(statusOf(err), err)
}

// ErrNotServing marks a failure that a server which is still starting may get over.
var ErrNotServing = errors.New("it serves no request yet")

// Opening is a request of the plan's, which shows where the plan's requests go.
type Opening struct {
	Lane *pb.Lane
	// Request is nil where the lane's cases are not drawn yet.
	Request *plugins.Request
}

// CheckServing identifies the server, and sends it a request where the plan will. A refusal that waiting would not
// cure is no error here, since the probe or the rows describe it better.
func (s *Server) CheckServing(ctx context.Context, preferredModels []string, opening Opening) error {
	if s.firstAsked.IsZero() {
		s.firstAsked = time.Now()
	}
	if err := s.Identify(ctx, preferredModels); err != nil {
		if s.mayListLater() || s.launched() && s.listStatus == http.StatusNotFound && s.doubt() {
			return fmt.Errorf("%w: %w", ErrNotServing, err)
		}
		return err
	}
	answer := s.greet(ctx, opening)
	starting := s.isStarting(answer)
	if !starting && s.mayBeStarting(answer) {
		starting = s.doubt()
	} else {
		s.doubtedSince = time.Time{}
	}
	if starting {
		return fmt.Errorf("%w: %w", ErrNotServing, s.failureOf(answer))
	}
	if s.mayListLater() {
		// The request may have been held until there was a model, whose owner says which engine this is.
		return s.Identify(ctx, preferredModels)
	}
	return nil
}

// mayListLater holds where the server has a list of models with none in it, or could not give it.
func (s *Server) mayListLater() bool {
	return len(s.listedModels) == 0 && (s.listStatus == 0 || isPassing(s.listStatus))
}

func (s *Server) greet(ctx context.Context, opening Opening) trial {
	request := cmp.Or(opening.Request, &plugins.Request{})
	endpoint := probedEndpoint(opening.Lane, request)
	if endpoint == pb.Endpoint_ENDPOINT_UNSPECIFIED {
		// Only the workload knows what its own path takes.
		return s.send(ctx, request.Path, s.Encode(opening.Lane, request, NewNonce("ready")))
	}
	answer := s.findLengthField(ctx, endpoint)
	if opening.Request == nil && endpoint == pb.Endpoint_ENDPOINT_CHAT && answer.status/100 == 4 {
		// The cases may turn out to be token ids, for a model that has no chat.
		if other := s.findLengthField(ctx, pb.Endpoint_ENDPOINT_COMPLETIONS); other.Ok {
			return other
		}
	}
	return answer
}

// patience is how long a server is given to get over an answer that may as well be its last word.
const patience = 10 * time.Second

// doubt notes such an answer, and reports whether to ask again.
func (s *Server) doubt() bool {
	if s.doubtedSince.IsZero() {
		s.doubtedSince = time.Now()
	}
	return time.Since(s.doubtedSince) < patience
}

// WaitedInVain is how long the server was given to get over an answer that it then kept to. That is no start-up.
func (s *Server) WaitedInVain() time.Duration {
	if s.doubtedSince.IsZero() {
		return 0
	}
	return time.Since(s.doubtedSince)
}

func (s *Server) launched() bool { return len(s.arm.Command)+len(s.arm.Roles) > 0 }

var saysStarting = regexp.MustCompile(
	`(?i)not (yet )?(ready|loaded)|\b(loading|starting|warming|initiali[sz]ing)\b|no \w* ?(worker|backend|instance)`)

func (s *Server) isStarting(answer trial) bool {
	switch {
	case answer.Ok, answer.Cause == pb.Cause_CAUSE_BAD_STREAM, isUnauthorized(answer.status):
		return false
	case answer.status < http.StatusMultipleChoices, isPassing(answer.status):
		// There was no response, or an error in the stream.
		return true
	}
	return s.mayListLater() || saysStarting.MatchString(answer.Error)
}

var saysNoModel = regexp.MustCompile(`(?i)model.*(not found|not exist|not available|unavailable)|unknown model`)

// mayBeStarting holds for what a router without a worker may answer, and so may a server that is set up wrongly.
func (s *Server) mayBeStarting(answer trial) bool {
	switch {
	case answer.Ok, isUnauthorized(answer.status):
		return false
	case answer.noEvents:
		// With choices, it is a whole answer from a server that does not stream.
		return !strings.Contains(answer.Error, `"choices"`)
	case saysNoModel.MatchString(answer.Error) && slices.Contains(s.listedModels, s.Model):
		return true
	}
	return s.launched() && answer.status == http.StatusNotFound
}

// isPassing holds for the statuses that say nothing against the request.
func isPassing(status int) bool {
	passing := []int{
		http.StatusRequestTimeout, http.StatusFailedDependency, http.StatusTooEarly, http.StatusTooManyRequests,
	}
	return slices.Contains(passing, status) ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}
