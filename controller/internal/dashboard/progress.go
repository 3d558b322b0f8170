package dashboard

import (
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// progress is how far an experiment or a study has come.
type progress struct {
	// Done and Total count launches.
	Done, Total int
	Summary     string
	// Left is empty where nothing is known.
	Left           string
	FailedRequests string
	Waiting        []string
	// Stranded is set when waiting will not help.
	Stranded bool
}

func experimentProgress(s *pb.Status) progress {
	p := progress{
		Done:     int(s.BlocksComplete * s.IncarnationsPerBlock),
		Total:    int(s.MaxBlocks * s.IncarnationsPerBlock),
		Summary:  fmt.Sprintf("%d of %s complete", s.BlocksComplete, text.Count(s.MaxBlocks, "block")),
		Waiting:  s.Waiting,
		Stranded: s.Stranded,
	}
	var failed uint64
	for _, attempt := range s.Attempts {
		failed += attempt.Progress.GetFailedRows()
		if experiment.IsOpen(attempt) {
			p.Done += int(min(attempt.Progress.GetIncarnationsDone(), s.IncarnationsPerBlock))
		}
	}
	if failed > 0 {
		p.FailedRequests = text.Count(failed, "failed request")
	}
	if s.RemainingSeconds != nil {
		p.Left = "about " + roughly(time.Duration(s.GetRemainingSeconds())*time.Second) + " left"
		if s.MinBlocks < s.MaxBlocks {
			p.Left += ", or less if the result is clear sooner"
		}
	}
	return p
}

func studyProgress(s *pb.StudyStatus) progress {
	p := progress{
		Done:     int(s.Launches),
		Total:    int(max(s.Launches, s.Study.ExpectedLaunches)),
		Summary:  fmt.Sprintf("%d of about %d launches", s.Launches, s.Study.ExpectedLaunches),
		Waiting:  s.Waiting,
		Stranded: s.Stranded,
	}
	if steps := s.Study.Steps; len(steps) > 0 {
		p.Summary += ": " + steps[len(steps)-1].Title
	}
	return p
}
