package measure

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxNamed is the most things that one notice lists.
const maxNamed = 8

// comparesModels holds where the arms differ in the model that they name, which no case's preference may then undo.
func comparesModels(arms []*pb.Arm) bool {
	return slices.ContainsFunc(arms, func(arm *pb.Arm) bool { return arm.Model != arms[0].Model })
}

func sharesURLWithOtherModel(arms []*pb.Arm, arm *pb.Arm) bool {
	return slices.ContainsFunc(arms, func(other *pb.Arm) bool {
		return shareServer(arm, other) && other.Model != arm.Model
	})
}

// preferredModels follows the models that cases prefer, across the arms of a block. It holds the name of an arm that
// was asked for each model in place of its own, and of one that did not serve it.
type preferredModels struct{ switched, lacking map[string]string }

// note fails where one arm would measure an adapter, and another its base model.
func (p *preferredModels) note(arm string, server *engine.Server, request *plugins.Request) error {
	model := request.PreferredModel
	if model == "" || model == server.Model {
		return nil
	}
	if p.switched == nil {
		*p = preferredModels{switched: map[string]string{}, lacking: map[string]string{}}
	}
	if server.ModelFor(request) == model {
		p.switched[model] = arm
	} else {
		p.lacking[model] = arm
	}
	if p.switched[model] != "" && p.lacking[model] != "" {
		return fmt.Errorf("its cases name the model %.80s, which arm %s lists and arm %s does not",
			model, p.switched[model], p.lacking[model])
	}
	return nil
}

// caseNotices says how what a measured phase sends differs from what its workload was given, or the lane asks for.
func (s *Session) caseNotices(run *phaseRun, source *workload.Source) []*pb.Notice {
	notices := workload.Notices(source.Shape)
	leftOut := map[string]bool{}
	pathsWithoutNonce := map[string]bool{}
	cold := run.lane.Cache == pb.Cache_CACHE_COLD
	err := casefile.EachOutline(run.load.Cases, func(request *plugins.Request) error {
		for _, part := range s.server.LeftOut(run.lane, request) {
			leftOut[part] = true
		}
		if cold && !engine.TakesNonce(request) {
			pathsWithoutNonce[request.Path] = true
		}
		return nil
	})
	if err != nil {
		s.block.Abort(err)
	}
	if len(leftOut) > 0 {
		notices = append(notices, finding.FieldLeftOut.Notice("left out of the requests: "+listed(leftOut)))
	}
	if len(pathsWithoutNonce) > 0 {
		notices = append(notices, finding.NoNonce.Notice("requests to "+listed(pathsWithoutNonce)+
			" carry no nonce, so this cold lane may hit a cache"))
	}
	goesRound := run.load.Count == 0 || run.load.Count > len(run.load.Cases)
	mayHaveSeenThem := goesRound || !experiment.IsLaunched(s.Endpoints) || s.measured[source]
	if cold && source.Shape.GetNeedsChat() && mayHaveSeenThem {
		notices = append(notices, finding.NoNonce.Notice("the server is sent the same images more than once, and the "+
			"nonce does not change them, so this cold lane may hit its cache of images"))
	}
	s.measured[source] = true
	return notices
}

func listed(things map[string]bool) string {
	sorted := slices.Sorted(maps.Keys(things))
	if len(sorted) > maxNamed {
		sorted = append(sorted[:maxNamed], fmt.Sprintf("and %d more", len(sorted)-maxNamed))
	}
	return strings.Join(sorted, ", ")
}
