package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/listing"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxAnswerLength = 120

// result is how an experiment, a study or a history stands, as a badge shows it.
type result struct {
	Word string
	// Tone is the verdict or the state whose colour and sign the word takes.
	Tone string
	// Answer names a study's winner or culprit.
	Answer string
}

func plainResult(state string) result { return result{Word: state, Tone: state} }

func (d dashboard) resultOfStudy(s *pb.Study) result {
	if s.State != experiment.Finished {
		return plainResult(s.PlainState)
	}
	return result{Word: listing.Outcome(s.Outcome), Tone: study.ShownVerdict(s), Answer: d.answerOf(s)}
}

// answerOf reads a finished study's document once, since that never changes. One that cannot be read leaves the row
// without an answer, and the study's own page says why.
func (d dashboard) answerOf(s *pb.Study) string {
	// An idempotency key may bring back the id of a study that was deleted.
	key := fmt.Sprint(s.Id, "@", s.EndedUnixUs)
	if known, found := d.answers.Load(key); found {
		return known.(string)
	}
	source, err := d.ShownReport(context.Background(), s.Id)
	var finished document.Study
	if err != nil || json.Unmarshal(source, &finished) != nil {
		return ""
	}
	answer := text.Clip(answerIn(&finished), maxAnswerLength)
	d.answers.Store(key, answer)
	return answer
}

func answerIn(s *document.Study) string {
	switch {
	case s.Tuning != nil && s.Winner != nil && s.Winner.Change != nil:
		return fmt.Sprintf("%s (%s)", s.Winner.Name, figure.Percent(s.Winner.Change.Percent))
	case s.Tuning != nil && s.Winner != nil:
		return s.Winner.Name
	case s.Bisection != nil && s.Culprit != nil:
		culprit := revisionOf(s.Bisection, *s.Culprit)
		if culprit.Subject == "" {
			return s.Variable + "=" + culprit.Name
		}
		return culprit.Name + " " + culprit.Subject
	case s.Bisection != nil && len(s.Range) == 2:
		return revisionOf(s.Bisection, s.Range[0]).Name + " to " + revisionOf(s.Bisection, s.Range[1]).Name
	}
	return ""
}

func revisionOf(b *document.Bisection, value string) document.Revision {
	if at := slices.IndexFunc(b.Values, func(r document.Revision) bool { return r.Value == value }); at >= 0 {
		return b.Values[at]
	}
	return document.Revision{Name: value}
}
